// SPDX-License-Identifier: MIT
/* The host's side of core/fetch.h: what the module reads at the hit comes from the sample here. */
#include <arpa/inet.h>

#include "consumerd/source/kernel/perf/backend.h"
#include "core/code_set.h"

static const struct task *task_of(const struct kernel_sample *sample)
{
	return sample_task(&sample->perf->context, sample->perf->context.tid);
}

bool fact_is_known(enum wisp_fact fact)
{
	return fact <= WISP_FACT_VTID || fact == WISP_FACT_CPU || fact == WISP_FACT_INTERRUPT ||
	       fact == WISP_FACT_INTERRUPTIBLE || fact == WISP_FACT_NEED_RESCHEDULE ||
	       fact >= WISP_FACT_THREAD_PID;
}

static u32 global_pid(const struct kernel_sample *sample)
{
	const struct sample_context *context = &sample->perf->context;
	const u32 *global_ids = sample->link->global_ids;

	if (context->pid == context->tid)
		return sample->common.tid;
	return global_ids ? global_ids[context->pid % WISP_TIDS_MAX] : context->pid;
}

/* @tid is global. */
static const struct proc_ids *ids_of(struct kernel_sample *sample, u32 tid)
{
	const struct sample_context *context = &sample->perf->context;
	struct perf_link *link = sample->link;
	u32 local = !link->local_ids ? tid : tid == sample->common.tid ? context->tid : 0;

	if (sample->named_tid == tid)
		return &sample->named;
	sample->named_tid = tid;
	sample->named = (struct proc_ids){};
	if (local)
		proc_read_ids(local, perf_reader_now(&link->target->reader) - context->perf_time,
			      &sample->named);
	return &sample->named;
}

u64 wisp_host_fact(struct wisp_fetch *fetch, enum wisp_fact fact)
{
	struct kernel_sample *sample = fetch->host;
	u8 flags = sample->common.flags;

	if (fact >= WISP_FACT_COUNTER)
		return sample_count(&sample->link->asked, sample->perf, fact);
	switch (fact) {
	case WISP_FACT_PID:
		return global_pid(sample);
	case WISP_FACT_TID:
		return sample->common.tid;
	case WISP_FACT_VPID:
		return sample->perf->context.pid;
	case WISP_FACT_VTID:
		return sample->perf->context.tid;
	case WISP_FACT_PPID:
		return sample->perf->context.tid ? task_of(sample)->ppid : 0;
	case WISP_FACT_THREAD_PID: /* only a fork asks */
		return task_of(sample)->last_child;
	case WISP_FACT_THREAD_VTID:
		return ids_of(sample, fetch->value)->vtid;
	case WISP_FACT_THREAD_VPID:
		return ids_of(sample, fetch->value)->vpid;
	case WISP_FACT_THREAD_PID_NS:
		return ids_of(sample, fetch->value)->pid_ns;
	case WISP_FACT_CPU:
		return sample->perf->context.cpu;
	case WISP_FACT_INTERRUPT:
		return flags & FLAG_NMI ? 3 : flags & FLAG_HARDIRQ ? 2 : !!(flags & FLAG_SOFTIRQ);
	case WISP_FACT_INTERRUPTIBLE:
		return !(flags & FLAG_IRQS_OFF);
	default:
		return !!(flags & FLAG_NEED_RESCHEDULE);
	}
}

void wisp_host_procname(struct wisp_fetch *fetch, u8 *to)
{
	struct kernel_sample *sample = fetch->host;

	if (likely(sample->common.tid)) {
		const struct task *task = task_of(sample);

		sample->name_in_doubt = task->name_in_doubt;
		memcpy(to, task->name, WISP_COMM_SIZE);
	} else {
		memset(to, 0, WISP_COMM_SIZE);
		snprintf((char *)to, WISP_COMM_SIZE, "swapper/%hu", sample->perf->context.cpu);
	}
}

void wisp_host_note_code(struct wisp_fetch *fetch, u64 address)
{
	const struct kernel_sample *sample = fetch->host;

	wisp_code_add(sample->link->code, address);
}

u32 wisp_host_stack(struct wisp_fetch *fetch, bool user, u8 *to)
{
	const struct kernel_sample *sample = fetch->host;
	u64 frames[WISP_STACK_MAX];
	u32 count = 0;

	if (user && sample->link->watch.stacks)
		count = stacks_unwind(sample->link->target->stacks, &sample->perf->context,
				      sample->user_stack, frames, WISP_STACK_MAX);
	for (u64 i = 0; !user && i < sample->perf->callchain_size && count < WISP_STACK_MAX; i++) {
		if (sample->perf->callchain[i] <
		    (u64)PERF_CONTEXT_MAX) { /* not one of perf's markers */
			frames[count++] = sample->perf->callchain[i];
			wisp_host_note_code(fetch, sample->perf->callchain[i]);
		}
	}
	memcpy(to, frames, count * sizeof(*frames));
	return count;
}

/* A sample has no memory, so this backend is given no step that reads any. */
bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u32 size)
{
	return false;
}

long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u32 size)
{
	return -EFAULT;
}

void wisp_host_show_ip(char *to, const void *address, bool version6)
{
	inet_ntop(version6 ? AF_INET6 : AF_INET, address, to, INET6_ADDRSTRLEN);
}
