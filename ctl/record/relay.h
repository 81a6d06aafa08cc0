/* SPDX-License-Identifier: MIT */
/*
 * Passes on to a command the signals that were meant for it, once each.
 *
 * wisp and its command share a process group. A signal to the group reaches the command by itself,
 * and one to wisp's pid does not; nothing in the signal says which it was. So a third process,
 * the detector, stays in the group with every signal blocked, and is asked whether it got the
 * signal too. Users see it as `signal-witness`.
 *
 * A shell knows only wisp, so wisp stops when the command does, and at no other time.
 */
#ifndef WISP_CTL_RECORD_RELAY_H
#define WISP_CTL_RECORD_RELAY_H

#include <signal.h>
#include <stdbool.h>

struct relay {
	pid_t detector; /* 0 if it does not run */
	int socket;
};

/* @command is the last words of wisp's own command line. The caller is to block every signal. */
int relay_start(struct relay *relay, const char **command);
/* Job control then acts on wisp itself again. */
void relay_stop(struct relay *relay);

/* Sends @signal, which wisp has received, to @child. Returns false if that has no need of it. */
bool relay_pass(const struct relay *relay, const siginfo_t *signal, pid_t child);
/* @child has ended. What it sent goes to wisp's parent, and what was meant for it is dropped. */
void relay_pass_last(const struct relay *relay, pid_t child);

/* @child has been stopped by the signal @number. Returns once it or wisp has been continued. */
void relay_suspend(const struct relay *relay, int number, pid_t child);

#endif
