// SPDX-License-Identifier: MIT
#include "common/proc/stat.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"

#define PF_KTHREAD 0x00200000
#define FIRST_NUMBER 4 /* fields are numbered as in proc(5) */
#define LAST_NUMBER 42

/* The sampler calls this for every running process, so it avoids strtoull(). Signs are dropped. */
static bool parse_fields(const char *at, u64 *fields)
{
	for (int field = FIRST_NUMBER; field <= LAST_NUMBER; field++) {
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
	u64 fields[LAST_NUMBER + 1];

	if (!end || end[1] != ' ' || !end[2] || !parse_fields(end + 3, fields))
		return false;
	*stat = (struct proc_stat){
		.state = end[2],
		.kernel_thread = fields[9] & PF_KTHREAD,
		.ppid = fields[4],
		.processor = fields[39],
		.num_threads = fields[20],
		.minflt = fields[10],
		.majflt = fields[12],
		.utime = fields[14],
		.stime = fields[15],
		.cutime = fields[16],
		.cstime = fields[17],
		.starttime = fields[22],
		.vsize = fields[23],
		.rss = fields[24],
		.delayacct_blkio_ticks = fields[42],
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
