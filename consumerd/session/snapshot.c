// SPDX-License-Identifier: MIT
#include "consumerd/session/snapshot.h"

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/base/path.h"
#include "common/base/units.h"
#include "consumerd/control/parallel.h"
#include "consumerd/drain/tail.h"
#include "consumerd/session/privilege.h"

#define OUTPUTS_MAX 16

#define PATHS_KEPT 100

struct snapshot_output {
	int id;
	char *name;
	u64 max_size; /* or 0 */
	struct output *output;
};

struct snapshots {
	VECTOR(struct snapshot_output) outputs;
	int last_id;
	u64 taken;
	string_list paths; /* of the latest */
};

static struct snapshots *snapshots_of(struct session *session)
{
	if (session->mode != MODE_SNAPSHOT) {
		failure_set(0, "session '%s' is not a flight recorder; create it with --snapshot",
			    session->name);
		return NULL;
	}
	return session->snapshots = session->snapshots ?: zalloc(sizeof(struct snapshots));
}

static struct snapshot_output *find(struct snapshots *snapshots, const char *which)
{
	vector_for_each(output, &snapshots->outputs) {
		autofree char *id = string_printf("%d", output->id);

		if (string_is(which, id) || string_is(which, output->name))
			return output;
	}
	return NULL;
}

int snapshot_add_output(struct session *session, const struct output_spec *spec,
			const struct peer *owner)
{
	struct snapshots *snapshots = snapshots_of(session);
	autofree char *name = NULL;
	struct output *output;
	int error;

	if (!snapshots)
		return -EINVAL;
	name = string_copy(spec->name) ?: string_printf("snapshot-%d", snapshots->last_id + 1);
	if (snapshots->outputs.count == OUTPUTS_MAX)
		return fail(-E2BIG, "a session may have at most %d snapshot outputs", OUTPUTS_MAX);
	if (find(snapshots, name))
		return fail(-EEXIST, "snapshot output '%s' exists; choose another name", name);
	error = path_check_name("snapshot name", name) ?:
			output_open(session, spec, owner, true, &output);
	if (error)
		return error;
	*vector_add(&snapshots->outputs) =
		(struct snapshot_output){ ++snapshots->last_id, steal(name), spec->max_size,
					  output };
	return snapshots->last_id;
}

static void remove_output(struct snapshots *snapshots, struct snapshot_output *output)
{
	output_close(output->output, NULL);
	free(output->name);
	*output = snapshots->outputs.items[--snapshots->outputs.count];
}

int snapshot_remove_output(struct session *session, const char *which)
{
	struct snapshots *snapshots = snapshots_of(session);

	if (!snapshots)
		return -EINVAL;
	if (!find(snapshots, which))
		return fail(-ENOENT,
			    "there is no snapshot output '%s'; 'wisp snapshot list-output' "
			    "shows them",
			    which);
	remove_output(snapshots, find(snapshots, which));
	return 0;
}

/* Rings that hold less than an equal share leave the rest of theirs to the others. */
static int share_out(struct session *session, u64 max_size, struct allowance *allowance)
{
	/* The packets that open a stream, and one to count losses. */
	const u64 overhead = (CTF_OPENING_PACKETS + 1) * sizeof(struct ctf_packet_header);
	autofree VECTOR(u64) sizes = {};
	struct buffer *buffer;
	u64 reserved = 0, left;

	*allowance = (struct allowance){ -1ULL, -1ULL };
	if (!max_size)
		return 0;
	session_for_each_buffer(buffer, session) {
		const struct wisp_geometry *shape = &buffer->spec.geometry;

		reserved += overhead;
		for (u32 ring = 0; ring < wisp_ring_total(shape); ring++) {
			struct wisp_seal state;

			if (buffer_ring_in_use(buffer, ring) &&
			    ring_state(&buffer->readers[ring], &state) && state.count)
				*vector_add(&sizes) =
					state.mark.head + overhead +
					(state.mark.head >> shape->subbuf_shift) * overhead;
		}
	}
	if (max_size < reserved + 2 * sizes.count * overhead)
		return fail(-EINVAL,
			    "a snapshot of at most %llu bytes has no room for events; allow at "
			    "least %llu",
			    max_size, reserved + 2 * sizes.count * overhead);
	left = allowance->in_all = allowance->for_a_ring = max_size - reserved;
	vector_sort(&sizes, compare_u64);
	for (size_t i = 0; i < sizes.count; left -= sizes.items[i++]) {
		allowance->for_a_ring = left / (sizes.count - i);
		if (sizes.items[i] >= allowance->for_a_ring)
			break;
	}
	return 0;
}

static char *fresh_folder(struct snapshots *snapshots, struct output *output, const char *name)
{
	autofree char *date = path_date();

	for (;;) {
		char *folder = string_printf("%s-%s-%llu", name, date, snapshots->taken++);

		if (!output->sink->exists || !output->sink->exists(output, folder))
			return folder;
		free(folder);
	}
}

struct buffer_job {
	struct buffer *buffer;
	struct sink_trace *trace;
	struct tally *tallies;
	struct allowance *allowance;
};

/* Even opening and closing the streams of many rings takes too long for other sessions to wait. */
static void store_buffer(void *opaque)
{
	const struct buffer_job *job = opaque;
	struct writer *writer = writer_open(job->trace, job->buffer, job->tallies);

	tail_store(job->buffer, writer, job->allowance);
	writer_close(writer);
}

static int record_to(struct session *session, const struct snapshot_output *to,
		     const struct output_spec *spec, stored_trace_list *taken)
{
	const char *name = spec->name ?: to->name;
	autofree char *folder = NULL, *prefix = NULL;
	autofree struct tally *tallies = tallies_new();
	struct stored_trace *stored;
	struct totals totals;
	struct buffer *buffer;
	struct sink_trace *trace;
	struct allowance allowance;
	u64 max_size = spec->max_size ?: to->max_size;
	int error = privilege_to_read(session, &to->output->owner);

	error = error ?: path_check_name("snapshot name", name);
	error = error ?: share_out(session, max_size, &allowance);
	if (error)
		return error;
	folder = fresh_folder(session->snapshots, to->output, name);
	prefix = string_printf("%s/", folder);
	trace = trace_new(to->output, prefix);
	session_for_each_buffer(buffer, session) {
		buffer_lock(buffer);
		parallel_aside(store_buffer,
			       &(struct buffer_job){ buffer, trace, tallies, &allowance }, session);
		buffer_unlock(buffer);
	}
	totals = tallies_sum(tallies);
	error = trace_finish(trace, folder);
	if (!error && totals.unwritten)
		error = fail(-ENOSPC,
			     "%s events did not fit in '%s/%s'; make room or name another folder",
			     show_count(totals.lost).text, to->output->url, folder);
	trace_free(trace);
	stored = *vector_add(taken) = zalloc(sizeof(*stored));
	stored->path = string_printf("%s/%s", to->output->url, folder);
	if (session->snapshots->paths.count == PATHS_KEPT) {
		free(session->snapshots->paths.items[0]);
		vector_remove(&session->snapshots->paths, session->snapshots->paths.items);
	}
	strings_add(&session->snapshots->paths, stored->path);
	stored->counts = (struct event_counts){ totals.events, totals.lost, .bytes = totals.bytes };
	return error;
}

int snapshot_record(struct session *session, const struct output_spec *spec,
		    const struct peer *peer, stored_trace_list *taken)
{
	struct snapshots *snapshots = snapshots_of(session);
	struct snapshot_output once = { .name = "snapshot" };
	struct buffer *buffer;
	int error = 0;

	if (!snapshots)
		return -EINVAL;
	if (!session->was_started)
		return fail(-EINVAL, "session '%s' has recorded nothing; start it first",
			    session->name);
	if (!spec->url && !snapshots->outputs.count)
		return fail(-EINVAL, "session '%s' has no snapshot output; name a folder",
			    session->name);
	session_restate(session);
	session_flush(session);
	if (spec->url) {
		error = output_open(session, spec, peer, true, &once.output) ?:
				record_to(session, &once, spec, taken);
		output_close(once.output, NULL);
	} else {
		vector_for_each(output, &snapshots->outputs)
			error = error ?: record_to(session, output, spec, taken);
	}
	session_for_each_buffer(buffer, session) {
		buffer_lock(buffer);
		tail_end_snapshots(buffer, !error);
		buffer_unlock(buffer);
	}
	return error;
}

static void describe_contents(struct channel *channel, struct channel_spec *spec)
{
	struct session *session = channel->session;
	struct tail_extent extent = {};
	struct buffer *buffer;

	cds_list_for_each_entry(buffer, &channel->buffers, link) {
		buffer_lock(buffer);
		tail_measure(buffer, &extent);
		buffer_unlock(buffer);
	}
	spec->status.held_events = extent.events;
	if (extent.whole_since)
		spec->status.held_ns =
			(unsigned __int128)(session_now(session) - extent.whole_since) * SECOND /
			session->clock.frequency;
}

void snapshots_describe(const struct session *session, struct session_spec *status)
{
	for (size_t i = 0; session->mode == MODE_SNAPSHOT && i < session->channels.count; i++)
		describe_contents(session->channels.items[i], status->channels.items[i]);
	if (!session->snapshots)
		return;
	vector_for_each(path, &session->snapshots->paths)
		strings_add(&status->snapshots_taken, *path);
	vector_for_each(output, &session->snapshots->outputs) {
		struct output_spec *spec = output_describe(output->output);

		spec->id = output->id;
		spec->name = string_copy(output->name);
		spec->max_size = output->max_size;
		*vector_add(&status->snapshot_outputs) = spec;
	}
}

void snapshots_free(struct session *session)
{
	struct snapshots *snapshots = session->snapshots;

	if (!snapshots)
		return;
	while (snapshots->outputs.count)
		remove_output(snapshots, snapshots->outputs.items);
	strings_free(&snapshots->paths);
	free(snapshots->outputs.items);
	free(snapshots);
}
