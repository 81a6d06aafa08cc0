// SPDX-License-Identifier: MIT
#include "collectord/server.h"

#include <poll.h>
#include <unistd.h>

#define LISTENERS_MAX 8
#define PENDING_MAX 256 /* clients that have not finished the handshake */
#define PENDING_GRACE SECOND
#define STACK_BYTES (512 * KIB)
#define ACCEPT_PAUSE_MS 10

static struct pollfd listeners[LISTENERS_MAX + 1];
static size_t listener_count;

struct client_list {
	struct cds_list_head clients; /* oldest first */
	size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_left = PTHREAD_COND_INITIALIZER;
static struct client_list pending = { CDS_LIST_HEAD_INIT(pending.clients) };
static struct client_list admitted = { CDS_LIST_HEAD_INIT(admitted.clients) };

static bool is_loopback(const struct address *address)
{
	return string_after(address->host, "127.") || string_is(address->host, "::1");
}

static int listen_at(const struct addrinfo *place, bool anywhere)
{
	struct address address = address_of_socket(place->ai_addr, place->ai_addrlen);
	int fd;

	if (!anywhere && !is_loopback(&address))
		return fail(-EPERM,
			    "anyone who reaches %s could write and read traces; give --key-file or "
			    "--cert, or else --insecure",
			    address.shown);
	fd = address_listen(place);
	if (fd < 0 && errno == EAFNOSUPPORT)
		return fail(-EADDRNOTAVAIL,
			    "cannot listen on %s: this kernel lacks that kind of address",
			    address.shown);
	if (fd < 0)
		return fail_errno("cannot listen on %s", address.shown);
	listeners[listener_count++] = (struct pollfd){ fd, POLLIN };
	return 0;
}

static int listen_at_all(const char *text, bool anywhere)
{
	autoaddrinfo struct addrinfo *places = NULL;
	struct address address;
	int error = address_parse(text, &address) ?: address_resolve(&address, &places);
	size_t before = listener_count;

	for (const struct addrinfo *place = places;
	     place && listener_count < LISTENERS_MAX && (!error || error == -EADDRNOTAVAIL);
	     place = place->ai_next)
		error = listen_at(place, anywhere);
	return error == -EADDRNOTAVAIL && listener_count > before ? 0 : error;
}

int server_listen(const char *address, bool insecure)
{
	bool anywhere = insecure || collector.tls;
	int error;

	if (address)
		return listen_at_all(address, anywhere);
	/* The first takes IPv4 too, unless the host has no IPv6. */
	error = listen_at_all(anywhere ? "[::]" : "[::1]", anywhere);
	if (error == -EADDRNOTAVAIL || (!error && !anywhere))
		error = listen_at_all(anywhere ? "0.0.0.0" : "127.0.0.1", anywhere);
	return error;
}

static void join(struct client_list *list, struct collector_client *client)
{
	cds_list_add_tail(&client->entry, &list->clients);
	list->count++;
}

static void leave(struct client_list *list, struct collector_client *client)
{
	cds_list_del(&client->entry);
	list->count--;
}

static void evict(struct collector_client *client)
{
	WRITE_ONCE(client->evicted, true);
	shutdown(client->link.fd, SHUT_RDWR);
}

void client_claim(struct collector_client *client, const char *name)
{
	GUARD(&lock);
	struct collector_client *other;

	cds_list_for_each_entry(other, &admitted.clients, entry)
		if (string_is(other->claim, name))
			evict(other);
	client->claim = string_copy(name);
}

static int admit(struct collector_client *client)
{
	GUARD(&lock);

	if (admitted.count >= collector.connections_max)
		return fail(-EUSERS,
			    "this collector is at its limit of %llu connections; raise "
			    "--max-connections",
			    collector.connections_max);
	leave(&pending, client);
	join(&admitted, client);
	client->link.deadline = 0;
	return 0;
}

static int serve(struct collector_client *client)
{
	const char *name = json_get_string(client->hello, "role");

	table_for_each(role, role)
		if (string_is(role->name, name))
			return role->serve(client);
	return fail(-EPROTO, "'%s' is not a role", name ?: "");
}

static void client_free(struct collector_client *client, struct client_list *list)
{
	GUARD(&lock);

	leave(list, client);
	link_close(&client->link);
	json_decref(client->hello);
	free(client->claim);
	free(client);
	pthread_cond_signal(&one_left);
}

static void *run_client(void *opaque)
{
	struct collector_client *client = opaque;
	int error = link_accept(&client->link, collector.tls, &client->hello) ?: admit(client);
	struct client_list *list = error ? &pending : &admitted;

	error = error ?: serve(client);
	if (READ_ONCE(client->evicted)) {
		complain("%s: dropped: %s", client->address.shown,
			 list == &admitted ? "its sender has connected anew" :
					     "it stalled while others were waiting");
	} else if (error && error != -ECANCELED) {
		complain("%s: %s: %s", client->address.shown,
			 error == -ENOTCONN || error == -ECONNRESET ? "gone" : "refused",
			 failure());
		link_refuse(&client->link);
	}
	client_free(client, list);
	return NULL;
}

/* So that idle connections cannot lock senders out, slow handshakes are dropped at the limit. */
static bool make_room(void)
{
	GUARD(&lock);
	struct collector_client *client;

	if (pending.count < PENDING_MAX)
		return true;
	cds_list_for_each_entry(client, &pending.clients, entry)
		if (now_ns(CLOCK_MONOTONIC) - client->arrived > PENDING_GRACE)
			evict(client);
	return false;
}

/* Returns false when the next should wait a moment, in the kernel's queue. */
static bool take_client(int listener, const pthread_attr_t *attributes)
{
	struct sockaddr_storage from;
	socklen_t size = sizeof(from);
	int fd = accept4(listener, (struct sockaddr *)&from, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct collector_client *client;
	pthread_t thread;

	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	client = zalloc(sizeof(*client));
	client->link = (struct link){ fd, collector.stop, .patience = collector.idle_ns };
	client->address = address_of_socket((struct sockaddr *)&from, size);
	client->arrived = now_ns(CLOCK_MONOTONIC);
	pthread_mutex_lock(&lock);
	join(&pending, client);
	pthread_mutex_unlock(&lock);
	if (!pthread_create(&thread, attributes, run_client, client))
		return true;
	complain("%s: refused: no thread is left for it", client->address.shown);
	client_free(client, &pending);
	return false;
}

static void wait_for_clients(void)
{
	GUARD(&lock);

	while (pending.count || admitted.count)
		pthread_cond_wait(&one_left, &lock);
}

void server_run(void)
{
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	for (size_t i = 0; i < listener_count; i++)
		complain("listening on %s %s TLS, storing in %s",
			 address_of_listener(listeners[i].fd).shown,
			 collector.tls ? "with" : "without", collector.path);
	listeners[listener_count] = (struct pollfd){ collector.stop, POLLIN };
	while (!READ_ONCE(collector.stopping)) {
		poll(listeners, listener_count + 1, -1);
		for (size_t i = 0; i < listener_count; i++)
			if (listeners[i].revents &&
			    !(make_room() && take_client(listeners[i].fd, &attributes)))
				poll(NULL, 0, ACCEPT_PAUSE_MS);
	}
	for (size_t i = 0; i < listener_count; i++)
		close(listeners[i].fd);
	wait_for_clients();
	pthread_attr_destroy(&attributes);
}
