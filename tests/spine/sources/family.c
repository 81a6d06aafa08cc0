// SPDX-License-Identifier: MIT
/* Fires no probe itself. For each line of input, it has a descendant of that kind fire one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(family, born, (str, kind));

static void live(const char *kind, const char *program)
{
	pid_t parent = getpid();

	if (!strcmp(kind, "orphan")) {
		if (fork())
			return;
		while (getppid() == parent)
			usleep(1000);
	} else if (!strcmp(kind, "grandchild")) {
		execl("/bin/sh", "sh", "-c", "\"$0\" grandchild; true", program, NULL);
	}
	wisp_trace(family, born, kind);
}

int main(int argc, char **argv)
{
	char kind[32];
	int alive[2];

	if (argc > 1) {
		wisp_trace(family, born, argv[1]);
		return 0;
	}
	for (puts("ready"); !fflush(stdout) && scanf("%31s", kind) == 1; puts("done")) {
		if (pipe(alive))
			return 1;
		if (!fork()) {
			live(kind, argv[0]);
			_exit(0);
		}
		close(alive[1]);
		if (read(alive[0], kind, 1) || wait(NULL) < 0)
			return 1;
		close(alive[0]);
	}
	return 0;
}
