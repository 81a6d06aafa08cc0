// SPDX-License-Identifier: MIT
#include "common/ctf/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"
#include "common/base/units.h"
#include "common/ctf/metadata.h"

#define FOLDER_DEPTH_MAX 10

int ctf_folder_open(int top, const char *path)
{
	return path_open_folder(top, path, CTF_FOLDER_MODE, NO_LINKS);
}

int ctf_metadata_store(int folder, const void *text, size_t size)
{
	return file_replace(folder, "metadata", CTF_FILE_MODE, text, size);
}

int ctf_gap_store(int folder, const char *name, struct ctf_packet_header header, u64 begin, u64 end)
{
	struct ctf_stream stream;
	int error;

	unlinkat(folder, name, 0);
	error = ctf_stream_create(&stream, folder, name, (struct ctf_file_limits){}) ?:
			ctf_stream_put(&stream, &header, begin, &(struct text){});
	header.sequence++;
	error = error ?: ctf_stream_put(&stream, &header, end, &(struct text){});
	ctf_stream_close(&stream);
	return error;
}

static void list_streams(int at, const char *path, int depth)
{
	autoclose int fd = openat(at, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	autofree struct dirent **entries = NULL;
	bool wanted = depth < FOLDER_DEPTH_MAX && !file_exists(fd, CTF_STREAM_LIST);
	int count = wanted ? scandirat(fd, ".", &entries, NULL, alphasort) : 0;
	autotext struct text list = {};
	struct stat status;

	for (int i = 0; i < count; i++) {
		autofree struct dirent *entry = entries[i];
		const char *name = entry->d_name;

		if (*name == '.' || string_is(name, "metadata") || strchr(name, '\n') ||
		    fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		if (S_ISDIR(status.st_mode))
			list_streams(fd, name, depth + 1);
		else if (S_ISREG(status.st_mode))
			text_printf(&list, "%lld %s\n", (long long)status.st_size, name);
	}
	if (list.length && file_exists(fd, "metadata"))
		file_replace(fd, CTF_STREAM_LIST, CTF_FILE_MODE, list.bytes, list.length);
}

void ctf_list_streams(int folder)
{
	list_streams(folder, ".", 0);
}

int ctf_chunk_move(int top, const char *chunk, const char *const *names)
{
	autoclose int folder = ctf_folder_open(top, chunk);

	if (folder < 0)
		return folder;
	for (; *names; names++)
		if (renameat(top, *names, folder, *names) && errno != ENOENT)
			return fail_errno("cannot move '%s' into '%s'", *names, chunk);
	return 0;
}

int ctf_chunk_remove(int top, const char *chunk)
{
	autofree char *path = path_parent(chunk);
	autoclose int parent = path_open_folder(top, path, 0, NO_LINKS);

	if (parent < 0)
		return parent == -ENOENT ? 0 : parent;
	return folder_remove(parent, path_last_name(chunk));
}

void ctf_declare_wall_clock_trace(struct text *metadata, const char *domain, const char *name,
				  struct ctf_packet_header *header)
{
	struct ctf_trace_facts facts = { .domain = domain,
					 .name = name,
					 .clock = { .frequency = SECOND } };

	ctf_new_uuid(facts.uuid);
	*header = (struct ctf_packet_header){};
	memcpy(header->uuid, facts.uuid, CTF_UUID_SIZE);
	ctf_declare_trace(metadata, &facts);
	ctf_declare_stream(metadata, 0, NULL);
}

/* Nobody knows when the events went missing, so the gap reaches from 1970 to now. */
static int store_gap(int folder)
{
	struct ctf_packet_header header;
	autotext struct text metadata = {};

	ctf_declare_wall_clock_trace(&metadata, "gap", "incomplete", &header);
	return ctf_gap_store(folder, CTF_GAP_STREAM, header, 0, now_ns(CLOCK_REALTIME)) ?:
		       ctf_metadata_store(folder, metadata.bytes, metadata.length);
}

/* A full disk has room only for the mark. `wisp export` then adds this sub-trace to its copy. */
static void add_gap_subtrace(int top)
{
	autoclose int folder = ctf_folder_open(top, CTF_GAP_FOLDER);

	if (folder >= 0 && !file_exists(folder, "metadata") && store_gap(folder))
		folder_remove(top, CTF_GAP_FOLDER);
}

int ctf_mark_begun(int top)
{
	unlinkat(top, CTF_INCOMPLETE_MARK, 0);
	folder_remove(top, CTF_GAP_FOLDER);
	return mknodat(top, CTF_UNFINISHED_MARK, S_IFREG | CTF_FILE_MODE, 0);
}

bool ctf_is_unfinished(int top)
{
	return file_exists(top, CTF_UNFINISHED_MARK);
}

void ctf_mark_finished(int top, bool incomplete)
{
	if (!incomplete) {
		unlinkat(top, CTF_UNFINISHED_MARK, 0);
		return;
	}
	add_gap_subtrace(top);
	renameat(top, CTF_UNFINISHED_MARK, top, CTF_INCOMPLETE_MARK);
}

int ctf_mark_incomplete(int top)
{
	add_gap_subtrace(top);
	return mknodat(top, CTF_INCOMPLETE_MARK, S_IFREG | CTF_FILE_MODE, 0);
}
