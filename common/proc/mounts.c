// SPDX-License-Identifier: MIT
#include "common/proc/mounts.h"

#include <poll.h>
#include <sys/sysmacros.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/scan.h"

#define MOUNTINFO "proc/self/mountinfo"
#define MOUNTINFO_SIZE_MAX (64 * MIB)

/* The kernel writes a blank, a newline or a backslash as a backslash and three octal digits. */
static char *unescape(char *word)
{
	char *to = word;

	for (const char *from = word; *from; to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0');
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return word;
}

static void parse_entry(struct mount_list *list, char *line)
{
	char *tail = strstr(line, " - ");
	unsigned int major_number, minor_number;
	struct mount_entry *mount;
	u64 id;

	if (!tail)
		return;
	*tail = '\0';
	tail += 3;
	id = strtoull(line, NULL, 10);
	scan_skip(&line, 2);
	if (sscanf(scan_word(&line), "%u:%u", &major_number, &minor_number) != 2)
		return;
	mount = vector_add(&list->entries);
	mount->id = id;
	mount->device = makedev(major_number, minor_number);
	mount->subtree = unescape(scan_word(&line));
	mount->path = unescape(scan_word(&line));
	mount->options = scan_word(&line);
	/* The source may be empty, so here each single blank separates. */
	mount->type = strsep(&tail, " ");
	mount->source = tail ? unescape(strsep(&tail, " ")) : "";
	mount->shared_options = tail ?: "";
}

static void read_entries(struct mount_list *list)
{
	char *rest, *line;

	list->entries.count = 0;
	list->error = file_read(list->root, MOUNTINFO, MOUNTINFO_SIZE_MAX, &list->text);
	rest = list->error ? NULL : list->text.bytes;
	while ((line = scan_line(&rest)))
		parse_entry(list, line);
}

void mount_list_open(struct mount_list *list, int root)
{
	*list = (struct mount_list){
		.root = root,
		.watch = openat(root, MOUNTINFO, O_RDONLY | O_CLOEXEC),
	};
	read_entries(list);
}

void mount_list_refresh(struct mount_list *list)
{
	struct pollfd change = { .fd = list->watch, .events = POLLPRI };

	if (list->error || poll(&change, 1, 0))
		read_entries(list);
}

void mount_list_close(struct mount_list *list)
{
	cleanup_close(&list->watch);
	text_free(&list->text);
	free(list->entries.items);
}

bool mount_has_option(const struct mount_entry *mount, const char *option)
{
	return scan_list_has(mount->options, option) ||
	       scan_list_has(mount->shared_options, option);
}

bool mount_is_local(const struct mount_entry *mount)
{
	/* A container's own root is an overlay; those of other containers only repeat a disk. */
	if (string_is(mount->type, "overlay"))
		return string_is(mount->path, "/");
	if (string_after(mount->path, "/sys/") || string_after(mount->path, "/proc/"))
		return false;
	if (scan_list_has("fuseblk,gfs2,ocfs2", mount->type))
		return false;
	return major(mount->device) || scan_list_has("tmpfs,btrfs,zfs,bcachefs,ubifs", mount->type);
}
