// SPDX-License-Identifier: MIT
#include "common/proc/stat.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"

#define PF_KTHREAD 0x00200000

/* As proc(5) numbers them. */
enum stat_field {
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_MINFLT = 10,
	STAT_MAJFLT = 12,
	STAT_UTIME = 14,
	STAT_STIME = 15,
	STAT_CUTIME = 16,
	STAT_CSTIME = 17,
	STAT_NUM_THREADS = 20,
	STAT_STARTTIME = 22,
	STAT_VSIZE = 23,
	STAT_RSS = 24,
	STAT_PROCESSOR = 39,
	STAT_BLKIO = 42,
};

/* The sampler calls this for every running process, so it avoids strtoull(). Signs are dropped. */
static bool parse_fields(const char *at, u64 *fields)
{
	for (int field = STAT_PPID; field <= STAT_BLKIO; field++) {
		if (*at != ' ')
			return false;
		at += at[1] == '-' ? 2 : 1;
		if (*at < '0' || *at > '9')
			return false;
		for (fields[field] = 0; *at >= '0' && *at <= '9'; at++)
			fields[field] = fields[field] * 10 + (*at - '0');
	}
	return true;
}

bool proc_stat_parse(const char *text, struct proc_stat *stat)
{
	/* The name may hold anything, so it ends at the last parenthesis of the whole file. */
	const char *name = text ? strchr(text, '(') : NULL, *end = name ? strrchr(name, ')') : NULL;
	u64 fields[STAT_BLKIO + 1];

	if (!end || end[1] != ' ' || !end[2] || !parse_fields(end + 3, fields))
		return false;
	*stat = (struct proc_stat){
		.state = end[2],
		.kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD,
		.ppid = fields[STAT_PPID],
		.processor = fields[STAT_PROCESSOR],
		.num_threads = fields[STAT_NUM_THREADS],
		.minflt = fields[STAT_MINFLT],
		.majflt = fields[STAT_MAJFLT],
		.utime = fields[STAT_UTIME],
		.stime = fields[STAT_STIME],
		.cutime = fields[STAT_CUTIME],
		.cstime = fields[STAT_CSTIME],
		.starttime = fields[STAT_STARTTIME],
		.vsize = fields[STAT_VSIZE],
		.rss = fields[STAT_RSS],
		.delayacct_blkio_ticks = fields[STAT_BLKIO],
	};
	memcpy(stat->name, name + 1, min((size_t)(end - name - 1), sizeof(stat->name) - 1));
	return true;
}

bool proc_stat_read(pid_t tid, struct proc_stat *stat)
{
	autofree char *path = string_printf("/proc/%d/task/%d/stat", tid, tid);
	autotext struct text content = {};

	return !file_read(AT_FDCWD, path, 4 * KIB, &content) &&
	       proc_stat_parse(text_string(&content), stat);
}
