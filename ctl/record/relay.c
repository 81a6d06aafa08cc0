// SPDX-License-Identifier: MIT
#include "ctl/record/relay.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/symbols/maps.h"

/* The kernel signals a group's newest member first, but systemd and timeout(1) start with wisp. */
#define SENDER_PATIENCE_NS (20 * MILLISECOND)

sigset_t relay_signals(void)
{
	static const int job_control[] = { SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT };
	sigset_t signals;

	sigfillset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(job_control); i++)
		sigdelset(&signals, job_control[i]);
	return signals;
}

static bool take_pending(int number, u64 patience)
{
	struct timespec timeout = timespec_of(patience);
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	return sigtimedwait(&one, NULL, &timeout) == number;
}

/* So `pkill wisp` passes the witness by, and `pkill -f` matches it only with the command. */
static void drop_wisps_name(const char **command)
{
	autotext struct text words = {};
	size_t kept = 0;

	prctl(PR_SET_NAME, "signal-witness");
	for (; *command; command++)
		kept += strlen(*command) + 1;
	if (!process_read(getpid(), "cmdline", &words) && words.length > kept)
		memset(program_invocation_name, ' ', words.length - kept - 1);
}

static __attribute__((noreturn)) void be_witness(int socket, const char **command)
{
	int number;

	drop_wisps_name(command);
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &number, sizeof(number)) == sizeof(number))
		send(STDIN_FILENO, &(bool){ take_pending(number, SENDER_PATIENCE_NS) },
		     sizeof(bool), MSG_NOSIGNAL);
	_exit(0);
}

int relay_start(struct relay *relay, const char **command)
{
	sigset_t all, before;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot start '%s'", command[0]);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	pid = fork();
	if (!pid) {
		close(ends[1]);
		be_witness(ends[0], command);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(ends[0]);
	if (pid < 0) {
		close(ends[1]);
		return fail_errno("cannot start '%s'", command[0]);
	}
	*relay = (struct relay){ pid, ends[1] };
	return 0;
}

void relay_stop(struct relay *relay)
{
	if (!relay->witness)
		return;
	close(relay->socket);
	waitpid(relay->witness, NULL, 0);
	relay->witness = 0;
}

static bool witness_got(const struct relay *relay, int number)
{
	bool got = false;

	return relay->witness && send(relay->socket, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
	       read(relay->socket, &got, sizeof(got)) > 0 && got;
}

static bool reached_group(const struct relay *relay, int number)
{
	if (!witness_got(relay, number))
		return false;
	/* A second one may have merged with the first at the witness, and still be pending here. */
	while (number < SIGRTMIN && take_pending(number, 0))
		witness_got(relay, number);
	return true;
}

void relay_pass(const struct relay *relay, const siginfo_t *signal, pid_t child)
{
	bool to_group = reached_group(relay, signal->si_signo);

	/* wisp sends itself SIGPIPE when nobody reads its messages. */
	if ((to_group && getpgid(child) == getpgrp()) || signal->si_pid == getpid())
		return;
	/* A server may tell its parent that it is ready. */
	if (!to_group && signal->si_pid == child)
		child = getppid();
	if (child && signal->si_code == SI_QUEUE)
		sigqueue(child, signal->si_signo, signal->si_value);
	else if (child)
		kill(child, signal->si_signo);
}
