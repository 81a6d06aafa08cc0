// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/proc.h"

#include "common/proc/stat.h"

bool proc_read_thread(u32 tid, struct proc_thread *thread)
{
	struct proc_stat stat;

	if (!proc_stat_read(tid, &stat))
		return false;
	*thread = (struct proc_thread){ {},	   stat.state,	   stat.kernel_thread,
					stat.ppid, stat.processor, stat.starttime };
	memcpy(thread->name, stat.name, sizeof(thread->name) - 1);
	return true;
}
