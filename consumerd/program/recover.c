// SPDX-License-Identifier: MIT
#include "consumerd/program/recover.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/units.h"
#include "common/control/place.h"
#include "consumerd/drain.h"
#include "consumerd/program/ring_file.h"
#include "consumerd/request.h"

#define FOLDER_DEPTH_MAX 8

/* Only a daemon of the same WISP_SHM_VERSION, since the same boot, can find one. */
struct manifest {
	struct wisp_channel version;
	struct ctf_clock clock;
	struct peer owner;
	enum session_mode mode;
	u32 slot;
	u64 lost; /* outside the rings, as the next daemon found it */
	char session[256];
	char channel[256];     /* empty in the one that stands for the trace itself */
	char output[PATH_MAX]; /* of the trace that was being written, if that is a folder */
};

/* The last whole packet of a stream in that trace. */
struct stored {
	u64 stream;
	u64 until;
};

/* One session's. */
struct recovery {
	VECTOR(struct manifest) manifests;
	VECTOR(struct stored) stored;
	VECTOR(struct ring_file *) files;
	struct ctf_packet_header latest; /* of all those packets */
	int latest_fd;
	struct channel *channel;
	const struct manifest *current;
};

static char *manifest_path(u64 serial)
{
	return string_printf("%s/" MANIFEST_PREFIX "%llu", place_folder(geteuid()).text, serial);
}

static int store_manifest(const struct manifest *manifest)
{
	autofree char *path = manifest_path(manifest->version.serial);
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || (errno = -write_all(fd, manifest, sizeof(*manifest))))
		return fail_errno("cannot write in %s", WISP_SHM_ROOT);
	return 0;
}

static struct manifest manifest_of(const struct session *session)
{
	struct manifest manifest = {
		{ session->clock.created }, session->clock, session->owner, session->mode
	};

	/* What nobody would have read is not worth recovering, only removing. */
	snprintf(manifest.session, sizeof(manifest.session), "%s",
		 session->hidden ? "" : session->name);
	if (session->output && *session->output->url == '/')
		snprintf(manifest.output, sizeof(manifest.output), "%s", session->output->url);
	return manifest;
}

int manifest_write(const struct slot *slot)
{
	struct manifest manifest = manifest_of(slot->feed->channel->session);

	manifest.version = slot->published;
	manifest.slot = slot - slots;
	snprintf(manifest.channel, sizeof(manifest.channel), "%s", slot->feed->channel->name);
	return store_manifest(&manifest);
}

void recovery_begin(const struct session *session)
{
	struct manifest manifest = manifest_of(session);

	if (*manifest.output)
		store_manifest(&manifest);
}

void recovery_end(const struct session *session)
{
	if (session->output)
		manifest_remove(session->clock.created);
}

void manifest_remove(u64 serial)
{
	autofree char *path = manifest_path(serial);

	unlink(path);
}

static void remove_strays(const struct user *user, void *unused)
{
	autofree char *prefix = string_printf("ring-%u-", geteuid());
	autoclosedir DIR *folder = folder_open(user->folder, ".");
	const char *name;

	while ((name = folder_next(folder))) {
		const char *serial = string_after(name, prefix);
		autofree char *manifest = serial ? manifest_path(strtoull(serial, NULL, 10)) : NULL;

		if (manifest && access(manifest, F_OK) && errno == ENOENT)
			unlinkat(user->folder, name, 0);
	}
}

void remove_stray_rings(void)
{
	for_each_user(remove_strays, NULL);
}

static bool is_live(const struct manifest *manifest)
{
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		if (session->clock.created == manifest->clock.created)
			return true;
	return false;
}

static bool read_orphan(int folder, const char *name, struct manifest *manifest)
{
	autotext struct text bytes = {};

	if (!string_after(name, MANIFEST_PREFIX) ||
	    file_read(folder, name, sizeof(*manifest), &bytes) || bytes.length != sizeof(*manifest))
		return false;
	memcpy(manifest, bytes.bytes, sizeof(*manifest));
	manifest->session[sizeof(manifest->session) - 1] = '\0';
	manifest->channel[sizeof(manifest->channel) - 1] = '\0';
	manifest->output[sizeof(manifest->output) - 1] = '\0';
	return (!*manifest->channel || wisp_geometry_valid(&manifest->version.geometry)) &&
	       manifest->clock.frequency && manifest->owner.group_count <= PEER_GROUPS_MAX &&
	       !is_live(manifest);
}

void recovery_start_up(void)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, place_folder(geteuid()).text);
	struct manifest manifest;
	const char *file;

	while ((file = folder_next(folder))) {
		if (!read_orphan(dirfd(folder), file, &manifest) || !*manifest.channel ||
		    manifest.slot >= WISP_SLOTS)
			continue;
		manifest.lost += users_take_troubles(manifest.slot).sum.lost;
		store_manifest(&manifest);
	}
}

/* Gathers the manifests of one abandoned session, the one named if there is a @name. */
static bool find_session(struct recovery *recovery, const char *name, const struct peer *peer)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, place_folder(geteuid()).text);
	struct manifest manifest;
	const char *file;

	while ((file = folder_next(folder)))
		if (read_orphan(dirfd(folder), file, &manifest) &&
		    (!name || string_is(name, manifest.session)) &&
		    (!peer->uid || peer->uid == manifest.owner.uid) &&
		    (!recovery->manifests.count ||
		     recovery->manifests.items->clock.created == manifest.clock.created))
			*vector_add(&recovery->manifests) = manifest;
	return recovery->manifests.count;
}

/* The trace ends because the daemon did, so what should have come next is missing. */
static bool mark_gap(int fd, const struct ctf_packet_header *last)
{
	struct ctf_stream stream = { .name = "", .fd = fd, .size = lseek(fd, 0, SEEK_END) };
	struct ctf_packet gap = { *last };

	gap.header.begin = gap.header.end;
	gap.header.sequence += 2;
	ctf_packet_finish(&gap);
	return !ctf_stream_append(&stream, &gap);
}

/* Cuts off the packet that the daemon was writing as it died, in any source's stream. */
static void repair_stream(struct recovery *recovery, int fd)
{
	struct ctf_packet_header last;

	if (ctf_stream_repair(fd, &last) <= 0)
		return;
	*vector_add(&recovery->stored) = (struct stored){ last.stream, last.end };
	if (recovery->latest_fd < 0 || last.end > recovery->latest.end) {
		cleanup_close(&recovery->latest_fd);
		recovery->latest_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		recovery->latest = last;
	}
}

static void repair_folder(struct recovery *recovery, int fd, int depth)
{
	autoclosedir DIR *folder = folder_open(fd, ".");
	bool has_streams = !faccessat(fd, "metadata", F_OK, 0);
	const char *name;

	while ((name = folder_next(folder))) {
		autoclose int inner =
			openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		autoclose int file = openat(fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (inner >= 0 && depth < FOLDER_DEPTH_MAX)
			repair_folder(recovery, inner, depth + 1);
		else if (file >= 0 && has_streams && *name != '.' && !string_is(name, "metadata"))
			repair_stream(recovery, file);
	}
}

/* A folder that is locked has been given to another session since. */
static void repair_trace(struct recovery *recovery)
{
	const struct manifest *manifest = recovery->manifests.items;
	ACT_AS(&manifest->owner);
	autoclose int top = *manifest->output ? path_open_folder(AT_FDCWD, manifest->output, 0,
								 manifest->owner.uid) :
						-1;

	if (top < 0 || (flock(top, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK))
		return;
	recovery->latest_fd = -1;
	repair_folder(recovery, top, 0);
	if (!faccessat(top, CTF_UNFINISHED_MARK, F_OK, 0) &&
	    (recovery->latest_fd < 0 || mark_gap(recovery->latest_fd, &recovery->latest)))
		unlinkat(top, CTF_UNFINISHED_MARK, 0);
	cleanup_close(&recovery->latest_fd);
}

static void adopt_files(const struct user *user, void *opaque)
{
	struct recovery *recovery = opaque;
	struct ring_file *file;

	for (u32 kind = 0; kind < WISP_RING_KINDS; kind++)
		if (!ring_file_adopt(recovery->channel, &recovery->current->version, user, kind,
				     &file))
			*vector_add(&recovery->files) = file;
}

static void copy_out(const struct recovery *recovery, struct buffer *buffer, struct trace *trace,
		     struct totals *totals)
{
	struct writer *writer = writer_open(trace, buffer, totals);

	buffer->spec.foreign = true;
	for (u32 ring = 0; ring < wisp_ring_total(&buffer->spec.geometry); ring++) {
		u64 until = 0;

		vector_for_each(stored, &recovery->stored)
			if (stored->stream == buffer_stream_id(buffer, ring))
				until = max(until, stored->until);
		if (buffer_ring_in_use(buffer, ring))
			drain_abandoned(buffer, writer, ring, until);
	}
	if (buffer->lost_outside[0])
		writer_put(writer, 0, &(struct ring_span){ .lost = buffer->lost_outside[0] });
	writer_close(writer);
}

/* Into the folder asked for, or else into the old trace, or else under the client's default. */
static int store(struct recovery *recovery, struct session *session, struct request *request)
{
	const struct manifest *manifest = recovery->manifests.items;
	const char *url = json_get_string(request->arguments, "url");
	bool in_place = !url && *manifest->output;
	autofree char *folder = string_printf("recovered-%s-%llu", manifest->session,
					      manifest->version.serial % 1000000);
	autofree char *prefix = string_printf("%s/", folder);
	json_auto_t *where =
		json_pack("{ss?}", "url",
			  url		   ?:
				  in_place ? manifest->output :
					     json_get_string(request->arguments, "default_url"));
	struct totals totals = {};
	struct output *output;
	struct trace *trace;
	int error = output_open(session, where, in_place ? &manifest->owner : request->peer, true,
				&output);

	if (error)
		return error;
	trace = trace_new(output, prefix);
	vector_for_each(file, &recovery->files)
		copy_out(recovery, (*file)->buffer, trace, &totals);
	error = recovery->files.count ? trace_finish(trace, folder) : 0;
	if (!error && totals.unwritten) {
		output->sink->remove(output, folder);
		error = fail(-EIO,
			     "cannot write all of session '%s' to '%s'; the rings are kept, so try "
			     "another folder with -o",
			     manifest->session, output->url);
	}
	json_array_append_new(json_get_array(request->result, "recovered"),
			      json_pack("{so,ss++,sI,sI}", "session", json_text(manifest->session),
					"path", output->url, in_place ? "" : "/",
					in_place ? "" : folder, "events", totals.events, "lost",
					totals.lost));
	trace_free(trace);
	output_close(output, NULL);
	return error;
}

/* The buffers need a session to belong to: a hidden flight recorder that never starts. */
static int recover_session(struct recovery *recovery, struct request *request)
{
	const struct manifest *first = recovery->manifests.items;
	json_auto_t *settings = json_pack("{so,ss}", "name",
					  json_text(*first->session ? first->session : "trigger"),
					  "mode", "snapshot");
	struct session *session;
	int error = session_create(settings, &(struct peer){ 0, first->owner.uid }, &session);

	if (error)
		return error;
	session->clock = first->clock;
	vector_for_each(manifest, &recovery->manifests) {
		json_auto_t *channel = json_pack("{ss,so}", "domain", "user", "name",
						 json_text(manifest->channel));

		if (!*manifest->channel)
			continue;
		recovery->current = manifest;
		recovery->channel = session_channel(session, DOMAIN_USER, manifest->channel);
		if (!error && !recovery->channel)
			error = session_add_channel(session, channel, &recovery->channel);
		if (!error)
			for_each_user(adopt_files, recovery);
		if (recovery->files.count)
			buffer_lose(recovery->files.items[0]->buffer, 0, manifest->lost);
	}
	repair_trace(recovery);
	if (!error && *first->session && !json_get_bool(request->arguments, "discard"))
		error = store(recovery, session, request);
	vector_for_each(file, &recovery->files)
		ring_file_close(*file, !error);
	vector_for_each(manifest, &recovery->manifests)
		if (!error)
			manifest_remove(manifest->version.serial);
	session_destroy(session, NULL);
	return error;
}

static int recover(struct request *request)
{
	const char *name = json_get_string(request->arguments, "name");
	bool found = true;
	int error = 0;

	json_get_array(request->result, "recovered");
	while (found && !error) {
		struct recovery recovery = {};

		found = find_session(&recovery, name, request->peer);
		error = found ? recover_session(&recovery, request) : 0;
		free(recovery.manifests.items);
		free(recovery.stored.items);
		free(recovery.files.items);
	}
	return error;
}

static json_t *abandoned_sessions(void)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, place_folder(geteuid()).text);
	json_t *names = json_object();
	struct manifest manifest;
	const char *file;

	while ((file = folder_next(folder)))
		if (read_orphan(dirfd(folder), file, &manifest) && *manifest.session)
			json_object_set_new(names, manifest.session, json_text(manifest.output));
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
