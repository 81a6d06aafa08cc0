/* SPDX-License-Identifier: MIT */
/* The command under `wisp record`. It is forked early, so that its pid is known, and then waits. */
#ifndef WISP_CTL_RECORD_LAUNCH_H
#define WISP_CTL_RECORD_LAUNCH_H

#include <sys/types.h>

#include "common/base/string_list.h"

struct launch {
	pid_t pid;
	int gate;
	char *program; /* as found in PATH */
};

/* The child has the caller's signals as they are now. Gives -ENOENT or -EACCES as a shell would. */
int launch_prepare(struct launch *launch, const char **command);

/* Lets it run, with these NAME=VALUE added to its environment in order. */
void launch_release(struct launch *launch, const string_list *environment);

/*
 * Once the command runs: closes the pipes and sockets that wisp inherited, but for standard error
 * and perhaps output, so that the other end sees when the command closes them.
 */
void launch_close_pipes(bool keep_output);

/* If it was never released, it ends without running. */
void launch_free(struct launch *launch);

#endif
