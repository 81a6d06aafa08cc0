// SPDX-License-Identifier: MIT
#include "consumerd/session/recovery/recover.h"

#include "consumerd/control/request.h"
#include "consumerd/drain/drain.h"
#include "consumerd/session/recovery/repair.h"
#include "consumerd/source/program/ring_file.h"
#include "consumerd/source/source.h"

/* One session's. */
struct recovery {
	manifest_list manifests;
	struct repair repair;
	VECTOR(struct ring_file *) files;
	struct channel *channel;
	const struct manifest *current;
	int error;
};

/* Gathers the manifests of one abandoned session, the one named if there is a @name. */
static bool find_session(struct recovery *recovery, const char *name, const struct peer *peer)
{
	autofree manifest_list abandoned = {};

	manifests_abandoned(&abandoned);
	vector_for_each(manifest, &abandoned)
		if ((!name || string_is(name, manifest->session)) &&
		    (!peer->uid || peer->uid == manifest->owner.uid) &&
		    (!recovery->manifests.count ||
		     recovery->manifests.items->clock.created == manifest->clock.created))
			*vector_add(&recovery->manifests) = *manifest;
	return recovery->manifests.count;
}

static void adopt_files(const struct user_folder *user, void *opaque)
{
	struct recovery *recovery = opaque;
	struct ring_file *file;

	for (u32 kind = 0; !recovery->error && kind < WISP_RING_KINDS; kind++) {
		int error = ring_file_adopt(recovery->channel, &recovery->current->version, user,
					    kind, &file);

		/* Which part of each cell is in the trace died with the daemon. */
		if (!error && recovery->current->version.counts)
			ring_file_close(file, true);
		else if (!error)
			*vector_add(&recovery->files) = file;
		else if (error != -ENOENT)
			recovery->error =
				fail(error, "%s; the rings are kept for another try", failure());
	}
}

static u64 end_of(const struct recovery *recovery, u64 stream)
{
	u64 until = 0;

	vector_for_each(stored, &recovery->repair.stored)
		if (stored->stream == stream)
			until = max(until, stored->until);
	return until;
}

static void copy_out(const struct recovery *recovery, struct buffer *buffer,
		     struct sink_trace *trace, struct tally *tallies)
{
	struct writer *writer = writer_open(trace, buffer, tallies);

	WRITE_ONCE(buffer->spec.foreign, true);
	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		u64 stream = buffer_stream_id(buffer, ring);

		if (buffer_ring_in_use(buffer, ring))
			drain_abandoned(buffer, writer, ring, end_of(recovery, stream),
					end_of(recovery, stream | STREAM_OF_LOSSES));
	}
	drain_holes(buffer, writer, BUFFER_EVERY_CPU);
	writer_close(writer);
}

/* Into the folder asked for, or else into the old trace, or else under the client's default. */
static int store(struct recovery *recovery, struct session *session, struct request *request)
{
	const struct manifest *manifest = recovery->manifests.items;
	bool in_place = !request->message.url && recovery->repair.top >= 0;
	autofree char *folder = string_printf("recovered-%s-%llu", manifest->session,
					      manifest->version.serial % 1000000);
	autofree char *prefix = string_printf("%s/", folder);
	char *elsewhere = request->message.url ?: request->message.default_url;
	struct output_spec where = { .url = in_place ? (char *)manifest->output : elsewhere };
	autofree struct tally *tallies = tallies_new();
	struct stored_trace *stored;
	struct totals totals;
	struct output *output;
	struct sink_trace *trace;
	int error = output_open(session, &where, in_place ? &manifest->owner : request->peer, true,
				&output);

	if (error)
		return error;
	recovery->repair.has_programs_rest = in_place;
	trace = trace_new(output, prefix);
	vector_for_each(file, &recovery->files)
		copy_out(recovery, (*file)->buffer, trace, tallies);
	totals = tallies_sum(tallies);
	error = recovery->files.count ? trace_finish(trace, folder) : 0;
	if (!error && totals.unwritten) {
		output->sink->remove(output, folder);
		error = fail(-EIO,
			     "cannot write all of session '%s' to '%s'; the rings are kept, so try "
			     "another folder with -o",
			     manifest->session, output->url);
	}
	stored = *vector_add(&request->message.recovered) = zalloc(sizeof(*stored));
	stored->session = string_copy(manifest->session);
	stored->path =
		in_place ? string_copy(output->url) : string_printf("%s/%s", output->url, folder);
	stored->counts = (struct event_counts){ totals.events, totals.lost, .bytes = totals.bytes };
	trace_free(trace);
	output_close(output, NULL);
	return error;
}

/* Adopted rings need a channel to belong to, but no source. */
static struct channel *channel_for(struct session *session, const struct manifest *manifest)
{
	struct channel *channel = session_channel(session, DOMAIN_USER, manifest->channel);

	if (!channel) {
		channel = channel_new(session, &(struct channel_spec){ (char *)manifest->channel });
		channel->geometry = manifest->version.geometry;
		*vector_add(&session->channels) = channel;
	}
	return channel;
}

/* The rings are read as a flight recorder's are, under the dead session's name, clock and owner. */
static int recover_session(struct recovery *recovery, struct request *request)
{
	struct manifest *first = recovery->manifests.items;
	struct session abandoned, *session = &abandoned;
	int error = 0;

	session_init(session, &(struct session_settings){ first->session, .mode = MODE_SNAPSHOT },
		     &(struct peer){ .uid = first->owner.uid });
	session->clock = first->clock;
	manifest_load_coverage(session);
	repair_begin(&recovery->repair, first);
	vector_for_each(manifest, &recovery->manifests) {
		recovery->repair.flush_ns = max(recovery->repair.flush_ns, manifest->flush_ns);
		if (!*manifest->channel)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(manifest->spooled); i++)
			*vector_add(&recovery->repair.stored) = manifest->spooled[i];
		recovery->current = manifest;
		recovery->channel = channel_for(session, manifest);
		for_each_user(adopt_files, recovery);
		if (recovery->files.count)
			buffer_lose(recovery->files.items[0]->buffer, 0, manifest->lost);
	}
	if (*first->session && !request->message.discard)
		error = recovery->error ?: store(recovery, session, request);
	repair_end(&recovery->repair, first, !error);
	vector_for_each(file, &recovery->files)
		ring_file_close(*file, !error);
	vector_for_each(manifest, &recovery->manifests)
		if (!error)
			manifest_remove(manifest->version.serial);
	if (!error)
		manifest_remove_coverage(session);
	session_release(session);
	return error;
}

static int recover(struct request *request)
{
	bool found = true;
	int error = 0;

	while (found && !error) {
		struct recovery recovery = {};

		found = find_session(&recovery, request->message.object_name, request->peer);
		error = found ? recover_session(&recovery, request) : 0;
		free(recovery.manifests.items);
		free(recovery.files.items);
	}
	return error ?: request_answer(request, "recovered");
}

static json_t *abandoned_sessions(void)
{
	autofree manifest_list abandoned = {};
	json_t *names = json_object();

	manifests_abandoned(&abandoned);
	vector_for_each(manifest, &abandoned)
		if (*manifest->session)
			json_object_set_new(names, manifest->session, json_text(manifest->output));
	return names;
}

void recovery_remind(void)
{
	static bool reminded;
	json_auto_t *names = reminded ? NULL : abandoned_sessions();

	reminded = true;
	if (json_object_size(names))
		warn_user("a killed daemon left session '%s' unfinished; 'wisp recover' saves it",
			  json_object_iter_key(json_object_iter(names)));
}

static int list_abandoned(struct request *request)
{
	return json_object_set_new(request->result, "abandoned", abandoned_sessions());
}

TABLE_ROW(request_type, recover) = { "recover", false, recover };
TABLE_ROW(request_type, abandoned) = { "list-abandoned", false, list_abandoned };
