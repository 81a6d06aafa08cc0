// SPDX-License-Identifier: MIT
/*
 * Load for a memcached on loopback. Each thread has a connection with one request in flight: nine
 * gets to a set, over keys of its own. Every answer is checked, and every round trip is timed.
 * Debian's memcaslap gives latency only to a power of two.
 */
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "bench/workloads/workers.h"
#include "bench/workloads/durations.h"
#include "bench/workloads/settings.h"
#include "core/cycles.h"

#define KEYS 101 /* shares no factor with the ten requests of a cycle */
#define VALUE_SIZE 100
#define MESSAGE_MAX 256

static double port, workers = 1, warm, seconds;

static const struct setting settings[] = {
	{ "port", &port, "the server's" },
	{ "workers", &workers, "how many connections" },
	{ "warm", &warm, "seconds to run first, untimed" },
	{ "seconds", &seconds, "seconds to run, timed" },
	{},
};

struct exchange {
	char request[MESSAGE_MAX], answer[MESSAGE_MAX];
};

static struct client {
	int socket;
	u64 requests;
	double rate;
	struct exchange sets[KEYS], gets[KEYS];
	struct durations latencies;
} __aligned(WORKERS_SPACING) * clients;

static int connect_to_server(void)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (fd < 0 || connect(fd, &address, sizeof(address)) ||
	    setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on)))
		err(1, "cannot connect to port %.0f", port);
	return fd;
}

static void ask(struct client *client, const struct exchange *exchange)
{
	size_t expected = strlen(exchange->answer);
	char answer[MESSAGE_MAX];
	ssize_t size;

	if (send(client->socket, exchange->request, strlen(exchange->request), 0) < 0)
		err(1, "cannot send");
	for (size_t got = 0; got < expected; got += size) {
		size = recv(client->socket, answer, expected - got, 0);
		if (size <= 0 || memcmp(answer, exchange->answer + got, size))
			errx(1, "memcached did not answer as it should");
	}
	client->requests++;
}

static void store_keys(struct client *client, u32 worker)
{
	for (u32 i = 0; i < KEYS; i++) {
		struct exchange *set = &client->sets[i], *get = &client->gets[i];
		u32 key = worker * KEYS + i;

		sprintf(set->request, "set key%u 0 0 %d\r\n%0*u\r\n", key, VALUE_SIZE, VALUE_SIZE,
			key);
		sprintf(set->answer, "STORED\r\n");
		sprintf(get->request, "get key%u\r\n", key);
		sprintf(get->answer, "VALUE key%u 0 %d\r\n%0*u\r\nEND\r\n", key, VALUE_SIZE,
			VALUE_SIZE, key);
		ask(client, set);
	}
}

static void ask_for(struct client *client, double duration)
{
	u64 began = wisp_monotonic(), now = began, done = 0;

	memset(&client->latencies, 0, sizeof(client->latencies));
	do {
		u64 sent = now;

		ask(client, &(done % 10 ? client->gets : client->sets)[done % KEYS]);
		now = wisp_monotonic();
		durations_add(&client->latencies, now - sent);
		done++;
	} while (now < began + duration * 1e9);
	client->rate = done * 1e9 / (now - began);
}

static void work(u32 worker)
{
	struct client *client = &clients[worker];

	client->socket = connect_to_server();
	store_keys(client, worker);
	ask_for(client, warm);
	workers_barrier();
	ask_for(client, seconds);
}

int main(int count, char **arguments)
{
	static struct client all;

	settings_read(settings, arguments);
	clients = workers_memory(workers * sizeof(*clients));
	workers_run(&(struct worker_pool){ .size = workers, .work = work });
	for (u32 i = 0; i < workers; i++) {
		all.requests += clients[i].requests;
		all.rate += clients[i].rate;
		durations_merge(&all.latencies, &clients[i].latencies);
	}
	printf("{\"requests\": %llu, \"rate\": %f, \"tail\": %llu}\n", all.requests, all.rate,
	       durations_quantile(&all.latencies, 0.999));
	return 0;
}
