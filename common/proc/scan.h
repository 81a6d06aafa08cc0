/* SPDX-License-Identifier: MIT */
/*
 * Splits text from /proc and /sys into lines, words and numbers, in place. Each function takes NULL
 * for a file that could not be read. A number that is missing comes out as NAN.
 */
#ifndef WISP_COMMON_PROC_SCAN_H
#define WISP_COMMON_PROC_SCAN_H

#include "core/port.h"

/* These three move @at past what they give. The last two never leave the line. */
char *scan_line(char **at); /* NULL at the end */
char *scan_word(char **at); /* "" at the end */
/* Decimal, or hexadecimal after 0x. "max", "unlimited" and -1 are INFINITY. */
double scan_number(char **at);
void scan_skip(char **at, int words);

/* The number after @key at the start of some line. It leaves @text whole. */
double scan_after(const char *text, const char *key);

/* Whether @item is in the comma-separated @list, which must not be NULL. */
bool scan_list_has(const char *list, const char *item);

#endif
