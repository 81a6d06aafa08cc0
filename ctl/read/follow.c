// SPDX-License-Identifier: MIT
#include "ctl/read/follow.h"

#include <poll.h>
#include <unistd.h>

volatile sig_atomic_t stop_signal;

static void note_signal(int number)
{
	stop_signal = number;
}

void catch_stop_signals(void)
{
	struct sigaction action = { .sa_handler = note_signal,
				    .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
}

bool reader_is_gone(void)
{
	struct pollfd output = { STDOUT_FILENO };

	return poll(&output, 1, 0) > 0;
}
