/* SPDX-License-Identifier: MIT */
/* The LD_PRELOAD that brings libwisp and the helpers into a command. */
#ifndef WISP_CTL_RECORD_PRELOAD_H
#define WISP_CTL_RECORD_PRELOAD_H

#include "common/base/string_list.h"

/* Adds it to @environment, as NAME=VALUE. @helpers are their names. */
int preload_set(string_list *environment, const string_list *helpers);

/* Whether a running process has that helper, which its user preloaded. */
bool preload_is_in(pid_t pid, const char *helper);

#endif
