// SPDX-License-Identifier: MIT
/*
 * Copies stored traces to a reader, and for a follower whatever they gain. It works from the files,
 * so a slow reader costs no memory and never holds up a sender.
 *
 * Rotation moves folders while they are being read. So files and folders are known by their inode,
 * and each keeps, in the reader's copy, the name under which it was first seen.
 */
#include <poll.h>
#include <unistd.h>

#include "collectord/server.h"
#include "collectord/store.h"
#include "common/base/inode.h"

#define PART_BYTES MIB
#define POLL_MS 1
#define REST_PER_WORK 4 /* so that a follower of a large tree takes a fifth of a CPU at most */
#define HEARTBEAT (2 * SECOND)

/* These are replaced rather than appended to. */
static const char *const whole_files[] = { CLOCK_FILE, CTF_INCOMPLETE_MARK, "metadata" };

struct copied_path {
	char *name;
	u64 sent;				     /* of a stream file */
	struct inode whole[ARRAY_SIZE(whole_files)]; /* in a folder: the versions sent */
	bool complete;
};

struct download {
	struct link *link;
	bool follows;
	struct map nodes; /* by inode */
	struct map names; /* in the reader's copy: how many nodes have asked for each */
	struct text bytes;
	struct text frame;
};

static bool examine(int at, const char *name, struct statx *status)
{
	return !statx(at, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, INODE_STATX, status);
}

static char *name_in(const struct copied_path *parent, const char *name)
{
	return string_printf("%s%s%s", parent->name, *parent->name ? "/" : "", name);
}

static struct copied_path *node_of(struct download *download, const struct statx *status,
				   const struct copied_path *parent, const char *name)
{
	struct inode inode = inode_of(status);
	struct copied_path *node = map_get(&download->nodes, inode, struct copied_path);

	if (!node->name) {
		autofree char *path = name_in(parent, name);
		u64 namesakes = (*map_get_string(&download->names, path, u64))++;

		node->name = string_printf(namesakes ? "%s+%llu" : "%s", path, namesakes);
	}
	return node;
}

static int send_bytes(struct download *download, enum frame_type type, const char *name)
{
	download->frame.length = 0;
	text_add(&download->frame, name, strlen(name) + 1);
	bytes_pack(&download->frame, download->bytes.bytes, download->bytes.length);
	return link_send(download->link, type, download->frame.bytes, download->frame.length);
}

static int send_whole_files(struct download *download, int folder, struct copied_path *node)
{
	int error = 0;

	for (size_t i = 0; !error && i < ARRAY_SIZE(whole_files); i++) {
		autofree char *name = NULL;
		struct inode version;
		struct statx status;

		if (!examine(folder, whole_files[i], &status) || !S_ISREG(status.stx_mode))
			continue;
		/* Two versions can share an inode and a tick of the clock, but then not a size. */
		version = inode_of(&status);
		version.born += status.stx_size;
		if (!inode_compare(&version, &node->whole[i]) ||
		    file_read(folder, whole_files[i], PACK_BYTES_MAX, &download->bytes))
			continue;
		node->whole[i] = version;
		name = name_in(node, whole_files[i]);
		error = send_bytes(download, FRAME_WHOLE_FILE, name);
	}
	return error;
}

/* Leaves out a packet that is still being written. Damage is passed on as it is. */
static u64 end_of_packets(int fd, u64 from, u64 size)
{
	return ctf_skip_packets(fd, &from, size, &(struct ctf_packet_header){}) < 0 ? size : from;
}

/* The metadata is sent after the size was read, so it declares all that these packets hold. */
static int send_growth(struct download *download, int folder, struct copied_path *parent,
		       const char *name, struct copied_path *file, u64 size)
{
	autoclose int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	u64 end = end_of_packets(fd, file->sent, size);
	int error = send_whole_files(download, folder, parent);

	while (!error && file->sent < end) {
		size_t wanted = min(end - file->sent, PART_BYTES);
		ssize_t got;

		download->bytes.length = 0;
		got = pread(fd, text_reserve(&download->bytes, wanted), wanted, file->sent);
		if (got <= 0)
			return fail(-EIO, "cannot read '%s'", file->name);
		download->bytes.length = got;
		file->sent += got;
		error = send_bytes(download, FRAME_FILE_PART, file->name);
	}
	return error;
}

/* A session that has ended, or a chunk, whose clock is the last thing to be put in it. */
static bool is_complete(int folder)
{
	return file_exists(folder, SENDER_FILE) ? !ctf_is_unfinished(folder) :
						  file_exists(folder, CLOCK_FILE);
}

/* A follower waits for a disconnected sender. A one-time copy is marked as incomplete instead. */
static int mark_if_sender_is_gone(struct download *download, int folder,
				  const struct copied_path *node)
{
	autofree char *name = NULL;

	if (download->follows || store_is_connected(folder) || !ctf_is_unfinished(folder))
		return 0;
	name = name_in(node, CTF_INCOMPLETE_MARK);
	download->bytes.length = 0;
	return send_bytes(download, FRAME_WHOLE_FILE, name);
}

static int send_folder(struct download *download, int at, const char *path,
		       const struct copied_path *parent, int depth, bool *complete)
{
	autoclosedir DIR *entries = depth < TREE_DEPTH_MAX ? folder_open(at, path) : NULL;
	int folder = entries ? dirfd(entries) : -1, error;
	struct statx status;
	struct copied_path *node;

	if (!examine(folder, "", &status))
		return 0;
	node = node_of(download, &status, parent, depth ? path : "");
	*complete = node->complete;
	if (node->complete)
		return 0;
	node->complete = is_complete(folder);
	error = mark_if_sender_is_gone(download, folder, node) ?:
			send_whole_files(download, folder, node);
	for (const char *name; !error && (name = folder_next(entries));) {
		struct copied_path *file;

		if (*name == '.' || string_is(name, "metadata") || !examine(folder, name, &status))
			continue;
		if (S_ISDIR(status.stx_mode))
			error = send_folder(download, folder, name, node, depth + 1,
					    &(bool){ false });
		file = S_ISREG(status.stx_mode) ? node_of(download, &status, node, name) : NULL;
		if (file && file->sent < status.stx_size)
			error = send_growth(download, folder, node, name, file, status.stx_size);
	}
	*complete = node->complete;
	return error;
}

static int send_tree(struct download *download, const char *path, bool *complete)
{
	autoclose int top = path_open_folder(collector.top, path, 0, NO_LINKS);

	return top < 0 ? 0 :
			 send_folder(download, top, ".", &(struct copied_path){ .name = "" }, 0,
				     complete);
}

static int send_caught_up(struct download *download, bool ended)
{
	return link_send_json(download->link, FRAME_CAUGHT_UP, json_pack("{sb}", "ended", ended));
}

/* A follower says nothing after its hello, so any input means that it has left. */
static int follow(struct download *download, const char *path)
{
	struct pollfd fds[] = { { download->link->fd, POLLIN }, { collector.stop, POLLIN } };
	u64 seen = 0, reported = 0;
	bool complete = false;
	int error = 0, rest_ms = 0;

	while (!error && !complete && poll(fds, ARRAY_SIZE(fds), rest_ms) <= 0) {
		u64 changes = smp_load_acquire(&store_changes), now = now_ns(CLOCK_MONOTONIC);
		u64 work = now_ns(CLOCK_THREAD_CPUTIME_ID);

		if (changes != seen || !reported)
			error = send_tree(download, path, &complete);
		work = reported ? now_ns(CLOCK_THREAD_CPUTIME_ID) - work : 0;
		rest_ms = POLL_MS + REST_PER_WORK * work / MILLISECOND;
		seen = changes;
		if (!error && (complete || !reported || now - reported > HEARTBEAT)) {
			error = send_caught_up(download, complete);
			reported = now;
		}
	}
	return error;
}

/* The second pass finds what a rotation has moved behind the first. */
static int copy(struct download *download, const char *path)
{
	bool complete;
	int error = send_tree(download, path, &complete) ?: send_tree(download, path, &complete);

	return error ?: send_caught_up(download, true);
}

static int serve_reader(struct collector_client *client)
{
	const char *path = json_get_string(client->hello, "path") ?: "";
	bool follows = json_get_bool(client->hello, "follow");
	struct download download = { &client->link, follows };
	int error = *path ? check_relative_path(path) : 0;

	if (!error && !follows && *path && faccessat(collector.top, path, F_OK, 0))
		return fail(-ENOENT, "there is no '%s' here; 'wisp list URL' shows what there is",
			    path);
	error = error ?: link_send_json(download.link, FRAME_WELCOME, json_object());
	error = error ?: follows ? follow(&download, path) : copy(&download, path);
	map_for_each(struct copied_path, node, &download.nodes)
		free(node->name);
	map_free(&download.nodes);
	map_free(&download.names);
	text_free(&download.bytes);
	text_free(&download.frame);
	return error;
}

TABLE_ROW(role, read) = { "read", serve_reader };
