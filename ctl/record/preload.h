/* SPDX-License-Identifier: MIT */
/* The LD_PRELOAD that brings libwisp and the helpers into a command. */
#ifndef WISP_CTL_RECORD_PRELOAD_H
#define WISP_CTL_RECORD_PRELOAD_H

#include "common/base/json.h"

/* Sets it in @environment. @helpers is an array of their names. */
int preload_set(json_t *environment, const json_t *helpers);

/* Whether a running process has that helper, which its user preloaded. */
bool preload_is_in(pid_t pid, const char *helper);

#endif
