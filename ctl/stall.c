// SPDX-License-Identifier: MIT
#include "ctl/stall.h"

#include <sys/socket.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/signals.h"
#include "common/proc/status.h"

#define IDLE_SECONDS_MAX 3  /* without running at all */
#define BUSY_SECONDS_MAX 60 /* thousands of kernel events take long to set up */

static struct stall {
	u64 switches;
	int moved_at;
	bool named;
	sigset_t mask;
} stall;

static char *advice_for(char state, pid_t pid)
{
	if (state == 'T')
		return string_printf("it is stopped, and 'kill -CONT %d' lets it go on", pid);
	if (state == 't')
		return string_copy("a debugger holds it");
	return string_printf("%safter 'kill -KILL %d', 'wisp recover' saves what its rings hold",
			     state == 'D' ? "it waits for a disk; " : "", pid);
}

void stall_watch(struct wisp_ctl *ctl, int seconds)
{
	sigset_t ending = ending_signals();
	autofree char *advice = NULL;
	struct ucred daemon = {};
	/* Of the thread that answers requests. Without /proc it seems asleep. */
	struct proc_status status = { .state = 'S' };

	getsockopt(wisp_ctl_fd(ctl), SOL_SOCKET, SO_PEERCRED, &daemon,
		   &(socklen_t){ sizeof(daemon) });
	proc_status_read(daemon.pid, &status);
	if (status.state == 'R' || status.voluntary_switches != stall.switches)
		stall.moved_at = seconds;
	stall.switches = status.voluntary_switches;
	if (stall.named ||
	    (seconds - stall.moved_at < IDLE_SECONDS_MAX && seconds < BUSY_SECONDS_MAX))
		return;
	advice = daemon.pid ? advice_for(status.state, daemon.pid) : NULL;
	if (advice)
		complain("waiting for the daemon, process %d, which has not answered in %d s: %s",
			 daemon.pid, seconds, advice);
	else
		complain("waiting for the daemon, which has not answered in %d s", seconds);
	stall.named = true;
	sigprocmask(SIG_UNBLOCK, &ending, &stall.mask);
}

void stall_end(void)
{
	if (stall.named)
		sigprocmask(SIG_SETMASK, &stall.mask, NULL);
	stall = (struct stall){};
}
