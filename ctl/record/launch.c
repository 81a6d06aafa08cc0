// SPDX-License-Identifier: MIT
#include "ctl/record/launch.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"

/* The gate gives each variable and its NUL, and then an empty one. */
static __attribute__((noreturn)) void wait_and_run(int gate, const char *program,
						   const char **command)
{
	FILE *input = fdopen(gate, "r");
	char *variable = NULL;
	ssize_t size;

	while ((size = getdelim(&variable, &(size_t){ 0 }, '\0', input)) > 1)
		putenv(steal(variable));
	if (size < 0)
		_exit(1);
	execvp(program, (char **)command);
	complain("cannot run '%s': %s", command[0], strerror(errno));
	_exit(errno == ENOENT ? 127 : 126);
}

int launch_prepare(struct launch *launch, const char **command)
{
	int error = path_find_program(command[0], &launch->program), ends[2];

	if (error == -ENOENT && string_is(command[1], "--"))
		return fail(error, "%s; if it is an option's value, write it as --OPTION=%s",
			    failure(), command[0]);
	if (error)
		return error;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (launch->pid = fork()) < 0)
		return fail_errno("cannot start '%s'", command[0]);
	if (!launch->pid) {
		close(ends[1]);
		wait_and_run(ends[0], launch->program, command);
	}
	close(ends[0]);
	launch->gate = ends[1];
	return 0;
}

void launch_release(struct launch *launch, const string_list *environment)
{
	vector_for_each(variable, environment)
		send(launch->gate, *variable, strlen(*variable) + 1, MSG_NOSIGNAL);
	send(launch->gate, "", 1, MSG_NOSIGNAL);
	close(steal_fd(launch->gate));
}

/* wisp's own close at an exec. A file stays open, since closing it drops the locks of fcntl(). */
static bool is_inherited_pipe(int fd)
{
	struct stat status;

	return !fcntl(fd, F_GETFD) && !fstat(fd, &status) &&
	       (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

void launch_close_pipes(bool keep_output)
{
	autoclosedir DIR *all = folder_open(AT_FDCWD, "/proc/self/fd");
	autoclose int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (const char *name; (name = folder_next(all));) {
		int fd = atoi(name);

		if (fd == STDERR_FILENO || (fd == STDOUT_FILENO && keep_output) ||
		    !is_inherited_pipe(fd))
			continue;
		if (fd < STDERR_FILENO)
			dup2(nothing, fd);
		else
			close(fd);
	}
}

void launch_free(struct launch *launch)
{
	cleanup_close(&launch->gate);
	free(launch->program);
}
