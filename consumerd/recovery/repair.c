// SPDX-License-Identifier: MIT
#include "consumerd/recovery/repair.h"

#include <sys/file.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/ctf/packet.h"
#include "consumerd/network/spool.h"

#define FOLDER_DEPTH_MAX 8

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
static void repair_stream(struct repair *repair, int fd)
{
	struct ctf_packet_header last;

	if (ctf_stream_repair(fd, &last) <= 0)
		return;
	*vector_add(&repair->stored) = (struct stored){ last.stream, last.end };
	if (repair->latest_fd < 0 || last.end > repair->latest.end) {
		cleanup_close(&repair->latest_fd);
		repair->latest_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		repair->latest = last;
	}
}

static void repair_folder(struct repair *repair, int fd, int depth)
{
	autoclosedir DIR *folder = folder_open(fd, ".");
	bool has_streams = !faccessat(fd, "metadata", F_OK, 0);
	const char *name;

	while ((name = folder_next(folder))) {
		autoclose int inner =
			openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		autoclose int file = openat(fd, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (inner >= 0 && depth < FOLDER_DEPTH_MAX)
			repair_folder(repair, inner, depth + 1);
		else if (file >= 0 && has_streams && *name != '.' && !string_is(name, "metadata"))
			repair_stream(repair, file);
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
	    faccessat(top, CTF_UNFINISHED_MARK, F_OK, 0))
		return;
	repair->top = steal_fd(top);
	repair_folder(repair, repair->top, 0);
}

void repair_end(struct repair *repair, const struct manifest *manifest, bool recovered)
{
	ACT_AS(&manifest->owner);

	if (recovered && repair->top >= 0)
		ctf_mark_finished(repair->top, repair->latest_fd < 0 || !mark_gap(repair->latest_fd,
										  &repair->latest));
	cleanup_close(&repair->latest_fd);
	cleanup_close(&repair->top);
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
