// SPDX-License-Identifier: MIT
/* `wisp list URL`. */
#include "common/base/order.h"
#include "ctl/lister.h"
#include "ctl/outcome.h"
#include "ctl/stream/dial.h"

struct listed_trace {
	char *path;
	json_t *session;
};

static bool takes(const struct listing *listing)
{
	return is_collector_url(listing->argument);
}

static int compare_rows(const void *a, const void *b)
{
	return strverscmp(((const struct listed_trace *)a)->path,
			  ((const struct listed_trace *)b)->path);
}

static char *path_of(const json_t *session)
{
	return string_printf("%s/%s", json_get_string(session, "host") ?: "",
			     json_get_string(session, "session") ?: "");
}

static int receive_sorted(struct link *link, json_t *sessions)
{
	autofree VECTOR(struct listed_trace) rows = {};
	struct link_frame frame;
	json_t *session;
	int error;

	while (!(error = link_receive(link, WIRE_CONTROL_MAX, &frame) ?:
				 frame_json(&frame, &session)) &&
	       frame.type == FRAME_SESSION)
		*vector_add(&rows) = (struct listed_trace){ path_of(session), session };
	if (!error)
		json_decref(session);
	vector_sort(&rows, compare_rows);
	vector_for_each(row, &rows) {
		json_array_append_new(sessions, row->session);
		free(row->path);
	}
	return error;
}

static void show_session(const struct address *address, const json_t *session)
{
	const json_t *clock = json_object_get(session, "clock");
	s64 offset = json_get_integer(clock, "offset_ns"),
	    chunks = json_get_integer(session, "chunks");
	autofree char *path = path_of(session);
	autotext struct text rest = {};

	if (chunks)
		text_printf(&rest, ", %lld chunk%s", chunks, chunks == 1 ? "" : "s");
	if (json_is_object(clock))
		text_printf(&rest, ", clock %s %s (+/- %s)",
			    show_duration(offset < 0 ? -(u64)offset : (u64)offset).text,
			    offset < 0 ? "ahead" : "behind",
			    show_duration(json_get_integer(clock, "error_ns")).text);
	say(WIRE_SCHEME "%s/%s [%s] %s%s", address->shown, path,
	    json_get_string(session, "state") ?: "",
	    show_size(json_get_integer(session, "bytes")).text, text_string(&rest));
}

static int list(const struct listing *listing)
{
	json_auto_t *result = json_pack("{s[]}", "sessions");
	json_t *sessions = json_object_get(result, "sessions"), *session;
	const char *url = listing->argument;
	autolink struct link link = LINK_CLOSED;
	struct address address;
	size_t i;
	int error = dial_collector(&link, url, json_pack("{ss}", "role", "list"), NULL);

	error = error ?: blame_collector(url, receive_sorted(&link, sessions));
	error = error ?: address_parse(url, &address);
	if (error)
		return error;
	outcome_print(result);
	json_array_foreach(sessions, i, session)
		show_session(&address, session);
	if (!i)
		say("There is no session at %s.", url);
	return 0;
}

TABLE_ROW(lister, collector) = { takes, list };
