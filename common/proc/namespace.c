// SPDX-License-Identifier: MIT
#include "common/proc/namespace.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/proc/stat.h"
#include "common/proc/status.h"
#include "core/shm.h"

u32 process_namespace(pid_t pid, const char *kind)
{
	autofree char *path = pid ? string_printf("/proc/%d/ns/%s", pid, kind) :
				    string_printf("/proc/self/ns/%s", kind);
	struct stat namespace;

	return stat(path, &namespace) ? 0 : namespace.st_ino;
}

static s64 time_offset;

static void read_time_offset(void)
{
	time_offset = wisp_monotonic_offset(file_read_line(AT_FDCWD, WISP_TIME_OFFSETS).text);
}

s64 time_namespace_offset(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_time_offset);
	return time_offset;
}

bool processes_namespaced(struct stat *namespace)
{
	return !stat("/proc/self/ns/pid", namespace) && namespace->st_ino != FIRST_PID_NAMESPACE;
}

pid_t process_inner_pid(pid_t pid)
{
	struct proc_status status;

	return proc_status_read(pid, &status) && status.vpid ? (pid_t)status.vpid : pid;
}

/* The start time is read last. It reveals a reused id, unless ids wrap within a clock tick. */
bool proc_read_ids(u32 tid, u64 age, struct proc_ids *ids)
{
	u64 now = now_ns(CLOCK_BOOTTIME);
	u32 namespace = tid ? process_namespace(tid, "pid") : 0;
	struct proc_status status;
	struct proc_stat stat;

	if (!namespace || !proc_status_read(tid, &status) || !proc_stat_read(tid, &stat) ||
	    stat.starttime * (SECOND / sysconf(_SC_CLK_TCK)) + age > now)
		return false;
	*ids = (struct proc_ids){ status.vtid, status.vpid, namespace };
	return true;
}
