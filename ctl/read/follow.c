// SPDX-License-Identifier: MIT
#include "ctl/read/follow.h"

#include <poll.h>
#include <unistd.h>

#include "common/base/signals.h"

volatile sig_atomic_t stop_signal;

static void note_signal(int number)
{
	stop_signal = number;
}

void catch_stop_signals(void)
{
	struct sigaction action = { .sa_handler = note_signal,
				    .sa_flags = SA_RESTART | SA_RESETHAND };
	sigset_t ending = ending_signals();

	for (int number = 1; number < SIGRTMIN; number++)
		if (sigismember(&ending, number))
			sigaction(number, &action, NULL);
}

bool stdout_is_closed(void)
{
	struct pollfd output = { STDOUT_FILENO };

	return poll(&output, 1, 0) > 0;
}
