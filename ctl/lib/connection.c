// SPDX-License-Identifier: MIT
/* Requests and answers, as lines of JSON. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <wisp/ctl.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/wire/control.h"
#include "ctl/lib/dial.h"
#include "ctl/lib/waiting.h"

#define DEFAULT_TIMEOUT_MS 120000
#define TICK_MS 1000
#define READ_SIZE (64 * KIB)

struct wisp_ctl {
	int fd;
	int timeout_ms;
	unsigned int flags;
	bool answered;
	struct text input;
	json_t *answer;
	json_t *notifications; /* that came while an answer was awaited */
	char *returned;
	void (*tick)(struct wisp_ctl *ctl, int seconds);
};

int wisp_ctl_open(unsigned int flags, struct wisp_ctl **ctl)
{
	int fd = dial(flags & WISP_CTL_START_DAEMON);

	if (fd < 0)
		return fd;
	*ctl = copy_of(
		&(struct wisp_ctl){ fd, DEFAULT_TIMEOUT_MS, flags, .notifications = json_array() },
		sizeof(**ctl));
	return 0;
}

void wisp_ctl_close(struct wisp_ctl *ctl)
{
	if (!ctl)
		return;
	close(ctl->fd);
	text_free(&ctl->input);
	json_decref(ctl->answer);
	json_decref(ctl->notifications);
	free(ctl->returned);
	free(ctl);
}

void wisp_ctl_set_timeout(struct wisp_ctl *ctl, int milliseconds)
{
	ctl->timeout_ms = milliseconds;
}

int wisp_ctl_fd(const struct wisp_ctl *ctl)
{
	return ctl->fd;
}

const char *wisp_ctl_error(void)
{
	return failure();
}

const char *wisp_ctl_warning(const struct wisp_ctl *ctl, unsigned int index)
{
	return json_string_value(json_array_get(json_object_get(ctl->answer, "warnings"), index));
}

void ctl_on_waiting(struct wisp_ctl *ctl, void (*tick)(struct wisp_ctl *ctl, int seconds))
{
	ctl->tick = tick;
}

/* A negative timeout is none. */
static int await(struct wisp_ctl *ctl, short event, int timeout_ms, bool for_request)
{
	for (int seconds = 1, left = timeout_ms;;) {
		bool ticks = for_request && ctl->tick && (left < 0 || left > TICK_MS);
		int ready = poll(&(struct pollfd){ ctl->fd, event }, 1, ticks ? TICK_MS : left);

		if (ready > 0)
			return 0;
		if (ready < 0 && errno == EINTR)
			continue;
		if (ready < 0 || !ticks)
			return fail(-ETIMEDOUT, "the daemon has not answered in %s; is it stopped?",
				    show_duration(timeout_ms * MILLISECOND).text);
		ctl->tick(ctl, seconds++);
		left -= left > 0 ? TICK_MS : 0;
	}
}

/* Takes in one line: a notification, or the answer. */
static int receive(struct wisp_ctl *ctl, int timeout_ms, bool for_request)
{
	struct text *input = &ctl->input;
	json_auto_t *message = NULL;

	while (!control_take_line(input, &message)) {
		int error = await(ctl, POLLIN, timeout_ms, for_request);
		ssize_t got = error ? 0 : read(ctl->fd, text_reserve(input, READ_SIZE), READ_SIZE);

		if (got <= 0)
			return error ?:
				       fail(-ECONNRESET, "the daemon has gone; 'wisp recover' gets "
							 "back what was in its rings");
		input->length += got;
	}
	if (!message)
		return fail(-EPROTO, "the daemon's answer is not JSON");
	if (json_object_get(message, "notification"))
		return json_array_append(ctl->notifications,
					 json_object_get(message, "notification"));
	json_decref(ctl->answer);
	ctl->answer = json_incref(message);
	return 0;
}

static int transmit(struct wisp_ctl *ctl, const char *request, const char *arguments)
{
	json_auto_t *message = json_loads(arguments ?: "{}", 0, NULL);
	autofree char *json = NULL, *line = NULL;
	size_t size;

	if (json_object_set_new(message, "request", json_string(request)))
		return fail(-EINVAL, "the arguments of '%s' are not a JSON object", request);
	json_object_set_new(message, "version", json_integer(CONTROL_VERSION));
	json = json_dumps(message, JSON_COMPACT);
	line = string_printf("%s\n", json);
	size = strlen(line);
	if (size > CONTROL_LINE_MAX)
		return fail(-E2BIG, "the request is over the limit of %s",
			    show_size(CONTROL_LINE_MAX).text);
	for (size_t at = 0; at < size;) {
		int error = await(ctl, POLLOUT, ctl->timeout_ms, true);
		ssize_t sent =
			error ? -1 :
				send(ctl->fd, line + at, size - at, MSG_NOSIGNAL | MSG_DONTWAIT);

		/* A daemon that hangs up may have said why, so go on to read. */
		if (sent < 0)
			return error;
		at += sent;
	}
	return 0;
}

static void hand_over(struct wisp_ctl *ctl, const json_t *value, const char **text)
{
	free(ctl->returned);
	*text = ctl->returned = json_dumps(value, 0);
}

static int exchange(struct wisp_ctl *ctl, const char *request, const char *arguments)
{
	int error = transmit(ctl, request, arguments);

	json_decref(steal(ctl->answer));
	while (!error && !ctl->answer)
		error = receive(ctl, ctl->timeout_ms, true);
	return error;
}

/* An idle daemon may leave after we have connected, and before it answers. */
static int redial(struct wisp_ctl *ctl)
{
	int fd = dial(ctl->flags & WISP_CTL_START_DAEMON);

	if (fd < 0)
		return fd;
	close(ctl->fd);
	ctl->fd = fd;
	return 0;
}

int wisp_ctl_request(struct wisp_ctl *ctl, const char *request, const char *arguments,
		     const char **result)
{
	int error = exchange(ctl, request, arguments);

	if (error == -ECONNRESET && !ctl->answered && ctl->flags & WISP_CTL_START_DAEMON)
		error = redial(ctl) ?: exchange(ctl, request, arguments);
	ctl->answered |= !error;
	/* A late answer would be taken for the next request's. */
	if (error == -ETIMEDOUT)
		shutdown(ctl->fd, SHUT_RDWR);
	if (error)
		return error;
	if (json_object_get(ctl->answer, "error"))
		return fail(-(json_get_integer(ctl->answer, "errno") ?: EIO), "%s",
			    json_get_string(ctl->answer, "error"));
	if (result)
		hand_over(ctl, json_object_get(ctl->answer, "result"), result);
	return 0;
}

int wisp_ctl_next_notification(struct wisp_ctl *ctl, int milliseconds, const char **notification)
{
	while (!json_array_size(ctl->notifications)) {
		int error = receive(ctl, milliseconds, false);

		if (error)
			return error;
	}
	hand_over(ctl, json_array_get(ctl->notifications, 0), notification);
	return json_array_remove(ctl->notifications, 0);
}
