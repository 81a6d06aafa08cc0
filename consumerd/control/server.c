// SPDX-License-Identifier: MIT
#include "consumerd/control/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/units.h"
#include "common/wire/control.h"
#include "consumerd/session/trigger.h"
#include "consumerd/sink/network/sender.h"
#include "consumerd/source/source.h"

#define CLIENTS_MAX 1024
#define DESCRIPTORS_SPARE 8
#define READ_SIZE (64 * KIB)
#define SHORTAGE_REMEDY "destroy a session, or start it under a higher 'ulimit -n'"

struct control_client {
	struct cds_list_head link;
	int fd;
	struct watch *watch;
	struct peer peer;
	struct text input;
	struct text output;
	bool subscribed;
};

static CDS_LIST_HEAD(clients);
static int client_count;
static int listener, spare_fd = -1;
static struct watch *listening, *idle_timer;
static u64 idle_ns;
static json_t *warnings; /* of the request being served */

void warn_user(const char *format, ...)
{
	autotext struct text line = {};

	text_add_arguments(&line, format);
	if (warnings)
		json_array_append_new(warnings, json_text(text_string(&line)));
}

void client_adopt(struct control_client *client, struct session *session)
{
	session->adopter = client;
}

void client_subscribe(struct control_client *client)
{
	client->subscribed = true;
}

/* A request that only reads does not restart the idle timer, but a connected client delays the
 * exit. */
static void leave_if_idle(void *unused)
{
	if (client_count || senders_are_connected())
		loop_set_timer(idle_timer, min(idle_ns, SECOND), 0);
	else
		loop_quit();
}

static void update_idle_timer(void)
{
	static bool was_idle;
	bool idle = cds_list_empty(&sessions) && !triggers_exist();

	if (idle_ns && idle != was_idle)
		loop_set_timer(idle_timer, idle ? idle_ns : 0, 0);
	was_idle = idle;
}

static struct session *adopted_by(const struct control_client *client)
{
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		if (session->adopter == client)
			return session;
	return NULL;
}

static void drop(struct control_client *client)
{
	struct session *session;

	while ((session = adopted_by(client)))
		session_destroy(session, NULL);
	cds_list_del(&client->link);
	client_count--;
	loop_remove(client->watch);
	text_free(&client->input);
	text_free(&client->output);
	free(client);
	update_idle_timer();
}

/* While an answer is stuck, the client's next request waits. */
static void send_output(struct control_client *client)
{
	ssize_t sent = client->output.length ? send(client->fd, client->output.bytes,
						    client->output.length, MSG_NOSIGNAL) :
					       0;

	if (sent < 0 && errno != EAGAIN)
		sent = client->output.length;
	if (sent > 0) {
		client->output.length -= sent;
		memmove(client->output.bytes, client->output.bytes + sent,
			client->output.length + 1);
	}
	loop_wait_for(client->watch, client->output.length ? EPOLLOUT : EPOLLIN);
}

static void send_line(struct control_client *client, const json_t *message)
{
	autofree char *line = json_dumps(message, JSON_COMPACT);

	text_printf(&client->output, "%s\n", line ?: "{}");
	send_output(client);
}

void server_notify(json_t *notification, uid_t uid)
{
	json_auto_t *message = json_pack("{sO}", "notification", notification);
	struct control_client *client;

	cds_list_for_each_entry(client, &clients, link) {
		if (!client->subscribed || (client->peer.uid && client->peer.uid != uid))
			continue;
		/* One that does not read is cut off, so that it knows that it missed some. */
		if (client->output.length > CONTROL_LINE_MAX)
			shutdown(client->fd, SHUT_RDWR);
		else
			send_line(client, message);
	}
}

static int serve_as(const struct request_type *type, struct request *request)
{
	int error = message_parse_request(&request->message, type->name, request->arguments);

	if (!error && type->on_session) {
		request->session = session_find(request->message.session ?: "");
		error = request->session ? 0 : -ENOENT;
	}
	error = error ?: type->serve(request);
	message_release(&request->message);
	return error;
}

static int dispatch(struct request *request)
{
	const char *name = json_get_string(request->arguments, "request");
	s64 version = json_get_integer(request->arguments, "version");

	if (version != CONTROL_VERSION)
		return fail(-EPROTO,
			    "the daemon, wisp %s, speaks version %d of the protocol, not %lld; "
			    "after an upgrade, end process %d, and its sessions with it",
			    WISP_VERSION, CONTROL_VERSION, version, getpid());
	table_for_each(request_type, type)
		if (string_is(type->name, name))
			return serve_as(type, request);
	return fail(-ENOSYS, "the daemon, wisp %s, has no request '%s'", WISP_VERSION, name ?: "");
}

static json_t *refusal(int error)
{
	return json_pack("{so,si}", "error", json_text(failure()), "errno", -error);
}

/* The daemon opens files at any time and cannot report each failure, so it warns ahead. */
static bool is_short_of_descriptors(void)
{
	int taken[DESCRIPTORS_SPARE], count = 0;
	bool is_short;

	while (count < DESCRIPTORS_SPARE &&
	       (taken[count] = fcntl(listener, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	is_short = count < DESCRIPTORS_SPARE;
	while (count)
		close(taken[--count]);
	return is_short;
}

/* Takes @line. */
static void serve(struct control_client *client, json_t *line)
{
	json_auto_t *arguments = line, *result = json_object();
	json_auto_t *noted = json_array(), *answer = NULL;
	bool was_short = is_short_of_descriptors();
	int error;

	warnings = noted;
	error = dispatch(&(struct request){ arguments, result, &client->peer, client });
	if (was_short || is_short_of_descriptors())
		warn_user("the daemon is nearly out of descriptors, so events may go "
			  "missing; " SHORTAGE_REMEDY);
	warnings = NULL;
	update_idle_timer();
	answer = error < 0 ? refusal(error) :
			     json_pack("{sO,sO}", "result", result, "warnings", noted);
	send_line(client, answer);
}

static void on_client(void *opaque)
{
	struct control_client *client = opaque;
	struct text *input = &client->input;
	json_t *line;

	if (client->output.length) {
		send_output(client);
	} else {
		ssize_t got = read(client->fd, text_reserve(input, READ_SIZE), READ_SIZE);

		if (!got || (got < 0 && errno != EAGAIN) || input->length > CONTROL_LINE_MAX) {
			drop(client);
			return;
		}
		input->length += max(got, 0);
	}
	while (!client->output.length && control_take_line(input, &line))
		serve(client, line);
}

static void turn_away(int fd, int error)
{
	json_auto_t *answer = refusal(error);
	autofree char *line = json_dumps(answer, JSON_COMPACT);

	dprintf(fd, "%s\n", line);
}

/* A connection that is never accepted would keep its client waiting and the loop spinning. */
static void turn_away_for_lack_of_descriptors(void)
{
	int error = fail(-EMFILE, "the daemon cannot take a client: %s; " SHORTAGE_REMEDY,
			 strerror(errno));
	int fd;

	close(spare_fd);
	fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	turn_away(fd, error);
	cleanup_close(&fd);
	spare_fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);
}

static void on_connection(void *unused)
{
	autoclose int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct control_client *client;
	struct peer peer;
	int error;

	if (fd < 0 && (errno == EMFILE || errno == ENFILE))
		turn_away_for_lack_of_descriptors();
	if (fd < 0)
		return;
	error = peer_of_socket(fd, &peer) ?: peer_admit(&peer);
	if (!error && client_count == CLIENTS_MAX)
		error = fail(-EMFILE, "the daemon is at its limit of %d clients", CLIENTS_MAX);
	if (error) {
		turn_away(fd, error);
		return;
	}
	client = copy_of(&(struct control_client){ .fd = fd, .peer = peer }, sizeof(*client));
	client->watch = loop_watch(steal_fd(fd), on_client, client);
	cds_list_add(&client->link, &clients);
	client_count++;
}

int server_start(u64 leave_after_ns)
{
	struct sockaddr_un address = place_socket(geteuid());

	unlink(address.sun_path);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* The folder's mode and peer_admit() decide who gets in. */
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    chmod(address.sun_path, 0666) || listen(listener, SOMAXCONN))
		return fail_errno("cannot listen on '%s'", address.sun_path);
	spare_fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);
	listening = loop_watch(listener, on_connection, NULL);
	idle_ns = leave_after_ns;
	idle_timer = loop_timer(leave_if_idle, NULL);
	update_idle_timer();
	return 0;
}

/* Clients stay connected until the process ends, which is how `wisp daemon stop` waits. */
void server_stop(void)
{
	unlink(place_socket(geteuid()).sun_path);
	loop_remove(listening);
	cleanup_close(&spare_fd);
}
