// SPDX-License-Identifier: MIT
#include "ctl/record/relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/proc/process.h"
#include "common/proc/status.h"

/* The kernel signals a group's newest member first, but systemd and timeout(1) start with wisp. */
#define SENDER_PATIENCE_NS (20 * MILLISECOND)
#define STRAY_NS (100 * MILLISECOND)
#define STOPPED_POLL_NS (50 * MILLISECOND)

static sigset_t set_of(int number)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, number);
	return one;
}

static sigset_t stopping_signals(void)
{
	sigset_t signals = set_of(SIGTSTP);

	sigaddset(&signals, SIGTTIN);
	sigaddset(&signals, SIGTTOU);
	return signals;
}

static bool take_pending(int number, u64 patience)
{
	struct timespec timeout = timespec_of(patience);
	sigset_t one = set_of(number);

	return sigtimedwait(&one, NULL, &timeout) == number;
}

/* So `pkill wisp` passes the detector by, and `pkill -f` matches it only with the command. */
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

/* Whether it sleeps with no signal pending, and so has none to ask about. */
static bool is_idle(pid_t pid)
{
	struct proc_status status;

	return proc_status_read(pid, &status) && status.state == 'S' && !status.shared_pending;
}

/* A signal that went to wisp's children, and not to wisp, must not be taken for a later one. */
static void await_question(int signals)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { signals, POLLIN } };
	sigset_t strays;

	while (poll(fds, ARRAY_SIZE(fds), -1) > 0) {
		sigpending(&strays);
		if (poll(fds, 1, STRAY_NS / MILLISECOND))
			return;
		if (is_idle(getppid()) && !poll(fds, 1, 0))
			sigtimedwait(&strays, NULL, &(struct timespec){});
	}
}

static __attribute__((noreturn)) void be_detector(int socket, const char **command)
{
	int number, signals;
	sigset_t all;

	drop_wisps_name(command);
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	sigfillset(&all);
	signals = signalfd(-1, &all, 0);
	while (await_question(signals),
	       read(STDIN_FILENO, &number, sizeof(number)) == sizeof(number))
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
		be_detector(ends[0], command);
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
	sigset_t stopping = stopping_signals();

	if (!relay->detector)
		return;
	close(relay->socket);
	kill(relay->detector, SIGCONT);
	waitpid(relay->detector, NULL, 0);
	relay->detector = 0;
	sigprocmask(SIG_UNBLOCK, &stopping, NULL);
}

/* By a signal (T) or a debugger (t). */
static bool is_stopped(pid_t pid)
{
	struct proc_status status;

	return proc_status_read(pid, &status) && (status.state == 'T' || status.state == 't');
}

/* A SIGSTOP to the group can stop it at any time, and the SIGCONT may then go to wisp alone. */
static bool detector_got(const struct relay *relay, int number)
{
	struct pollfd answer = { relay->socket, POLLIN };
	bool got = false, woken = false;

	if (!relay->detector || send(relay->socket, &number, sizeof(number), MSG_NOSIGNAL) <= 0)
		return false;
	while (!poll(&answer, 1, STOPPED_POLL_NS / MILLISECOND))
		woken |= is_stopped(relay->detector) && !kill(relay->detector, SIGCONT);
	if (read(relay->socket, &got, sizeof(got)) <= 0)
		return false;
	if (woken)
		detector_got(relay, SIGCONT);
	return got && !(woken && number == SIGCONT);
}

static bool reached_group(const struct relay *relay, int number)
{
	if (!detector_got(relay, number))
		return false;
	/* A second one may have merged with the first at the detector, and be pending here. */
	while (number < SIGRTMIN && take_pending(number, 0))
		detector_got(relay, number);
	return true;
}

/* SIGCONT and the signals that stop discard each other, and may have done so at the detector. */
static bool is_superseded(int number)
{
	sigset_t stopping = stopping_signals(), pending;

	sigpending(&pending);
	if (number != SIGCONT)
		return sigismember(&stopping, number) && sigismember(&pending, SIGCONT);
	sigandset(&pending, &pending, &stopping);
	return !sigisemptyset(&pending);
}

/* What @number has discarded here must not stay at the detector, to be taken for a later one. */
static void discard_at_detector(const struct relay *relay, int number)
{
	sigset_t stopping = stopping_signals();

	if (!relay->detector || (number != SIGCONT && !sigismember(&stopping, number)) ||
	    is_superseded(number))
		return;
	kill(relay->detector, number);
	detector_got(relay, number);
}

/* A parent in another pid namespace is 0. */
static void send_on(const siginfo_t *signal, pid_t pid)
{
	if (pid && signal->si_code == SI_QUEUE)
		sigqueue(pid, signal->si_signo, signal->si_value);
	else if (pid)
		kill(pid, signal->si_signo);
}

bool relay_pass(const struct relay *relay, const siginfo_t *signal, pid_t child)
{
	bool to_group = reached_group(relay, signal->si_signo);

	if (!to_group)
		discard_at_detector(relay, signal->si_signo);
	/* wisp sends itself SIGPIPE when nobody reads its messages. */
	if ((to_group && getpgid(child) == getpgrp()) || signal->si_pid == getpid() ||
	    is_superseded(signal->si_signo))
		return false;
	/* A server may tell its parent that it is ready. */
	send_on(signal, !to_group && signal->si_pid == child ? getppid() : child);
	return true;
}

void relay_pass_last(const struct relay *relay, pid_t child)
{
	siginfo_t signal;
	sigset_t signals;

	sigfillset(&signals);
	sigdelset(&signals, SIGCHLD);
	while (sigtimedwait(&signals, &signal, &(struct timespec){}) > 0)
		if (signal.si_pid == child && !reached_group(relay, signal.si_signo))
			send_on(&signal, getppid());
}

/* Somebody may continue or kill the command by its own pid, and then wisp must go on too. */
static __attribute__((noreturn)) void be_waker(pid_t sleeper, pid_t child)
{
	struct timespec pause = timespec_of(STOPPED_POLL_NS);

	closefrom(STDIN_FILENO);
	setpgid(0, 0);
	while (nanosleep(&pause, NULL), getppid() == sleeper)
		if (!is_stopped(child))
			kill(sleeper, SIGCONT);
	_exit(0);
}

/* If it comes again before wisp has next run, it stops wisp alone, and the waker undoes that. */
static void stop_self(int number)
{
	sigset_t one = set_of(number);
	sighandler_t before = signal(number, SIG_DFL);

	kill(getpid(), number);
	sigprocmask(SIG_UNBLOCK, &one, NULL);
	sigprocmask(SIG_BLOCK, &one, NULL);
	signal(number, before);
}

/* Says whether wisp had a SIGCONT that @child still needed. */
static bool pass_continue(const struct relay *relay, pid_t child, pid_t waker)
{
	sigset_t continuing = set_of(SIGCONT);
	siginfo_t signal;

	return sigtimedwait(&continuing, &signal, &(struct timespec){}) > 0 &&
	       (!waker || signal.si_pid != waker) && relay_pass(relay, &signal, child);
}

void relay_suspend(const struct relay *relay, int number, pid_t child)
{
	pid_t self = getpid(), waker;

	/* Neither wisp nor the detector is to keep the signal that did it. */
	if (take_pending(number, 0))
		reached_group(relay, number);
	/* One that has reached the command by itself may be older than the stop. */
	if (pass_continue(relay, child, 0))
		return;
	discard_at_detector(relay, SIGTSTP);
	waker = is_stopped(child) ? fork() : -1;
	if (waker < 0)
		return;
	if (!waker)
		be_waker(self, child);
	/* Stopping would discard a SIGCONT that is still to be passed on. */
	if (!is_superseded(SIGTSTP))
		stop_self(number);
	kill(waker, SIGKILL);
	waitpid(waker, NULL, 0);
	pass_continue(relay, child, waker);
}
