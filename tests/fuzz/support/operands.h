/* SPDX-License-Identifier: MIT */
/* Runs filters over operands whose kinds and values are an input's bytes. */
#ifndef WISP_TESTS_FUZZ_SUPPORT_OPERANDS_H
#define WISP_TESTS_FUZZ_SUPPORT_OPERANDS_H

#include "core/cursor.h"
#include "core/filter.h"

/* @filter must be sound. Returns whether it passes. */
bool run_filter(const struct wisp_filter *filter, struct cursor values);

#endif
