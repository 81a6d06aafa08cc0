// SPDX-License-Identifier: MIT
/* Makes calls whose exits need what their entries saw. usage: kernel_exits MODE */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define SIGNALS 3

static void ignore(int signal)
{
}

static void *exec_again(void *unused)
{
	syscall(SYS_execveat, AT_FDCWD, "/no/such", (char *[]){ "such", NULL }, environ, 0);
	syscall(SYS_execveat, AT_FDCWD, "/bin/true", (char *[]){ "true", NULL }, environ, 0);
	abort();
}

/* The exec is a second thread's, which takes the first one's id on the way. */
static void renumber(void)
{
	pthread_t thread;

	signal(SIGUSR1, ignore);
	for (int i = 0; i < SIGNALS; i++)
		raise(SIGUSR1);
	syscall(-1);
	pthread_create(&thread, NULL, exec_again, NULL);
	pthread_join(thread, NULL);
}

static int bound(int type, void *address, socklen_t size)
{
	int fd = socket(*(sa_family_t *)address, type, 0);

	if (bind(fd, address, size) || getsockname(fd, address, &size))
		abort();
	return fd;
}

static void offer_short_buffers(void)
{
	struct sockaddr_in own = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX, "wisp-short-buffer" };
	int listener = bound(SOCK_STREAM, &own, sizeof(own));
	int datagrams = bound(SOCK_DGRAM, &own, sizeof(own));
	int named = bound(SOCK_STREAM, &local, sizeof(local));
	int client = socket(AF_INET, SOCK_STREAM, 0);
	char memory[128];

#define ROOM(size) (memset(memory, 'S', sizeof(memory)), (void *)memory), &(socklen_t){ size }
	unlink(local.sun_path);
	printf("%d\n", ntohs(own.sin_port));
	if (listen(listener, 1) || connect(client, (void *)&own, sizeof(own)))
		abort();
	accept4(listener, ROOM(2), 0);
	getpeername(client, ROOM(0));
	getpeername(client, ROOM(7));
	getpeername(client, ROOM(8));
	sendto(datagrams, "", 1, 0, (void *)&own, sizeof(own));
	recvfrom(datagrams, &(char){ 0 }, 1, 0, ROOM(4));
	getsockname(named, ROOM(6));
}

/* Prints its port, and accepts twice. */
static void serve(void)
{
	struct sockaddr_in own = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = bound(SOCK_STREAM, &own, sizeof(own));
	char memory[128];

	listen(listener, 2);
	dprintf(STDOUT_FILENO, "%d\n", ntohs(own.sin_port));
	accept4(listener, ROOM(4), 0);
	accept4(listener, ROOM(16), 0);
}

int main(int count, char **arguments)
{
	if (!strcmp(arguments[1], "renumber"))
		renumber();
	else if (!strcmp(arguments[1], "short"))
		offer_short_buffers();
	else
		serve();
	return 0;
}
