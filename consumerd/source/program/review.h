/* SPDX-License-Identifier: MIT */
/* Checks the rules and contexts of user channels, and finds out why a rule has recorded nothing. */
#ifndef WISP_CONSUMERD_SOURCE_PROGRAM_REVIEW_H
#define WISP_CONSUMERD_SOURCE_PROGRAM_REVIEW_H

#include "consumerd/source/source.h"

void review_rules(struct feed *feed);

/* Fails, with a suggestion, for a context that programs do not have. Returns its number. */
int context_number(const struct context *context);

#endif
