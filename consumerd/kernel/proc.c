// SPDX-License-Identifier: MIT
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "consumerd/kernel/proc.h"

#define PF_KTHREAD 0x200000

/* As proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_PROCESSOR = 39
};

bool proc_read_thread(u32 tid, struct proc_thread *thread)
{
	autofree char *path = string_printf("/proc/%u/task/%u/stat", tid, tid);
	autotext struct text stat = {};
	char *name, *rest, *fields[STAT_PROCESSOR + 1];

	if (file_read(AT_FDCWD, path, 4 * KIB, &stat) || !stat.length)
		return false;
	name = strchr(stat.bytes, '(');
	rest = strrchr(stat.bytes, ')'); /* the name may hold anything */
	if (!name || !rest || !rest[1])
		return false;
	*rest = 0;
	rest += 2;
	for (size_t number = STAT_STATE; number < ARRAY_SIZE(fields); number++)
		fields[number] = strsep(&rest, " ") ?: "";
	*thread = (struct proc_thread){
		.state = *fields[STAT_STATE],
		.in_kernel = strtoul(fields[STAT_FLAGS], NULL, 10) & PF_KTHREAD,
		.ppid = atoi(fields[STAT_PPID]),
		.cpu = atoi(fields[STAT_PROCESSOR]),
	};
	strncpy(thread->name, name + 1, sizeof(thread->name) - 1);
	return true;
}
