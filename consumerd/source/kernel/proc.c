// SPDX-License-Identifier: MIT
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/proc/maps.h"
#include "consumerd/source/kernel/proc.h"

#define PF_KTHREAD 0x200000

/* As proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_STARTED = 22,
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
		.started = strtoull(fields[STAT_STARTED], NULL, 10),
	};
	strncpy(thread->name, name + 1, sizeof(thread->name) - 1);
	return true;
}

/* The start is read last, and tells a newer thread unless ids go round within a clock tick. */
bool proc_read_ids(u32 tid, u64 age, struct proc_ids *ids)
{
	autofree char *path = string_printf("/proc/%u", tid);
	autotext struct text status = {};
	autoclose int folder = -1;
	struct proc_thread thread;
	struct timespec now;
	struct stat space;

	clock_gettime(CLOCK_BOOTTIME, &now);
	folder = open(path, O_PATH | O_CLOEXEC);
	if (folder < 0 || file_read(folder, "status", MIB, &status) ||
	    fstatat(folder, "ns/pid", &space, 0) || !proc_read_thread(tid, &thread) ||
	    thread.started * (SECOND / sysconf(_SC_CLK_TCK)) + age >
		    now.tv_sec * SECOND + now.tv_nsec)
		return false;
	*ids = (struct proc_ids){ status_inner_id(&status, "\nNSpid:", 0),
				  status_inner_id(&status, "\nNStgid:", 0), space.st_ino };
	return true;
}
