// SPDX-License-Identifier: MIT
#include "collectord/store.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectord/budget.h"
#include "collectord/hook.h"

#define ID_BYTES_MAX 40
#define OFFSET_MAX (1LL << 61)

u64 store_changes;

/* The line has a fixed length and is overwritten in place, so this works on a full disk. */
static int write_position(struct store *store, u64 position)
{
	autofree char *line = string_printf("%s %020llu\n", store->id, position);

	if (pwrite(store->sender_file, line, strlen(line), 0) != (ssize_t)strlen(line))
		return fail_errno("cannot write in '%s'", store->path);
	store->position = position;
	return 0;
}

/* Returns whether the file is this sender's. */
static bool read_position(struct store *store)
{
	char line[ID_BYTES_MAX + 32] = "";
	const char *rest = NULL;

	if (pread(store->sender_file, line, sizeof(line) - 1, 0) > 0)
		rest = string_after(line, store->id);
	if (!rest || *rest != ' ')
		return false;
	store->position = strtoull(rest, NULL, 10);
	return true;
}

/* -EEXIST if the folder is another sender's, or holds something else. */
static int try_folder(struct store *store, const char *path, bool may_make)
{
	cleanup_close(&store->folder);
	cleanup_close(&store->sender_file);
	free(store->path);
	store->path = string_copy(path);
	store->folder =
		path_open_folder(collector.top, path, may_make ? CTF_FOLDER_MODE : 0, NO_LINKS);
	store->sender_file = openat(store->folder, SENDER_FILE, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (store->folder < 0)
		return may_make || store->folder != -ENOENT ? store->folder : -EEXIST;
	if (store->sender_file < 0 && errno != ENOENT)
		return fail_errno("cannot open '%s'", path);
	if (read_position(store))
		return 0;
	if (!may_make || tree_size(store->folder, "."))
		return fail(-EEXIST, "the folder '%s' is taken", path);
	/* The mark comes first, or the session would seem to have ended. */
	if (ctf_mark_begun(store->folder) && errno != EEXIST)
		return fail_errno("cannot write in '%s'", path);
	cleanup_close(&store->sender_file);
	store->sender_file = openat(store->folder, SENDER_FILE,
				    O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, CTF_FILE_MODE);
	if (store->sender_file < 0)
		return fail_errno("cannot write in '%s'", path);
	return write_position(store, 0);
}

/*
 * HOST/SESSION if it is free, or else HOST/SESSION-ID. A sender that resumes may already have the
 * second, so that is looked for first.
 */
static int find_folder(struct store *store, const char *host, const char *session)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	autofree char *plain = string_printf("%s/%s", host, session);
	autofree char *unique = string_printf("%s-%s", plain, store->id);
	GUARD(&lock);
	int error = try_folder(store, unique, false);

	if (error == -EEXIST)
		error = try_folder(store, plain, true);
	return error == -EEXIST ? try_folder(store, unique, true) : error;
}

int store_open(struct store *store, const char *host, const char *session, const char *id)
{
	int error = path_check_name("host name", host) ?: path_check_name("session name", session);

	error = error ?: path_check_name("id", id);
	if (!error && (strlen(id) > ID_BYTES_MAX || strchr(id, ' ')))
		return fail(-EINVAL, "the id '%s' must be one word of up to %d bytes", id,
			    ID_BYTES_MAX);
	store->id = string_copy(id);
	error = error ?: find_folder(store, host, session);
	if (error)
		return error;
	flock(store->sender_file, LOCK_EX);
	flock(store->folder, LOCK_SH);
	read_position(store);
	store->account = account_of(host);
	/* The session's folder and its host's may be new. */
	unsynced_add_entry(&store->unsynced, "../..");
	return 0;
}

void store_close(struct store *store)
{
	streams_close_all(&store->streams);
	cleanup_close(&store->folder);
	cleanup_close(&store->sender_file);
	map_free(&store->unsynced.paths);
	json_decref(store->latest_clock);
	free(store->path);
	free(store->id);
}

bool store_is_connected(int folder)
{
	autoclose int sender = openat(folder, SENDER_FILE, O_RDONLY | O_CLOEXEC);

	return flock(sender, LOCK_SH | LOCK_NB);
}

static void notify_followers(void)
{
	__atomic_add_fetch(&store_changes, 1, __ATOMIC_RELEASE);
}

int store_commit(struct store *store, u64 position)
{
	int error;

	notify_followers();
	error = unsynced_flush(&store->unsynced, store->folder);
	if (error)
		return fail(error, "cannot sync '%s': %s", store->path, strerror(-error));
	error = write_position(store, position);
	if (!error && fdatasync(store->sender_file))
		return fail_errno("cannot sync '%s'", store->path);
	return error;
}

static int open_subfolder(const struct store *store, const char *folder)
{
	return check_relative_path(folder) ?: ctf_folder_open(store->folder, folder);
}

int store_metadata(struct store *store, const char *path, struct cursor packed)
{
	autoclose int folder = open_subfolder(store, path);
	autoreturn struct unpacker *unpacker = unpacker_take();
	struct text *text = &unpacker->records;
	struct stat old = {};
	int error;

	if (folder < 0)
		return folder;
	text->length = 0;
	fstatat(folder, "metadata", &old, AT_SYMLINK_NOFOLLOW);
	error = bytes_unpack(unpacker, text, packed);
	if (!error && text->length > (size_t)old.st_size)
		error = account_charge(store->account, text->length - old.st_size);
	unsynced_add_entry(&store->unsynced, path);
	return error ?: durable_replace(folder, "metadata", text->bytes, text->length);
}

static int append(struct store *store, struct stored_stream *stream, struct ctf_packet packet)
{
	autoreturn struct unpacker *unpacker = NULL;
	int error = 0;

	if (!collector.compress && packet_is_packed(&packet.header))
		error = packet_unpack(unpacker = unpacker_take(), &packet);
	error = error ?: account_charge(store->account, packet.header.packet_bits / 8);
	return error ?: stream_append(stream, &packet);
}

int store_packet(struct store *store, const char *path, struct ctf_file_limits limits,
		 struct ctf_packet packet)
{
	struct stored_stream *stream;
	int error = streams_get(&store->streams, store->folder, path, limits, &stream);
	bool is_repeat = !error && packet.header.sequence < stream->next_sequence;

	if (!error && !is_repeat)
		error = append(store, stream, packet);
	if (error)
		return error;
	stream_await_sync(stream, store->folder, is_repeat, &store->unsynced);
	notify_followers();
	return 0;
}

json_t *clock_load(int folder)
{
	return json_read(folder, CLOCK_FILE, WIRE_CONTROL_MAX);
}

static int clock_save(int folder, const json_t *clock)
{
	autofree char *text = json_dumps(clock, 0);

	return text ? durable_replace(folder, CLOCK_FILE, text, strlen(text)) : 0;
}

/* One offset serves a whole chunk, so its bound covers every reading that was made during it. */
int store_clock(struct store *store, s64 offset, s64 error)
{
	json_auto_t *before = clock_load(store->folder), *after = NULL;
	s64 middle = before ? json_get_integer(before, "offset_ns") : offset;
	s64 bound = json_get_integer(before, "error_ns"), low, high;

	if (offset < -OFFSET_MAX || offset > OFFSET_MAX || error < 0 || error > OFFSET_MAX / 2)
		return fail(-EINVAL, "a clock cannot be off by %lld ns, give or take %lld", offset,
			    error);
	json_decref(store->latest_clock);
	store->latest_clock = json_pack("{sI,sI}", "offset_ns", offset, "error_ns", error);
	low = min(offset - error, middle - bound);
	high = max(offset + error, middle + bound);
	after = json_pack("{sI,sI}", "offset_ns", low + (high - low) / 2, "error_ns",
			  (high - low + 1) / 2);
	/* A full disk must not keep out the frames that would make room. */
	if (!json_equal(before, after))
		clock_save(store->folder, after);
	return 0;
}

int store_finish(struct store *store, const char *chunk, const json_t *tops, bool ship)
{
	autofree char *path = string_printf("%s/%s", store->path, chunk);
	json_auto_t *clock = clock_load(store->folder);
	autoclose int folder = open_subfolder(store, chunk);
	autofree VECTOR(const char *) names = {};
	const json_t *top;
	size_t i;
	int error;

	if (folder < 0)
		return folder;
	streams_close_all(&store->streams);
	unsynced_add_entry(&store->unsynced, chunk);
	json_array_foreach(tops, i, top)
		if (path_check_name("folder", *vector_add(&names) = json_string_value(top) ?: ""))
			return -EINVAL;
	vector_add(&names);
	error = ctf_chunk_move(store->folder, chunk, names.items);
	if (error)
		return error;
	ctf_list_streams(folder);
	if (!file_exists(folder, CLOCK_FILE) && !clock_save(folder, clock))
		clock_save(store->folder, store->latest_clock);
	return ship ? hook_queue(path) : 0;
}

int store_remove(struct store *store, const char *chunk)
{
	autofree char *path = string_printf("%s/%s", store->path, chunk);
	int error = check_relative_path(chunk) ?: hook_remove_chunk(path);

	if (!error)
		unsynced_add_entry(&store->unsynced, chunk);
	account_recount(store->account);
	return error;
}

static void await_marks(struct store *store)
{
	unsynced_add_entry(&store->unsynced, CTF_GAP_FOLDER "/" CTF_GAP_STREAM);
	unsynced_add(&store->unsynced, CTF_GAP_FOLDER "/metadata");
}

void store_mark_incomplete(struct store *store)
{
	ctf_mark_incomplete(store->folder);
	await_marks(store);
}

int store_end(struct store *store, bool ship, bool incomplete)
{
	streams_close_all(&store->streams);
	ctf_list_streams(store->folder);
	ctf_mark_finished(store->folder, incomplete);
	await_marks(store);
	return ship ? hook_queue(store->path) : 0;
}
