// SPDX-License-Identifier: MIT OR GPL-2.0
#include <linux/hash.h>
#include <linux/mm_types.h>
#include <linux/sched.h>

#include "kmod/exec.h"

#define BUCKET_BITS 12
#define NEIGHBOURS 16 /* entries from its bucket on, where a task's call may be */

/* By task, since its id may change on the way. Only the owner touches the rest of an entry. */
static struct kept_exec {
	struct task_struct *owner;
	u64 execs; /* the task's count of them */
	u64 arguments[6];
} kept[(1 << BUCKET_BITS) + NEIGHBOURS] ____cacheline_aligned;

/* Makes the current task the owner of an entry that @owner has, if there is one. */
static struct kept_exec *claim(struct task_struct *owner)
{
	struct kept_exec *bucket = &kept[hash_ptr(current, BUCKET_BITS)];

	for (struct kept_exec *each = bucket; each < bucket + NEIGHBOURS; each++)
		if (READ_ONCE(each->owner) == owner &&
		    cmpxchg(&each->owner, owner, current) == owner)
			return each;
	return NULL;
}

void wisp_exec_keep(u32 slot, const struct wisp_raw_syscall *entry)
{
	struct kept_exec *each = claim(current) ?: claim(NULL);

	if (!each)
		return;
	each->execs = current->self_exec_id;
	for (size_t i = 0; i < ARRAY_SIZE(each->arguments); i++)
		each->arguments[i] =
			entry->arguments[i] & (slot < WISP_SYSCALLS ? U64_MAX : U32_MAX);
}

/* The result does not say whether the memory is new: an exec may only check, or fail halfway. */
bool wisp_exec_take(u32 slot, long result, struct wisp_raw_syscall *late)
{
	struct kept_exec *each = claim(current);
	bool replaced;

	if (!each)
		return false;
	replaced = each->execs != current->self_exec_id;
	memcpy(late->arguments, each->arguments, sizeof(late->arguments));
	smp_store_release(&each->owner, NULL); /* pairs with the cmpxchg() in claim() */
	late->pointer_size = slot < WISP_SYSCALLS ? sizeof(u64) : sizeof(u32);
	if (replaced && !result)
		wisp_point_at_new_stack(late, slot, current->mm->start_stack, current->mm->env_end);
	return !replaced || !result;
}

void wisp_exec_forget_all(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		WRITE_ONCE(kept[i].owner, NULL);
}
