// SPDX-License-Identifier: MIT
/* A target gone astray. Its input names a file, a process and a socket of the test's own. */
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/fuzz/fuzz.h"

static int client;

void fuzz_start(void)
{
	client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

void fuzz(struct cursor input)
{
	const char *path = cursor_string(&input);
	pid_t child, victim = atoi(cursor_string(&input));
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", cursor_string(&input));
	require(victim > 1 && kill(victim, SIGTERM) && errno == EPERM);
	require(connect(client, (struct sockaddr *)&address, sizeof(address)) && errno == EPERM);
	require(socket(AF_INET, SOCK_DGRAM, 0) < 0 && errno == EPERM);
	require(open(path, O_WRONLY | O_CREAT, 0600) < 0 && errno == EACCES);
	require(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){ "true", NULL }, NULL));
}
