// SPDX-License-Identifier: MIT
/*
 * The monitor's archive: a folder of numbered chunks, each a whole trace, with a packet for each
 * sample. Old chunks go before a write would pass the size limit. Its clock is the wall clock,
 * which is what people will ask it about; when that steps back, a new chunk begins.
 */
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/order.h"
#include "common/ctf/metadata.h"
#include "core/ring.h"
#include "ctl/monitor/monitor.h"
#include "monitor/sampler/events.h"

#define DEFAULT_SIZE "256M"
#define SIZE_MIN (256 * KIB)
#define CHUNKS_WHEN_FULL 16
#define CHUNK_SIZE_MIN (64 * KIB)
#define STREAM "samples"
#define FOLDER_MODE 0750

struct chunk {
	u64 number;
	char *name;
	u64 size;
};

static const char *path, *size_text;

const struct poptOption archive_options[] = {
	OPTION_TEXT("archive", 'o', &path, "DIR", "keep the samples in this folder, as a trace"),
	OPTION_TEXT("max-size", 0, &size_text, "SIZE",
		    "dropping the oldest past this size (default " DEFAULT_SIZE ")"),
	POPT_TABLEEND,
};

static struct {
	int folder;
	u64 limit;
	VECTOR(struct chunk) chunks; /* oldest first */
	u64 next_number;
	struct ctf_stream stream;	 /* of the last chunk; it has no name while none is open */
	struct ctf_packet_header header; /* of the last packet */
	u64 uncounted;			 /* events lost while there was no packet to count from */
	bool failing;
} archive;

static struct chunk *last_chunk(void)
{
	return &archive.chunks.items[archive.chunks.count - 1];
}

static u64 size_of(const char *chunk, const char *file)
{
	autofree char *name = string_printf("%s/" COUNTERS_FOLDER "/%s", chunk, file);
	struct stat status;

	return fstatat(archive.folder, name, &status, AT_SYMLINK_NOFOLLOW) ? 0 : status.st_size;
}

/* A crash may have torn its last packet, for which babeltrace2 would refuse the whole archive. */
static void repair_chunk(const char *chunk)
{
	autofree char *name = string_printf("%s/" COUNTERS_FOLDER "/" STREAM, chunk);
	autoclose int fd = openat(archive.folder, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
	struct ctf_packet_header last;

	if (fd >= 0)
		ctf_stream_repair(fd, &last);
}

static int compare_chunks(const void *a, const void *b)
{
	const struct chunk *left = a, *right = b;

	return order_of(left->number, right->number);
}

/* Only what is named like a chunk is ours to count, and so to remove. */
static void find_chunks(void)
{
	autoclosedir DIR *folder = folder_open(archive.folder, ".");
	const char *name;

	while ((name = folder_next(folder))) {
		u64 number;
		int length = 0;

		if (sscanf(name, "%18llu-%*8[0-9]T%*6[0-9]Z%n", &number, &length) == 1 && length &&
		    !name[length])
			*vector_add(&archive.chunks) =
				(struct chunk){ number, string_copy(name),
						size_of(name, "metadata") + size_of(name, STREAM) };
	}
	if (!archive.chunks.count)
		return;
	vector_sort(&archive.chunks, compare_chunks);
	archive.next_number = last_chunk()->number + 1;
	repair_chunk(last_chunk()->name);
}

static bool is_archive_folder(const char *other)
{
	struct stat ours, theirs;

	return !fstat(archive.folder, &ours) && !stat(other, &theirs) &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static int open_archive(struct monitor *monitor, int *fd)
{
	int error;

	if (!path)
		return size_text ? fail(-EINVAL, "--max-size '%s' needs --archive DIR", size_text) :
				   OUTLET_UNWANTED;
	error = parse_size(size_text ?: DEFAULT_SIZE, &archive.limit);
	if (!error && archive.limit < SIZE_MIN)
		return fail(-ERANGE, "'%s' is too small for an archive; give it 256k or more",
			    size_text);
	error = error ?: folder_make(AT_FDCWD, path, FOLDER_MODE);
	if (error)
		return error;
	archive.folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (archive.folder < 0 || faccessat(archive.folder, ".", W_OK, AT_EACCESS))
		return fail_errno("cannot keep an archive in '%s'", path);
	if (monitor->replaying && is_archive_folder(monitor->replaying))
		return fail(-EINVAL, "'%s' cannot be read into itself; leave out --archive", path);
	if (flock(archive.folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return fail(-EBUSY,
			    "another monitor is writing '%s'; stop it, or choose another folder",
			    path);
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
		struct chunk *oldest = archive.chunks.items;
		int error = folder_remove(archive.folder, oldest->name);

		if (error)
			return error;
		total -= oldest->size;
		free(oldest->name);
		memmove(oldest, oldest + 1, --archive.chunks.count * sizeof(*oldest));
	}
	return 0;
}

/* A sample that cannot be stored is counted as lost, in the trace. */
static int append_packet(u64 time, const struct text *records, u64 events)
{
	struct ctf_packet packet = { archive.header, records->bytes, records->length };
	u64 size = sizeof(packet.header) + packet.size;
	int error;

	packet.header.begin = packet.header.end = time;
	ctf_packet_finish(&packet);
	error = make_room(size) ?: ctf_stream_append(&archive.stream, &packet);
	if (error) {
		archive.header.lost += events;
		return error;
	}
	archive.header = packet.header;
	archive.header.sequence++;
	last_chunk()->size += size;
	return 0;
}

static void describe_trace(struct text *metadata, const char *name, u8 uuid[CTF_UUID_SIZE])
{
	struct ctf_trace_facts facts = { .domain = COUNTERS_FOLDER,
					 .name = name,
					 .clock = { .frequency = SECOND } };

	ctf_new_uuid(facts.uuid);
	memcpy(uuid, facts.uuid, CTF_UUID_SIZE);
	ctf_declare_trace(metadata, &facts);
	ctf_declare_stream(metadata, 0, NULL);
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++) {
		autoschema struct ctf_schema *schema = counter_event_schema(group);

		ctf_declare_event(metadata, 0, group, schema);
	}
}

static int create_files(const char *chunk, const struct text *metadata)
{
	autofree char *inner = string_printf("%s/" COUNTERS_FOLDER, chunk);
	int error = folder_make(archive.folder, inner, FOLDER_MODE);
	autoclose int folder =
		openat(archive.folder, inner, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	error = error ?: ctf_metadata_store(folder, metadata->bytes, metadata->length);
	return error ?:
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
	ctf_stream_amend_lost(&archive.stream, archive.header.lost);
	ctf_stream_close(&archive.stream);
}

static int open_chunk(u64 time)
{
	autotext struct text metadata = {};
	time_t seconds = time / SECOND;
	autofree char *name = NULL;
	char stamp[32];
	struct tm utc;
	int error;

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
	name = string_printf("%06llu-%s", archive.next_number, stamp);
	archive.header = (struct ctf_packet_header){};
	describe_trace(&metadata, name, archive.header.uuid);
	error = make_room(metadata.length) ?: create_files(name, &metadata);
	if (error) {
		folder_remove(archive.folder, name);
		return error;
	}
	*vector_add(&archive.chunks) =
		(struct chunk){ archive.next_number++, steal(name), metadata.length };
	return 0;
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

/* A full disk is when the other outlets matter most, so a failure here does not end the monitor. */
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
		complain("'%s' is losing samples: %s", path, failure());
	else if (!error && archive.failing)
		complain("'%s' takes samples again", path);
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
	return archive.failing ?
		       fail(-EIO, "the last samples are missing from '%s'; see above", path) :
		       0;
}

const struct outlet archive_outlet = { .open = open_archive,
				       .take = store_sample,
				       .close = close_archive };
