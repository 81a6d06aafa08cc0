// SPDX-License-Identifier: MIT
#include "consumerd/session/rotation.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "common/ctf/folder.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/trigger.h"
#include "consumerd/source/source.h"

struct kept_chunk {
	char *folder;
	u64 bytes;
	u64 finished_ns;
};

struct rotation {
	u64 settings[ROTATION_SETTINGS];
	struct watch *timer;
	struct watch *expiry;

	u64 number;	  /* of the current chunk */
	u64 began;	  /* on CLOCK_REALTIME */
	u64 bytes_before; /* the session's total when it began */
	u64 cause;	  /* the latest for which a trigger rotated it */
	VECTOR(struct kept_chunk) kept;
};

static void on_timer(void *opaque)
{
	struct session *session = opaque;

	if (session->active && rotate(session, NULL))
		session_note(session, "a rotation failed: %s", failure());
}

static struct rotation *rotation_of(struct session *session)
{
	/* Drainers look at it, in rotation_watches_size(). */
	if (!session->rotation)
		smp_store_release(&session->rotation, zalloc(sizeof(struct rotation)));
	return session->rotation;
}

static void remove_oldest(struct session *session)
{
	struct rotation *rotation = session->rotation;
	struct kept_chunk *oldest = rotation->kept.items;

	if (session->output->sink->remove(session->output, oldest->folder))
		session_note(session, "an old chunk is still there: %s", failure());
	free(oldest->folder);
	vector_remove(&rotation->kept, oldest);
}

/* The newest chunk is never removed for its size alone. */
static void apply_retention(void *opaque)
{
	struct session *session = opaque;
	struct rotation *rotation = session->rotation;
	u64 keep_size = rotation->settings[ROTATE_KEEP_SIZE],
	    keep_age = rotation->settings[ROTATE_KEEP_AGE];
	u64 now = now_ns(CLOCK_MONOTONIC), bytes = 0;

	vector_for_each(chunk, &rotation->kept)
		bytes += chunk->bytes;
	while (rotation->kept.count) {
		const struct kept_chunk *oldest = rotation->kept.items;
		u64 age = now - oldest->finished_ns;

		if (!(keep_age && age >= keep_age) &&
		    !(keep_size && bytes > keep_size && rotation->kept.count > 1)) {
			if (keep_age)
				loop_set_timer(rotation->expiry, keep_age - age, 0);
			return;
		}
		bytes -= oldest->bytes;
		remove_oldest(session);
	}
}

static int check_rotatable(const struct session *session)
{
	if (!session->output)
		return fail(-EINVAL, "session '%s' writes no trace, so it cannot rotate%s",
			    session->name,
			    session->mode == MODE_SNAPSHOT ? "; use 'wisp snapshot record'" : "");
	return 0;
}

int rotation_configure(struct session *session, const struct rotation_schedule *changes)
{
	struct rotation *rotation = rotation_of(session);
	u64 period = changes->settings[ROTATE_TIMER].value;
	int error = check_rotatable(session);

	if (error)
		return error;
	for (int i = 0; i < ROTATION_SETTINGS; i++)
		if (changes->settings[i].given)
			WRITE_ONCE(rotation->settings[i], changes->settings[i].value);
	rotation->timer = rotation->timer ?: loop_timer(on_timer, session);
	rotation->expiry = rotation->expiry ?: loop_timer(apply_retention, session);
	if (changes->settings[ROTATE_TIMER].given)
		loop_set_timer(rotation->timer, period, period);
	apply_retention(session);
	return 0;
}

static void each_buffer(struct session *session, void (*operation)(struct buffer *))
{
	struct buffer *buffer;

	session_for_each_buffer(buffer, session)
		operation(buffer);
}

static void open_chunk(struct session *session)
{
	struct buffer *buffer;

	rotation_of(session)->began = now_ns(CLOCK_REALTIME);
	session->rotation->bytes_before = session_totals(session).bytes;
	coverage_forget_past(session);
	session->trace = trace_new(session->output, "");
	session_for_each_buffer(buffer, session)
		buffer->writer = writer_open(session->trace, buffer, buffer->channel->tallies);
}

void rotation_begin_chunk(struct session *session)
{
	each_buffer(session, buffer_lock);
	open_chunk(session);
	each_buffer(session, buffer_unlock);
}

static char *chunk_folder(const struct rotation *rotation)
{
	static const char format[] = "%Y%m%dT%H%M%S%z";

	return string_printf(
		CTF_CHUNKS_FOLDER "/%s-%s-%llu", show_local_time(format, rotation->began).text,
		show_local_time(format, now_ns(CLOCK_REALTIME)).text, rotation->number);
}

/* Draining pauses for the few system calls that this takes; the rings bridge that. */
static int finish_chunk(struct session *session, const char *name, bool go_on)
{
	struct rotation *rotation = session->rotation;
	autofree char *folder = string_copy(name) ?: chunk_folder(rotation);
	u64 began = now_ns(CLOCK_MONOTONIC);
	struct buffer *buffer;
	int error;

	each_buffer(session, buffer_lock);
	session_for_each_buffer(buffer, session) {
		drain_all(buffer);
		writer_close(steal(buffer->writer));
	}
	error = trace_move(session->trace, folder);
	if (error) {
		/* The chunk goes on, in new streams. */
		session_for_each_buffer(buffer, session)
			buffer->writer =
				writer_open(session->trace, buffer, buffer->channel->tallies);
	} else {
		*vector_add(&rotation->kept) =
			(struct kept_chunk){ string_copy(folder),
					     session_totals(session).bytes - rotation->bytes_before,
					     now_ns(CLOCK_MONOTONIC) };
		rotation->number++;
		trace_free(steal(session->trace));
		if (go_on)
			open_chunk(session);
	}
	each_buffer(session, buffer_unlock);
	if (go_on)
		session->longest_pause_ns =
			max(session->longest_pause_ns, now_ns(CLOCK_MONOTONIC) - began);
	if (!error)
		trace_seal(session->output, folder);
	return error;
}

int rotate(struct session *session, char **chunk)
{
	autofree char *location = NULL;
	int error = check_rotatable(session);

	if (error)
		return error;
	if (!session->trace)
		return fail(-EINVAL,
			    "session '%s' has recorded nothing since it %s; start it first",
			    session->name, session->was_started ? "last rotated" : "was made");
	if (session->active && session->output->sink->check_room)
		error = session->output->sink->check_room(session->output);
	if (error)
		return error;
	triggers_rotation(session, NULL);
	session_flush(session);
	error = finish_chunk(session, NULL, session->active);
	if (error)
		return error;
	location = string_printf(
		"%s/%s", session->output->url,
		session->rotation->kept.items[session->rotation->kept.count - 1].folder);
	if (chunk)
		*chunk = string_copy(location);
	session_restate(session);
	apply_retention(session);
	triggers_rotation(session, location);
	return 0;
}

int rotate_once_for(struct session *session, u64 cause)
{
	struct rotation *rotation = rotation_of(session);

	if (rotation->cause >= cause)
		return 0;
	rotation->cause = cause;
	return rotate(session, NULL);
}

int rotation_clear(struct session *session)
{
	struct buffer *buffer;
	int error = 0;

	vector_for_each(channel, &session->channels)
		channel_flush(*channel);
	if (session->trace) {
		error = finish_chunk(session, SINK_CLEARED, session->active);
		if (error)
			return error;
		/* As in LTTng, finished chunks stay. */
		session->rotation->number--;
		session->rotation->kept.count--;
		autofree char *folder =
			session->rotation->kept.items[session->rotation->kept.count].folder;

		error = session->output->sink->remove(session->output, folder);
	} else {
		session_for_each_buffer(buffer, session) {
			buffer_lock(buffer);
			drain_discard(buffer);
			buffer_unlock(buffer);
		}
	}
	session_restate(session);
	return error;
}

bool rotation_watches_size(const struct session *session)
{
	const struct rotation *rotation = smp_load_acquire(&session->rotation);

	return rotation && READ_ONCE(rotation->settings[ROTATE_SIZE]);
}

void rotation_check_size(struct session *session)
{
	const struct rotation *rotation = session->rotation;

	if (rotation_watches_size(session) &&
	    session_totals(session).bytes - rotation->bytes_before >=
		    rotation->settings[ROTATE_SIZE])
		on_timer(session);
}

void rotation_end(struct session *session)
{
	if (session->trace && session->rotation->number && rotate(session, NULL))
		session_note(session, "the last chunk stays at the top of the output: %s",
			     failure());
}

void rotation_describe(const struct session *session, struct session_spec *status)
{
	const struct rotation *rotation = session->rotation;

	if (!rotation)
		return;
	for (int i = 0; i < ROTATION_SETTINGS; i++) {
		status->rotation.settings[i].value = rotation->settings[i];
		status->rotation.settings[i].given = rotation->settings[i];
	}
	vector_for_each(chunk, &rotation->kept)
		strings_add(&status->chunks, chunk->folder);
}

void rotation_free(struct session *session)
{
	struct rotation *rotation = session->rotation;

	if (!rotation)
		return;
	loop_remove(rotation->timer);
	loop_remove(rotation->expiry);
	vector_for_each(chunk, &rotation->kept)
		free(chunk->folder);
	free(rotation->kept.items);
	free(rotation);
}
