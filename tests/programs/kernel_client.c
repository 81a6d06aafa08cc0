// SPDX-License-Identifier: MIT
/*
 * Loads a memcached on loopback, with a probe around each request.
 * usage: kernel_client PORT COUNT
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <wisp/probe.h>

WISP_EVENT(client, request, (u32, number));
WISP_EVENT(client, reply, (u32, number));

static int connect_when_up(int port)
{
	struct sockaddr_in server = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };

	for (int try = 0; try < 10000; try++) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		if (!connect(fd, (struct sockaddr *)&server, sizeof(server)))
			return fd;
		close(fd);
		usleep(10000);
	}
	exit(1);
}

int main(int count, char **arguments)
{
	int server = connect_when_up(atoi(arguments[1]));
	char text[64];

	for (int number = 0; number < atoi(arguments[2]); number++) {
		int size = snprintf(text, sizeof(text), "set key%d 0 0 3\r\ntea\r\n", number);

		wisp_trace(client, request, number);
		if (write(server, text, size) != size || read(server, text, sizeof(text)) < 6 ||
		    memcmp(text, "STORED", 6))
			return 1;
		wisp_trace(client, reply, number);
	}
	return 0;
}
