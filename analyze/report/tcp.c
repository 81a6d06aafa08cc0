// SPDX-License-Identifier: MIT
/*
 * `tcp`: connections, from their sockets' state changes. Most changes happen in an interrupt, so
 * the owner is the thread that connected, listened on the port, or closed the socket.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "analyze/report.h"

enum {
	SOCKET,
	LOCAL_PORT,
	REMOTE_PORT,
	FAMILY,
	LOCAL,
	REMOTE,
	LOCAL_V6,
	REMOTE_V6,
	PROTOCOL,
	OLD,
	NEW,
};
enum tcp_event {
	CONNECT,
	FAILED_CONNECT,
	ACCEPT,
	RETRANSMIT,
	CLOSE,
	TCP_EVENTS,
};

#define SOCKET_FIELDS \
	"skaddr", "sport", "dport", "family", "saddr", "daddr", "saddr_v6", "daddr_v6", "protocol"

static const struct {
	const char *one;
	const char *many;
} event_names[TCP_EVENTS] = {
	{ "connect", "connects" },	 { "failed", "failed_connects" }, { "accept", "accepts" },
	{ "retransmit", "retransmits" }, { "close", "closes" },
};

struct connection {
	const struct thread *owner;
	u64 began; /* 0 if before the trace */
	u64 retransmits;
	u64 seen; /* the time of its latest event */
};

/* Sockets in several namespaces, or on several addresses, may listen on one port. */
struct port {
	const struct thread *owner; /* NULL unless they all belong to one process */
	u64 sockets;
	u64 since;
};

struct tcp {
	struct report_run run;
	struct map connections;
	struct map ports;
	u64 counts[TCP_EVENTS];
	struct histogram handshakes;
	struct histogram lifetimes;
};

/* IPv4 addresses are in the IPv6 field too, mapped. */
static const char *show_address(const struct hit *hit, int narrow_field, int wide_field, char *text)
{
	struct span wide = event_bytes(hit->event, hit->fields[wide_field]);
	struct span short_form = event_bytes(hit->event, hit->fields[narrow_field]);
	struct in6_addr address;

	if (wide.size != sizeof(address) || hit_integer(hit, FAMILY) == AF_INET)
		return short_form.size == 4 ?
			       inet_ntop(AF_INET, short_form.bytes, text, INET6_ADDRSTRLEN) :
			       NULL;
	memcpy(&address, wide.bytes, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return inet_ntop(AF_INET, &address.s6_addr[12], text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, &address, text, INET6_ADDRSTRLEN);
}

static void emit_row(struct tcp *tcp, const struct hit *hit, const struct connection *connection,
		     enum tcp_event what)
{
	const struct thread *owner =
		connection->owner ?: thread_get(hit->analysis, hit->host, NO_ID);
	u64 age = connection->began && what != ACCEPT ? elapsed(connection->began, hit->time) :
							NO_NUMBER;
	/* Failures and retransmits count most, and then slow handshakes. */
	u64 handshake = what == CONNECT && age != NO_NUMBER ? age : 0;
	u64 weight = what == FAILED_CONNECT || what == RETRANSMIT ? ~0ULL : handshake;
	char local[INET6_ADDRSTRLEN], remote[INET6_ADDRSTRLEN];

	if (!scope_has(&hit->analysis->scope, owner, hit->time))
		return;
	tcp->counts[what]++;
	if (age != NO_NUMBER && (what == CONNECT || what == CLOSE))
		histogram_add(hit->pool, what == CLOSE ? &tcp->lifetimes : &tcp->handshakes, age);
	answer_weighted_row(
		tcp->run.answer, weight, TIME_CELL("time", "TIME", hit->time),
		TEXT_CELL("event", "EVENT", event_names[what].one), PROCESS_CELLS(owner),
		TEXT_CELL("local", "LOCAL", show_address(hit, LOCAL, LOCAL_V6, local)),
		INTEGER_CELL("local_port", "PORT", hit_integer(hit, LOCAL_PORT)),
		TEXT_CELL("remote", "REMOTE", show_address(hit, REMOTE, REMOTE_V6, remote)),
		INTEGER_CELL("remote_port", "PORT", hit_integer(hit, REMOTE_PORT)),
		DURATION_CELL("duration_ns", "AFTER", age),
		COUNT_CELL("retransmits", "RETRANSMITS", connection->retransmits));
}

/* After a hole, the same kernel address may belong to another socket. */
static struct connection *connection_of(struct tcp *tcp, const struct hit *hit)
{
	u64 key[] = { hit->host->index, hit_integer(hit, SOCKET) };
	struct connection *connection =
		pool_map_get(hit->pool, &tcp->connections, key, struct connection);

	if (connection->seen && !no_hole_on_host(tcp->run.holes, hit->host, connection->seen)) {
		tcp->run.left_out += connection->began && hit->in_scope;
		*connection = (struct connection){ .retransmits = NO_NUMBER };
	}
	connection->seen = hit->time;
	return connection;
}

static struct port *port_of(struct tcp *tcp, const struct hit *hit)
{
	u64 key[] = { hit->host->index, hit_integer(hit, LOCAL_PORT) };
	struct port *port = pool_map_get(hit->pool, &tcp->ports, key, struct port);

	if (!no_hole_on_host(tcp->run.holes, hit->host, port->since))
		port->owner = NULL;
	return port;
}

static void add_listener(struct port *port, const struct hit *hit)
{
	if (!port->sockets++)
		*port = (struct port){ hit->thread, 1, hit->time };
	else if (port->owner && port->owner->process != hit->thread->process)
		port->owner = NULL;
}

static void remove_listener(struct port *port)
{
	port->sockets -= !!port->sockets;
	if (!port->sockets)
		port->owner = NULL;
}

static void on_change(void *state, const struct hit *hit)
{
	struct tcp *tcp = state;
	u64 old = hit_integer(hit, OLD), new = hit_integer(hit, NEW);
	struct connection *connection;

	if (hit->fields[PROTOCOL] && hit_integer(hit, PROTOCOL) != IPPROTO_TCP)
		return;
	connection = connection_of(tcp, hit);
	if (new == TCP_LISTEN && old != TCP_LISTEN)
		add_listener(port_of(tcp, hit), hit);
	else if (new == TCP_SYN_SENT)
		*connection = (struct connection){ hit->thread, hit->time, .seen = hit->time };
	else if (new == TCP_FIN_WAIT1 || new == TCP_LAST_ACK)
		connection->owner = hit->thread;
	if (new == TCP_ESTABLISHED && old == TCP_SYN_RECV)
		*connection = (struct connection){ port_of(tcp, hit)->owner, hit->time,
						   .seen = hit->time };
	if (new == TCP_ESTABLISHED)
		emit_row(tcp, hit, connection, old == TCP_SYN_RECV ? ACCEPT : CONNECT);
	if (new != TCP_CLOSE)
		return;
	if (old == TCP_LISTEN)
		remove_listener(port_of(tcp, hit));
	else if (old != TCP_CLOSE)
		emit_row(tcp, hit, connection, old == TCP_SYN_SENT ? FAILED_CONNECT : CLOSE);
	map_remove(&tcp->connections, connection);
}

static void on_retransmit(void *state, const struct hit *hit)
{
	struct tcp *tcp = state;
	struct connection *connection = connection_of(tcp, hit);

	connection->retransmits += connection->retransmits != NO_NUMBER;
	emit_row(tcp, hit, connection, RETRANSMIT);
}

static void conclude(void *state, struct answer *answer)
{
	struct tcp *tcp = state;

	answer_histogram(answer, "handshake", "Time to connect", CELL_DURATION, &tcp->handshakes);
	answer_histogram(answer, "lifetime", "Lifetime", CELL_DURATION, &tcp->lifetimes);
	for (int i = 0; i < TCP_EVENTS; i++)
		answer_count(answer, event_names[i].many, tcp->counts[i]);
	answer_finding(answer,
		       "Connects: %llu, and %llu that failed. Accepts: %llu. Retransmits: %llu.",
		       tcp->counts[CONNECT], tcp->counts[FAILED_CONNECT], tcp->counts[ACCEPT],
		       tcp->counts[RETRANSMIT]);
}

TABLE_ROW(report, tcp) = {
	.name = "tcp",
	.summary = "TCP connects, accepts, retransmits and lifetimes.",
	.record = WORDS("-k", "inet_sock_set_state", "-k", "tcp_retransmit_skb", PROCESS_RECORD),
	.needs = { "inet_sock_set_state" },
	.size = sizeof(struct tcp),
	.paired = { "inet_sock_set_state tcp_retransmit_skb", NEED_ALL_THREADS },
	.log = { "connections", "Connections", TABLE_WEIGHTED },
	.handlers = HANDLERS(HANDLE_ALL("inet_sock_set_state", on_change, SOCKET_FIELDS, "oldstate",
					"newstate"),
			     HANDLE_ALL("tcp_retransmit_skb", on_retransmit, SOCKET_FIELDS)),
	.conclude = conclude,
};
