/* SPDX-License-Identifier: MIT */
/* The careful path: any record, into any state of a ring, with or without rseq. */
#ifndef WISP_UST_WRITE_H
#define WISP_UST_WRITE_H

#include "ust/buffer.h"
#include "ust/record.h"

/*
 * Commits the record or counts it as lost, and returns 0. If the rules have changed since
 * @generation, it does neither and returns -ESTALE. After a pause in the ring, and at each
 * sub-buffer, it returns -EKEYEXPIRED to have the contexts checked.
 */
int write_carefully(struct buffer *buffer, struct record *record, u32 generation);

#endif
