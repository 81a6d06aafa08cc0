// SPDX-License-Identifier: MIT
#include "consumerd/session/recovery/repair.h"

#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/order.h"
#include "common/base/path.h"
#include "common/base/units.h"
#include "consumerd/drain/topology.h"
#include "consumerd/sink/folder.h"
#include "consumerd/sink/network/spool.h"
#include "consumerd/sink/trace.h"

#define FOLDER_DEPTH_MAX 8

/* Where one of a ring's files of records ends. */
struct ring_end {
	u32 ring;
	u32 cpu;
	u64 time;
};

/* What the trace has of one buffer. */
struct cut_buffer {
	char *folder;		       /* of its sub-trace, from the top */
	char *name;		       /* of its files, up to the ring's number */
	struct ctf_packet_header last; /* of any of them */
	u64 opened;
	VECTOR(struct ring_end) ends;
};

/* The trace ends because the daemon did, so what should have come next is missing. */
static bool mark_end(int fd, const struct ctf_packet_header *last)
{
	struct ctf_stream stream = { .name = "", .fd = fd, .size = lseek(fd, 0, SEEK_END) };
	struct ctf_packet gap = { *last };

	gap.header.begin = gap.header.end;
	gap.header.sequence += 2;
	ctf_packet_finish(&gap);
	return !ctf_stream_append(&stream, &gap);
}

static void note_end(struct repair *repair, const char *folder, const char *file,
		     const struct ctf_packet_header *last, u64 opened)
{
	const char *ring = strrchr(file, '_') ?: strchr(file, 0);
	struct cut_buffer *buffer = NULL;

	vector_for_each(known, &repair->buffers)
		if (known->last.stream_class == last->stream_class &&
		    string_is(known->folder, folder))
			buffer = known;
	if (!buffer) {
		buffer = vector_add(&repair->buffers);
		*buffer = (struct cut_buffer){ string_copy(folder), strndup(file, ring - file),
					       *last, opened };
	}
	buffer->opened = min(buffer->opened, opened);
	if (!(last->stream & STREAM_OF_LOSSES))
		*vector_add(&buffer->ends) =
			(struct ring_end){ last->stream, last->cpu, last->end };
}

/* Cuts off the packet that the daemon was writing as it died, in any source's stream. */
static void repair_stream(struct repair *repair, const char *folder, const char *name, int fd)
{
	struct ctf_packet_header first, last;

	if (ctf_stream_repair(fd, &last) <= 0 ||
	    pread(fd, &first, sizeof(first), 0) != sizeof(first))
		return;
	/* The gap that an interrupted recovery left is made anew. */
	if (last.stream >> LOSS_STREAM_SHIFT >= LOSS_STREAMS)
		return;
	*vector_add(&repair->stored) = (struct stored){ last.stream, last.end };
	if (!string_after(folder, CTF_CHUNKS_FOLDER "/"))
		note_end(repair, folder, name, &last, first.begin);
	if (repair->latest_fd < 0 || last.end > repair->latest.end) {
		cleanup_close(&repair->latest_fd);
		repair->latest_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		repair->latest = last;
	}
}

static void repair_folder(struct repair *repair, int fd, const char *path, int depth)
{
	autoclosedir DIR *folder = folder_open(fd, ".");
	bool has_streams = !faccessat(fd, "metadata", F_OK, 0);
	const char *name;

	while ((name = folder_next(folder))) {
		autoclose int inner =
			openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		autoclose int file = openat(fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		autofree char *inner_path = string_printf("%s%s%s", path, *path ? "/" : "", name);

		if (inner >= 0 && depth < FOLDER_DEPTH_MAX)
			repair_folder(repair, inner, inner_path, depth + 1);
		else if (file >= 0 && has_streams && *name != '.' && !string_is(name, "metadata"))
			repair_stream(repair, path, name, file);
	}
}

/* A folder that is locked, or has no mark, has been given to another session since. */
void repair_begin(struct repair *repair, const struct manifest *manifest)
{
	ACT_AS(&manifest->owner);
	autoclose int top = *manifest->output ? path_open_folder(AT_FDCWD, manifest->output, 0,
								 manifest->owner.uid) :
						-1;

	*repair = (struct repair){ .top = -1, .latest_fd = -1 };
	if (top < 0 || (flock(top, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) ||
	    !ctf_is_unfinished(top))
		return;
	repair->top = steal_fd(top);
	repair_folder(repair, repair->top, "", 0);
}

/* Each ring's files come together, and its last file last. */
static int compare_ends(const void *left, const void *right)
{
	const struct ring_end *a = left, *b = right;

	return order_of(a->ring, b->ring) ?: order_of(a->time, b->time);
}

/*
 * Up to when all that the buffer recorded is in the trace. A CPU that has no file had no events
 * when it was last @flushed.
 */
static u64 whole_until(struct cut_buffer *buffer, u64 flushed)
{
	struct cpu_set heard = {}, silent;
	u64 until = -1ULL;

	vector_sort(&buffer->ends, compare_ends);
	vector_for_each(end, &buffer->ends) {
		if (end + 1 == buffer->ends.items + buffer->ends.count || end[1].ring != end->ring)
			until = min(until, end->time);
		if (end->cpu < WISP_CPUS_MAX)
			cpu_set_add(&heard, end->cpu);
	}
	silent = cpu_set_without(&topology()->present, &heard);
	if (cpu_set_count(&silent) || !buffer->ends.count)
		until = min(until, flushed);
	return max(until, buffer->opened);
}

/* In a new stream of ring 0's, since that stands for all CPUs and the others may end too late. */
static bool mark_gap(int top, struct cut_buffer *buffer, u64 since, u64 now)
{
	autoclose int folder = path_open_folder(top, buffer->folder, 0, NO_LINKS);
	autofree char *name = string_printf("%s_0-%u.losses", buffer->name, LOSS_STREAMS);
	struct ctf_packet_header header = {
		.stream_class = buffer->last.stream_class,
		.stream = loss_stream_id(buffer->last.stream >> 32 << 32, LOSS_STREAMS),
	};

	memcpy(header.uuid, buffer->last.uuid, CTF_UUID_SIZE);
	return !ctf_gap_store(folder, name, header, since, max(now, since + 1));
}

/* Returns whether the trace now says all that it lacks. */
static bool mark_gaps(struct repair *repair, const struct ctf_clock *clock)
{
	/* The daemon outlived the latest packet. One flush may have been under way. */
	double lag = 2.0 * repair->flush_ns * clock->frequency / SECOND;
	u64 flushed = lag < repair->latest.end ? repair->latest.end - (u64)lag : 0;
	u64 now = wisp_now(clock->cycles);
	bool any = false, all = true;

	vector_for_each(buffer, &repair->buffers) {
		if (repair->has_programs_rest &&
		    string_after(buffer->folder, COVERAGE_PROGRAMS "/"))
			continue;
		any = true;
		all &= mark_gap(repair->top, buffer, whole_until(buffer, flushed), now);
	}
	return any ? all : repair->latest_fd >= 0 && mark_end(repair->latest_fd, &repair->latest);
}

void repair_end(struct repair *repair, const struct manifest *manifest, bool recovered)
{
	ACT_AS(&manifest->owner);

	if (recovered && repair->top >= 0)
		folder_sink_finish(repair->top, !mark_gaps(repair, &manifest->clock));
	cleanup_close(&repair->latest_fd);
	cleanup_close(&repair->top);
	vector_for_each(buffer, &repair->buffers) {
		free(buffer->folder);
		free(buffer->name);
		free(buffer->ends.items);
	}
	free(repair->buffers.items);
	free(repair->stored.items);
}

/* Returns where the next frame is, or 0. Any frame but a packet leaves @header as it was. */
static u64 read_frame(struct spool *spool, u64 position, struct ctf_packet_header *header)
{
	u8 bytes[sizeof(struct frame_header) + PATH_MAX];
	ssize_t got = spool_read(spool, position, bytes, sizeof(bytes));
	struct cursor start = cursor_over(bytes, max(got, 0));
	struct frame_header frame = cursor_get(&start, struct frame_header);

	if (frame.type == FRAME_PACKET) {
		cursor_string(&start);
		cursor_get(&start, struct ctf_file_limits);
		*header = cursor_get(&start, struct ctf_packet_header);
	}
	return start.failed ? 0 : position + sizeof(frame) + frame.size;
}

void repair_spool(struct manifest *manifest)
{
	ACT_AS(&manifest->owner);
	struct spool *spool;
	u64 position, count = 0;

	if (!*manifest->spool || spool_adopt(manifest->spool, &spool))
		return;
	position = spool->files.items[spool->files.count - min(spool->files.count, 2)];
	while (position < spool->end) {
		struct ctf_packet_header header = {};

		position = read_frame(spool, position, &header) ?: spool->end;
		if (header.magic)
			manifest->spooled[count++ % MANIFEST_SPOOLED_MAX] =
				(struct stored){ header.stream, header.end };
	}
	*manifest->spool = '\0';
	spool_free(spool);
}
