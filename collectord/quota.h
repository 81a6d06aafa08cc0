/* SPDX-License-Identifier: MIT */
/*
 * Each host's disk usage, for --quota. Files that anyone deletes are credited at the next recount.
 */
#ifndef WISP_COLLECTORD_QUOTA_H
#define WISP_COLLECTORD_QUOTA_H

#include "collectord/collector.h"

/* It lasts as long as the process. NULL if there are no quotas, which the next two accept. */
struct account *account_of(const char *host);
int account_charge(struct account *account, u64 bytes);
void account_recount(struct account *account);

/* The size of all files under a folder. */
u64 tree_size(int at, const char *path);

#endif
