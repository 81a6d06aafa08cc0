/* SPDX-License-Identifier: MIT */
/* The signals that ask a program to finish its work and end. */
#ifndef WISP_COMMON_BASE_SIGNALS_H
#define WISP_COMMON_BASE_SIGNALS_H

#include <signal.h>
#include <stddef.h>

/* Not SIGHUP under nohup: once blocked or handled, it would arrive though it was ignored. */
static inline sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN)
		sigaddset(&ending, SIGHUP);
	return ending;
}

#endif
