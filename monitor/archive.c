// SPDX-License-Identifier: MIT
/*
 * The monitor's archive: a folder of numbered chunks, each a complete trace with one packet for
 * each sample. Old chunks are removed before a write would pass the size limit. Its clock is the
 * wall clock, since users look samples up by time of day. When that steps back, a new chunk begins.
 */
#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/inode.h"
#include "common/base/order.h"
#include "common/ctf/folder.h"
#include "common/ctf/metadata.h"
#include "core/ring.h"
#include "monitor/monitor.h"
#include "monitor/sampler/events.h"

#define CHUNKS_WHEN_FULL 16
#define CHUNK_SIZE_MIN (64 * KIB)
#define STREAM "samples"

struct archive_chunk {
	u64 number; /* first, to sort by */
	char *name;
	u64 size;
};

static struct {
	int folder;
	u64 limit;
	VECTOR(struct archive_chunk) chunks; /* oldest first */
	u64 next_number;
	struct ctf_stream stream;	 /* of the last chunk; it has no name while none is open */
	struct ctf_packet_header header; /* of the last packet, with the next sequence number */
	u64 uncounted;			 /* events lost while there was no packet to count from */
	bool failing;
} archive;

static struct archive_chunk *last_chunk(void)
{
	return &archive.chunks.items[archive.chunks.count - 1];
}

static u64 size_of(const char *chunk, const char *file)
{
	autofree char *name = string_printf("%s/" COUNTERS_FOLDER "/%s", chunk, file);
	struct stat status;

	return fstatat(archive.folder, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_size;
}

static void add_chunk(u64 number, const char *name)
{
	*vector_add(&archive.chunks) =
		(struct archive_chunk){ number, string_copy(name),
					size_of(name, "metadata") + size_of(name, STREAM) };
}

/* A crash may have torn its last packet, for which babeltrace2 would refuse the whole archive. */
static void repair_chunk(const char *chunk)
{
	autofree char *name = string_printf("%s/" COUNTERS_FOLDER "/" STREAM, chunk);
	autoclose int fd = openat(archive.folder, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	ctf_stream_repair(fd, &(struct ctf_packet_header){});
}

/* Other files in the folder are neither counted nor removed. */
static void find_chunks(void)
{
	autoclosedir DIR *folder = folder_open(archive.folder, ".");
	const char *name;

	while ((name = folder_next(folder))) {
		u64 number;
		int length = 0;

		if (sscanf(name, "%18llu-%*8[0-9]T%*6[0-9]Z%n", &number, &length) == 1 && length &&
		    !name[length])
			add_chunk(number, name);
	}
	if (!archive.chunks.count)
		return;
	vector_sort(&archive.chunks, compare_u64);
	archive.next_number = last_chunk()->number + 1;
	repair_chunk(last_chunk()->name);
}

static bool is_archive_folder(const char *other)
{
	struct inode ours;
	struct statx status;

	return inode_read(archive.folder, "", &ours, &status) &&
	       inode_is_at(&ours, AT_FDCWD, other, &status);
}

static int open_archive(struct monitor *monitor, int *fd)
{
	const char *path = monitor->options.archive;
	int error = folder_make(AT_FDCWD, path, CTF_FOLDER_MODE);

	if (error)
		return error;
	archive.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (archive.folder < 0 || faccessat(archive.folder, ".", W_OK, AT_EACCESS))
		return fail_errno("cannot keep an archive in '%s'", path);
	if (monitor->options.replaying && is_archive_folder(monitor->options.replaying))
		return fail(-EINVAL, "'%s' cannot be read into itself; leave out --archive", path);
	if (flock(archive.folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return fail(-EBUSY,
			    "another monitor is writing '%s'; stop it, or choose another folder",
			    path);
	archive.limit = monitor->options.archive_size;
	find_chunks();
	monitor->wanted.groups = COUNTERS_ALL;
	return 0;
}

static int make_room(u64 size)
{
	u64 total = size;

	if (size + (archive.stream.name ? last_chunk()->size : 0) > archive.limit)
		return fail(-EFBIG, "a sample of %s does not fit; raise --max-size",
			    show_size(size).text);
	vector_for_each(chunk, &archive.chunks)
		total += chunk->size;
	while (total > archive.limit) {
		struct archive_chunk *oldest = archive.chunks.items;
		int error = ctf_chunk_remove(archive.folder, oldest->name);

		if (error)
			return error;
		total -= oldest->size;
		free(oldest->name);
		vector_remove(&archive.chunks, oldest);
	}
	return 0;
}

/* A sample that cannot be stored is counted as lost, in the trace. */
static int append_packet(u64 time, const struct text *records, u64 events)
{
	u64 size = sizeof(archive.header) + records->length;
	int error =
		make_room(size) ?: ctf_stream_put(&archive.stream, &archive.header, time, records);

	if (error)
		archive.header.lost += events;
	else
		last_chunk()->size += size;
	return error;
}

static int create_files(const char *chunk)
{
	autofree char *subtrace = string_printf("%s/" COUNTERS_FOLDER, chunk);
	autotext struct text metadata = {};
	autoclose int folder = -1;

	ctf_declare_wall_clock_trace(&metadata, COUNTERS_FOLDER, chunk, &archive.header);
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++) {
		autoschema struct ctf_schema *schema = counter_event_schema(group);

		ctf_declare_event(&metadata, 0, group, schema);
	}
	folder = make_room(metadata.length) ?: ctf_folder_open(archive.folder, subtrace);
	if (folder < 0)
		return folder;
	return ctf_metadata_store(folder, metadata.bytes, metadata.length) ?:
		       ctf_stream_create(&archive.stream, folder, STREAM,
					 (struct ctf_file_limits){});
}

static void close_chunk(void)
{
	if (!archive.stream.name)
		return;
	/* babeltrace2 takes no count from a first packet. */
	if (archive.header.sequence == 1 && archive.header.lost)
		append_packet(archive.header.end, &(struct text){}, 0);
	ctf_stream_amend(&archive.stream, &archive.header);
	ctf_stream_close(&archive.stream);
}

static int open_chunk(u64 time)
{
	time_t seconds = time / SECOND;
	autofree char *name = NULL;
	char stamp[32];
	struct tm utc;
	int error;

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
	name = string_printf("%06llu-%s", archive.next_number, stamp);
	error = create_files(name);
	if (error)
		ctf_chunk_remove(archive.folder, name);
	else
		add_chunk(archive.next_number++, name);
	return error;
}

static u64 encode(struct counter_sample *figures, struct text *records)
{
	u64 events = 0;

	for (enum counter_group_id group = 0; group < COUNTER_GROUP_COUNT; group++) {
		/* A short header: the id, and the low bits of a time that is the packet's own. */
		u64 header = figures->wall_time << 16 | group;

		vector_for_each(row, &figures->tables[group].rows) {
			text_add(records, &header, WISP_SHORT_HEADER_SIZE);
			counter_event_append(records, group, *row);
			events++;
		}
	}
	return events;
}

/* A full disk is when the other outputs matter most, so a failure here does not end the monitor. */
static int store_sample(struct monitor *monitor)
{
	autotext struct text records = {};
	u64 events = encode(monitor->figures, &records), time = monitor->figures->wall_time;
	u64 chunk_limit = max(archive.limit / CHUNKS_WHEN_FULL, CHUNK_SIZE_MIN);
	int error = 0;

	if (time < archive.header.end ||
	    (archive.header.sequence > 1 && archive.stream.size + records.length > chunk_limit))
		close_chunk();
	if (!archive.stream.name)
		error = open_chunk(time);
	/* Readers count losses from a first packet that has none. */
	if (!error && !archive.header.sequence)
		error = append_packet(time, &(struct text){}, 0);
	if (error) {
		archive.uncounted += events;
	} else {
		archive.header.lost += archive.uncounted;
		archive.uncounted = 0;
		error = append_packet(time, &records, events);
	}
	if (error && !archive.failing)
		complain("'%s' is losing samples: %s", monitor->options.archive, failure());
	else if (!error && archive.failing)
		complain("'%s' takes samples again", monitor->options.archive);
	archive.failing = error;
	return 0;
}

static int close_archive(struct monitor *monitor)
{
	close_chunk();
	vector_for_each(chunk, &archive.chunks)
		free(chunk->name);
	free(archive.chunks.items);
	close(archive.folder);
	return archive.failing ? fail(-EIO, "the last samples are missing from '%s'; see above",
				      monitor->options.archive) :
				 0;
}

const struct monitor_output archive_output = { .open = open_archive,
					       .take = store_sample,
					       .close = close_archive };
