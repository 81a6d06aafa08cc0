// SPDX-License-Identifier: MIT
#include "ctl/record/launch.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"

static int check_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) || access(path, X_OK))
		return -errno;
	return S_ISREG(status.st_mode) ? 0 : -EACCES;
}

static int find_program(const char *name, char **program)
{
	autofree char *folders = string_copy(strchr(name, '/') ? "" :
					     getenv("PATH")    ?:
								 "/usr/bin:/bin");
	char *rest = folders, *folder;
	int reason = -ENOENT;

	while ((folder = strsep(&rest, ":"))) {
		autofree char *path = string_printf("%s%s%s", folder, *folder ? "/" : "", name);
		int error = check_runnable(path);

		if (!error) {
			*program = path_absolute(path);
			return 0;
		}
		if (error == -EACCES)
			reason = error;
	}
	return fail(reason, "cannot run '%s': %s", name,
		    reason == -ENOENT ? "there is no such command" : "it is not executable");
}

static __attribute__((noreturn)) void wait_and_run(int gate, const char *program,
						   const char **command, const sigset_t *mask)
{
	json_t *environment = json_loadf(fdopen(gate, "r"), 0, NULL), *value;
	const char *name;

	if (!environment)
		_exit(1);
	json_object_foreach(environment, name, value)
		setenv(name, json_string_value(value), true);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(program, (char **)command);
	complain("cannot run '%s': %s", command[0], strerror(errno));
	_exit(errno == ENOENT ? 127 : 126);
}

int launch_prepare(struct launch *launch, const char **command, const sigset_t *mask)
{
	int error = find_program(command[0], &launch->program), ends[2];

	if (error)
		return error;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) || (launch->pid = fork()) < 0)
		return fail_errno("cannot start '%s'", command[0]);
	if (!launch->pid) {
		close(ends[1]);
		wait_and_run(ends[0], launch->program, command, mask);
	}
	close(ends[0]);
	launch->gate = ends[1];
	return 0;
}

void launch_release(struct launch *launch, const json_t *environment)
{
	autofree char *text = json_dumps(environment, JSON_COMPACT);

	send(launch->gate, text, strlen(text), MSG_NOSIGNAL);
	close(steal_fd(launch->gate));
}

void launch_free(struct launch *launch)
{
	cleanup_close(&launch->gate);
	free(launch->program);
}
