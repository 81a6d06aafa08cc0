// SPDX-License-Identifier: MIT
/* Block devices and file systems. */
#include <linux/stat.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "monitor/sampler/poll.h"

#define SECTOR 512 /* in these counters, whatever the device's own size */

/* Kernels before 4.18 stop after the eleventh column, those before 5.5 after the fifteenth. */
static const struct scan_key diskstats_columns[] = {
	{ "reads", COUNTER_disk_reads },
	{ "reads merged" },
	{ "sectors read", COUNTER_disk_read, SECTOR },
	{ "time reading", COUNTER_disk_reading, 1e-3 },
	{ "writes", COUNTER_disk_writes },
	{ "writes merged" },
	{ "sectors written", COUNTER_disk_written, SECTOR },
	{ "time writing", COUNTER_disk_writing, 1e-3 },
	{ "in flight", COUNTER_disk_in_flight },
	{ "time busy", COUNTER_disk_busy, 1e-3 },
	{ "weighted time", COUNTER_disk_weighted, 1e-3 },
	{ "discards", COUNTER_disk_discards },
	{ "discards merged" },
	{ "sectors discarded" },
	{ "time discarding" },
	{ "flushes", COUNTER_disk_flushes },
	{},
};

static void scan_disk(struct counter_sampler *sampler, char *line)
{
	autofree char *folder = NULL, *partition = NULL;
	struct disk_row *disk;
	const char *name;

	scan_skip(&line, 2);
	name = scan_word(&line);
	if (!line[strspn(line, " 0")])
		return;
	/* sysfs spells cciss/c0d0 as cciss!c0d0. */
	folder = string_copy(name);
	for (char *slash = folder; (slash = strchr(slash, '/'));)
		*slash = '!';
	partition = string_printf("sys/class/block/%s/partition", folder);
	if (!faccessat(sampler->root, partition, F_OK, 0))
		return;
	disk = row_add(sampler->now, disk, name);
	disk->row.fresh = sampler->before && !sampler->before->reasons[COUNTER_disk_device];
	scan_columns(line, diskstats_columns, (struct scan_target){ .row = disk });
	disk->errors = poll_number(sampler, "sys/class/block/%s/device/ioerr_cnt", folder);
	if (isnan(disk->errors))
		counter_explain(sampler->now, COUNTER_disk_errors, "only SCSI and SATA count them");
}

void poll_disks(struct counter_sampler *sampler)
{
	autofree char *text =
		string_copy(poll_read_for(sampler, "proc/diskstats", COUNTER_disk_device));
	char *rest = text, *line;

	while ((line = scan_line(&rest)))
		scan_disk(sampler, line);
}

static double ext4_errors(struct counter_sampler *sampler, const struct mount_entry *mount)
{
	autofree char *link =
		string_printf("sys/dev/block/%u:%u", major(mount->device), minor(mount->device));
	char target[512] = {};

	if (!string_after(mount->type, "ext") ||
	    readlinkat(sampler->root, link, target, sizeof(target) - 1) < 0)
		return NAN;
	return poll_number(sampler, "sys/fs/ext4/%s/errors_count", basename(target));
}

/* Whether its path leads into another mount, which lies on top. Linux tells from 5.8 on. */
static bool is_covered(const struct mount_entry *mount, int fd)
{
	struct statx status;

	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) &&
	       status.stx_mask & STATX_MNT_ID && status.stx_mnt_id != mount->id;
}

/* False when it is out of reach here; another of its mounts may not be. */
static bool measure_filesystem(struct counter_sampler *sampler, const struct mount_entry *mount)
{
	autoclose int fd = openat(sampler->root, mount_relative_path(mount), O_PATH | O_CLOEXEC);
	struct filesystem_row *filesystem;
	struct statvfs space;

	if (fd < 0 ? errno == ENOENT : sampler->live && is_covered(mount, fd))
		return false;
	if (fd < 0 || fstatvfs(fd, &space)) {
		counter_explain(sampler->now, COUNTER_filesystem_used, "cannot examine %s: %m",
				mount->path);
		row_add(sampler->now, filesystem, mount->path, mount->type);
		return false;
	}
	if (!space.f_blocks)
		return true;
	filesystem = row_add(sampler->now, filesystem, mount->path, mount->type);
	filesystem->size = (double)space.f_blocks * space.f_frsize;
	filesystem->free = (double)space.f_bfree * space.f_frsize;
	filesystem->available = (double)space.f_bavail * space.f_frsize;
	filesystem->inodes = space.f_files;
	filesystem->inodes_free = space.f_ffree;
	filesystem->errors = ext4_errors(sampler, mount);
	if (isnan(filesystem->errors))
		counter_explain(sampler->now, COUNTER_filesystem_errors, "only ext4 counts them");
	return true;
}

/*
 * A service sees most mounts read-only, so only the file system's own flag counts. That flag is
 * also what errors=remount-ro sets, and then the errors must stay in view.
 */
static bool is_meant_for_writing(struct counter_sampler *sampler, const struct mount_entry *mount)
{
	return !string_after(mount->shared_options, "ro") || ext4_errors(sampler, mount) > 0;
}

void poll_filesystems(struct counter_sampler *sampler)
{
	automap struct map measured = {}; /* a set of devices */

	mount_list_refresh(&sampler->mounts);
	if (sampler->mounts.error)
		counter_explain(sampler->now, COUNTER_filesystem_mount,
				"cannot read /proc/self/mountinfo: %s",
				strerror(-sampler->mounts.error));
	vector_for_each(mount, &sampler->mounts.entries)
		if (!map_look(&measured, mount->device) && mount_is_local(mount) &&
		    is_meant_for_writing(sampler, mount) && measure_filesystem(sampler, mount))
			map_add(&measured, &mount->device, sizeof(mount->device), 0);
}
