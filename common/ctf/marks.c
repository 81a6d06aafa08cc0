// SPDX-License-Identifier: MIT
/* The hidden files that say how a trace ended. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/path.h"
#include "common/base/units.h"
#include "common/ctf/metadata.h"

#define FILE_MODE 0640
#define FOLDER_MODE 0750
#define FOLDER_DEPTH_MAX 8

/* An output may also hold what is not ours, so only these are entered at its top. */
static const char *const source_folders[] = { "kernel", "ust", "probes", "profile", "counters" };

static bool exists(int folder, const char *name)
{
	return !fstatat(folder, name, &(struct stat){}, AT_SYMLINK_NOFOLLOW);
}

bool ctf_holds_a_trace(int folder)
{
	for (size_t i = 0; i < ARRAY_SIZE(source_folders); i++)
		if (exists(folder, source_folders[i]))
			return true;
	return exists(folder, "metadata") || exists(folder, "archives");
}

static void list_streams(int at, const char *path, int depth)
{
	autoclose int fd = openat(at, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	autofree struct dirent **entries = NULL;
	int count = depth < FOLDER_DEPTH_MAX ? scandirat(fd, ".", &entries, NULL, alphasort) : 0;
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
	if (list.length && exists(fd, "metadata"))
		file_replace(fd, CTF_STREAM_LIST, FILE_MODE, list.bytes, list.length);
}

void ctf_list_streams(int folder)
{
	list_streams(folder, ".", 0);
}

/* Nobody knows when the events went missing, so the gap reaches from 1970 to now. */
static int store_gap(int folder)
{
	struct ctf_trace_facts facts = { .domain = "gap",
					 .name = "incomplete",
					 .clock = { .frequency = SECOND } };
	struct ctf_packet_header headers[2];
	autotext struct text metadata = {};

	ctf_new_uuid(facts.uuid);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		u64 time = i * now_ns(CLOCK_REALTIME);
		struct ctf_packet packet = { { .begin = time, .end = time, .sequence = 2 * i } };

		memcpy(packet.header.uuid, facts.uuid, CTF_UUID_SIZE);
		ctf_packet_finish(&packet);
		headers[i] = packet.header;
	}
	ctf_declare_trace(&metadata, &facts);
	ctf_declare_stream(&metadata, 0, NULL);
	return file_replace(folder, CTF_GAP_STREAM, FILE_MODE, headers, sizeof(headers)) ?:
		       ctf_metadata_store(folder, metadata.bytes, metadata.length);
}

/* On a full disk only the mark can be had, and `wisp export` adds this to its copy. */
static void show_gap(int top)
{
	autoclose int folder = path_open_folder(top, CTF_GAP_FOLDER, FOLDER_MODE, NO_LINKS);

	if (folder >= 0 && faccessat(folder, "metadata", F_OK, 0) && store_gap(folder))
		folder_remove(top, CTF_GAP_FOLDER);
}

void ctf_mark_begun(int folder)
{
	unlinkat(folder, CTF_INCOMPLETE_MARK, 0);
	folder_remove(folder, CTF_GAP_FOLDER);
	mknodat(folder, CTF_UNFINISHED_MARK, S_IFREG | FILE_MODE, 0);
}

void ctf_mark_finished(int folder, bool incomplete)
{
	for (size_t i = 0; i < ARRAY_SIZE(source_folders); i++)
		list_streams(folder, source_folders[i], 0);
	if (!incomplete) {
		unlinkat(folder, CTF_UNFINISHED_MARK, 0);
		return;
	}
	show_gap(folder);
	renameat(folder, CTF_UNFINISHED_MARK, folder, CTF_INCOMPLETE_MARK);
}

int ctf_mark_incomplete(int folder)
{
	show_gap(folder);
	return mknodat(folder, CTF_INCOMPLETE_MARK, S_IFREG | FILE_MODE, 0);
}
