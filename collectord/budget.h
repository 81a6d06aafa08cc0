/* SPDX-License-Identifier: MIT */
/* Bounds the memory for frames and decompression over all clients. Taking some may block. */
#ifndef WISP_COLLECTORD_BUDGET_H
#define WISP_COLLECTORD_BUDGET_H

#include "collectord/collector.h"

/* Frames up to this size are not counted, so large ones cannot block ordinary senders. */
#define BUDGET_FREE_BYTES (MIB + 64 * KIB)
#define BUDGET_BYTES (256 * MIB)

void budget_take(size_t frame_size);
void budget_return(size_t frame_size);

/* There is one for each CPU. Nobody waits for a network while holding it. */
struct unpacker *unpacker_take(void);
void unpacker_return(struct unpacker **unpacker);
#define autoreturn __attribute__((cleanup(unpacker_return)))

#endif
