// SPDX-License-Identifier: MIT
#include "ctl/lib/dial.h"

#include <grp.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/wire/control.h"

#define START_PATIENCE_NS (30 * SECOND)
#define START_RETRY_NS (5 * MILLISECOND)

static int connect_to(uid_t uid)
{
	autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = place_socket(uid);
	struct ucred listener;

	if (fd < 0)
		return fail_errno("cannot make a socket");
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fail(-ENOTCONN,
			    "no daemon is running; 'wisp create' or 'wisp record' starts one");
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &listener, &(socklen_t){ sizeof(listener) }) ||
	    listener.uid != uid)
		return fail(-EACCES, "'%s' was put there by another user; have it removed",
			    address.sun_path);
	return steal_fd(fd);
}

static bool may_use_roots(void)
{
	struct group entry, *tracing = NULL;
	char strings[16 * KIB];

	if (geteuid())
		getgrnam_r(TRACING_GROUP, &entry, strings, sizeof(strings), &tracing);
	return tracing && (getegid() == tracing->gr_gid || group_member(tracing->gr_gid));
}

/* The daemon must not be traced along with a `wisp record` that this process runs under. */
static char **environment_for_daemon(void)
{
	VECTOR(char *) kept = {};

	for (char **variable = environ; *variable; variable++)
		if (!string_after(*variable, "WISP_SCOPE=") &&
		    !string_after(*variable, "LD_PRELOAD="))
			*vector_add(&kept) = *variable;
	vector_add(&kept);
	return kept.items;
}

static __attribute__((noreturn)) void become_daemon(char *program, char **environment, int report)
{
	char option[] = "--on-demand", *arguments[] = { program, option, NULL };

	if (setsid() < 0 || fork())
		_exit(0);
	report = fcntl(report, F_DUPFD, STDERR_FILENO + 1);
	dup2(report, STDOUT_FILENO);
	dup2(report, STDERR_FILENO);
	close(STDIN_FILENO);
	open("/dev/null", O_RDONLY);
	closefrom(STDERR_FILENO + 1);
	execve(program, arguments, environment);
	_exit(127);
}

/* Returns once the daemon is ready, or has found that another is. */
static int start_daemon(void)
{
	autofree char *program = installed_path("bin/wisp-consumerd");
	autofree char **environment = environment_for_daemon();
	autofclose FILE *report = NULL;
	char complaint[KIB];
	int ends[2];
	pid_t child;

	if (access(program, X_OK) || pipe2(ends, O_CLOEXEC))
		return fail_errno("cannot start '%s'", program);
	child = fork();
	if (!child)
		become_daemon(program, environment, ends[1]);
	close(ends[1]);
	report = fdopen(ends[0], "r");
	if (child < 0)
		return fail_errno("cannot start '%s'", program);
	waitpid(child, NULL, 0);
	if (fgets(complaint, sizeof(complaint), report))
		return fail(-EIO, "%.*s", (int)strcspn(complaint, "\n"), complaint);
	return 0;
}

int dial(bool may_start)
{
	u64 deadline = now_ns(CLOCK_MONOTONIC) + START_PATIENCE_NS;
	int fd = may_use_roots() ? connect_to(0) : -ENOTCONN;

	if (fd < 0)
		fd = connect_to(geteuid());
	while (fd == -ENOTCONN && may_start) {
		struct timespec pause = timespec_of(START_RETRY_NS);

		fd = start_daemon() ?: connect_to(geteuid());
		if (fd == -ENOTCONN && now_ns(CLOCK_MONOTONIC) > deadline)
			return fail(-ETIMEDOUT, "the daemon does not start; see '%s/log'",
				    place_folder(geteuid()).text);
		if (fd == -ENOTCONN)
			nanosleep(&pause, NULL);
	}
	return fd;
}
