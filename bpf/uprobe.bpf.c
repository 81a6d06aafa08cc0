// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Runs at each breakpoint, and writes the probe's fields to a ring. See uprobe.h.
 *
 * It is compiled twice. The sleepable form (from Linux 6.0) can read a page that the traced program
 * has not touched yet. Only the other form can read counters. One object cannot be both, because
 * the verifier judges a function by the calls in it, whether or not they are reached.
 */
#ifndef SLEEPABLE
#define SLEEPABLE 0
#endif
#define WISP_HOST_LIMIT WISP_LIMIT_MAX

#include "bpf/fetch.h"
#include "bpf/filter_machine.h"
#include "bpf/uprobe.h"
#include "core/type.h"

#define PAGE_SIZE 4096 /* or a multiple */
#define NAMESPACE_LEVELS_MAX 32
#define DUMPABLE_MASK 3
#define DUMPABLE_BY_OWNER 1
#define TOO_LARGE (HIT_FIELDS_MAX + 1)

/* Where a hit is put together. The program can be preempted, so one for each CPU would not do. */
struct uprobe_scratch {
	u64 taken;
	u64 registers[REGISTERS];
	u64 flags;
	u64 next_step;
	struct wisp_fetch fetch;
	u32 filter_at;
	u32 end_count;
	u32 ends[WISP_FIELDS_MAX + 2]; /* 0, then where each field of variable size ends */
	struct filter_machine machine;
	struct uprobe_hit hit;
	u8 bytes[HIT_FIELDS_MAX + WISP_HOST_LIMIT + 2 * PAGE_SIZE];
};

_Static_assert(HIT_STACK_MAX <= WISP_HOST_LIMIT, "a stack has the room of one more field");

enum token_state {
	TOKEN_JUMPING, /* to the callee's entry */
	TOKEN_INSIDE,
};

MAP(shared_memory, ARRAY, u32, struct uprobe_shared, 1, BPF_F_MMAPABLE);
MAP(steps, ARRAY, u32, struct wisp_step, HIT_ALL_STEPS, 0);
MAP(actions, ARRAY, u32, struct uprobe_action, HIT_IDS_MAX, 0);
MAP(scratches, ARRAY, u32, struct uprobe_scratch, 0, 0);
MAP(tokens, HASH, struct uprobe_token, u32, HIT_TOKENS_MAX, 0);
MAP(counters, PERF_EVENT_ARRAY, u32, u32, 0, 0); /* HIT_COUNTERS_MAX for each CPU */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

#include "bpf/uprobe_filter.h"

static __always_inline long read_user(void *to, u64 address, u64 size)
{
	return SLEEPABLE ? bpf_copy_from_user(to, size, (void *)address) :
			   bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline u64 wisp_raw_word(struct wisp_fetch *fetch, u64 from)
{
	const u8 *registers = (u8 *)container_of(fetch, struct uprobe_scratch, fetch)->registers;

	return *(const u64 *)(registers + at_most(from, REGISTERS * sizeof(u64)));
}

static __always_inline bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address,
					   u64 size)
{
	return !fetch->withheld && !read_user(to, address, size);
}

/* The helper for strings never sleeps, so this faults their pages in one by one. */
static __always_inline long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address,
						  u64 size)
{
	long length;

	if (fetch->withheld)
		return -1;
	length = read_user_string(to, address, size);
	for (int page = 0; SLEEPABLE && length < 0 && page <= WISP_HOST_LIMIT / PAGE_SIZE; page++) {
		if (read_user(to, address + page * PAGE_SIZE, 1))
			break;
		length = read_user_string(to, address, size);
	}
	return length;
}

/*
 * Runs the next step, and after a load the one that follows, which saves a call for most fields.
 * The fields have @used bytes so far. Returns their new size.
 */
__noinline int run_step(u32 scratch_number, u64 used)
{
	struct uprobe_scratch *scratch = array_item(scratches, scratch_number);
	const struct wisp_step *step = scratch ? array_item(steps, scratch->next_step++) : NULL;

	if (step && step->kind == WISP_STEP_LOAD) {
		scratch->fetch.value = wisp_load(&scratch->fetch, step->from, step->mask);
		step = array_item(steps, scratch->next_step++);
	}
	if (!step || used > HIT_FIELDS_MAX)
		return TOO_LARGE;
	used += wisp_run_step(&scratch->fetch, step,
			      scratch->bytes + at_most(used, HIT_FIELDS_MAX));
	if (step->kind == WISP_STEP_READ_STRING || step->kind == WISP_STEP_READ_SEQUENCE)
		scratch->ends[at_most(++scratch->end_count, WISP_FIELDS_MAX)] =
			sizeof(scratch->hit) + used - !!(step->flags & WISP_CUT_BYTE);
	return used;
}

/* Returns the size of their output. The verifier needs a constant @max for @count. */
static __always_inline u32 run_steps(struct uprobe_scratch *scratch, u32 scratch_number, u64 first,
				     u64 count, u32 max)
{
	u32 used = 0;

	scratch->next_step = first;
	scratch->end_count = 0;
	for (u32 i = 0; i < max && scratch->next_step < first + count; i++)
		used = run_step(scratch_number, used);
	return used;
}

/* Gives 1 if the jump at the breakpoint leaves its function, 0 if not, and -1 if unknown. */
static __always_inline int test_jump(struct uprobe_scratch *scratch, u32 scratch_number,
				     const struct uprobe_action *found)
{
	const struct jump_test *test = &found->action.test;
	u64 value;

	scratch->fetch = (struct wisp_fetch){};
	run_steps(scratch, scratch_number, found->first_step, found->step_count,
		  HIT_TEST_STEPS_MAX);
	value = scratch->fetch.length;
	switch (test->kind) {
	case TEST_FLAGS:
		return test->mask >> FLAGS_INDEX(scratch->flags) & 1;
	case TEST_ZERO:
		return !(value & test->mask);
	case TEST_NONZERO:
		return !!(value & test->mask);
	case TEST_OUTSIDE:
		if (scratch->fetch.failed)
			return -1;
		for (int i = 0; i < FUNCTION_PARTS_MAX; i++)
			if (value - scratch->registers[REGISTER_IP] - test->parts[i].start <
			    test->parts[i].size)
				return 0;
	}
	return 1;
}

/* Gives 1 if there is an event to record, 0 if not, and -1 if one may be lost here. */
__noinline int run_action(u32 scratch_number, u32 id)
{
	struct uprobe_shared *shared = array_item(shared_memory, 0);
	struct uprobe_scratch *scratch = array_item(scratches, scratch_number);
	const struct uprobe_action *found = array_item(actions, id);
	const struct breakpoint_action *action;
	struct uprobe_token token;
	u32 *state;
	int taken;

	if (!shared || !scratch || !found)
		return -1;
	action = &found->action;
	token = (struct uprobe_token){ found->call, scratch->registers[REGISTER_SP],
				       scratch->hit.pid };
	if (action->kind == BREAKPOINT_LOOP_ENTRY)
		return bpf_map_delete_elem(&tokens, &token) != 0;
	state = action->needs_token ? bpf_map_lookup_elem(&tokens, &token) : NULL;
	if (action->needs_token && !state)
		return 0;
	if (state && action->at_entry) {
		if (*state == TOKEN_INSIDE) {
			bpf_map_delete_elem(&tokens, &token);
			return 0;
		}
		*state = TOKEN_INSIDE;
	}
	taken = action->kind == BREAKPOINT_NOTHING ? 0 : test_jump(scratch, scratch_number, found);
	if (taken <= 0)
		return taken;
	if (action->kind == BREAKPOINT_ENTER || action->kind == BREAKPOINT_JOIN) {
		u32 next = action->kind == BREAKPOINT_ENTER ? TOKEN_JUMPING : TOKEN_INSIDE;

		__sync_fetch_and_add(&shared->tokens_added, 1);
		return bpf_map_update_elem(&tokens, &token, &next, BPF_ANY) ? -1 : 0;
	}
	if (state)
		bpf_map_delete_elem(&tokens, &token);
	return action->kind != BREAKPOINT_COME_BACK;
}

/* Page by page, since the stack ends wherever the first read fails. Returns the new @used. */
__noinline int add_stack(u32 scratch_number, u64 used)
{
	struct uprobe_scratch *scratch = array_item(scratches, scratch_number);
	u64 address, size, shown;
	u8 *to;

	if (!scratch || used > HIT_FIELDS_MAX + HIT_COUNTERS_MAX * sizeof(u64))
		return TOO_LARGE;
	/* An unwinder may show any word as a frame, so only the IP is never withheld. */
	shown = (u64)scratch->fetch.withheld - 1;
	for (int i = 0; i < REGISTERS; i++)
		((u64 *)(scratch->bytes + used))[i] = scratch->registers[i] & shown;
	((u64 *)(scratch->bytes + used))[REGISTER_IP] = scratch->registers[REGISTER_IP];
	used += sizeof(scratch->registers);
	if (!shown)
		return used;
	address = scratch->registers[REGISTER_SP];
	size = PAGE_SIZE - (address & (PAGE_SIZE - 1));
	to = scratch->bytes + used;
	if (read_user(to, address, size))
		return used;
	for (; size < HIT_STACK_MAX; size += PAGE_SIZE) {
		/* For the verifier. With at_most(), each page doubles Linux 6.1's work. */
		barrier_var(size);
		if (size > HIT_STACK_MAX || read_user(to + size, address + size, PAGE_SIZE))
			break;
	}
	return used + size;
}

/* Debian's Linux 6.12 refuses bpf_perf_event_read_value() here, so this takes the older helper. */
static __always_inline u64 add_counts(struct uprobe_scratch *scratch, u64 used, u32 count)
{
	used = at_most(used, HIT_FIELDS_MAX);
	for (u32 i = 0; i < HIT_COUNTERS_MAX && i < count; i++, used += sizeof(u64)) {
		s64 total = bpf_perf_event_read(&counters, scratch->hit.cpu * HIT_COUNTERS_MAX + i);

		*(u64 *)(scratch->bytes + used) = max(total, 0); /* an error gives 0 */
	}
	return used;
}

#ifdef __x86_64__

/* struct pt_regs, whose members have other names in user space. */
struct saved_registers {
	u64 r15_to_r12[4], bp, bx, r11_to_r8[4], ax, cx, dx, si, di, call, ip, cs, flags, sp;
};

static __always_inline void take_registers(struct uprobe_scratch *scratch,
					   const volatile struct saved_registers *from)
{
	u64 *to = scratch->registers;

	scratch->flags = from->flags;
	to[REGISTER_AX] = from->ax;
	to[REGISTER_DX] = from->dx;
	to[REGISTER_CX] = from->cx;
	to[REGISTER_BX] = from->bx;
	to[REGISTER_SI] = from->si;
	to[REGISTER_DI] = from->di;
	to[REGISTER_BP] = from->bp;
	to[REGISTER_SP] = from->sp;
	to[REGISTER_IP] = from->ip;
#pragma unroll
	for (int i = 0; i < 4; i++) {
		to[11 - i] = from->r11_to_r8[i];
		to[15 - i] = from->r15_to_r12[i];
	}
}

#else

/* struct pt_regs starts with them all, in order, and then the flags. */
static __always_inline void take_registers(struct uprobe_scratch *scratch, const volatile u64 *from)
{
#pragma unroll
	for (int i = 0; i < REGISTERS; i++)
		scratch->registers[i] = from[i];
	scratch->flags = from[REGISTERS];
}

#endif

/* Gives 0 if the read fails, so no caller may take 0 for permission. */
static __always_inline u64 kernel_word(u64 address)
{
	u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* A task has a struct upid, of a number and a namespace, for each namespace that it is inside. */
static __always_inline u32 id_from_outside(const struct uprobe_shared *shared, u64 task)
{
	const struct task_layout *layout = &shared->layout;
	u64 pid = kernel_word(task + layout->task_pid), each = pid + layout->pid_numbers;
	u32 levels = kernel_word(pid + layout->pid_level);

	for (u32 i = 0; i < NAMESPACE_LEVELS_MAX && i < levels; i++, each += 2 * sizeof(u64)) {
		u64 common = kernel_word(each + sizeof(u64)) + layout->namespace_common;

		if ((u32)kernel_word(common + layout->common_inode) == shared->namespace_inode)
			return kernel_word(each);
	}
	return 0;
}

/* The kernel's helper answers only for the task's innermost namespace. */
__noinline int nested_id(u32 of_leader)
{
	const struct uprobe_shared *shared = array_item(shared_memory, 0);
	u64 task = bpf_get_current_task();

	if (!shared || !shared->layout.known)
		return 0;
	return id_from_outside(shared,
			       of_leader ? kernel_word(task + shared->layout.task_leader) : task);
}

/* The process in the high half and the thread in the low, or 0 if the daemon cannot see them. */
static __always_inline u64 current_ids(const struct uprobe_shared *shared)
{
	struct bpf_pidns_info ids = {};

	if (!shared->namespace_device)
		return bpf_get_current_pid_tgid();
	bpf_get_ns_current_pid_tgid(shared->namespace_device, shared->namespace_inode, &ids,
				    sizeof(ids));
	if (!ids.pid)
		ids = (struct bpf_pidns_info){ nested_id(0), nested_id(1) };
	return (u64)ids.tgid << 32 | ids.pid;
}

/* By ptrace's rules: not a set-uid program, nor one that has been root or has more capabilities. */
static __always_inline bool is_own_process(const struct task_layout *layout, u32 member)
{
	u64 task = bpf_get_current_task(), cred = kernel_word(task + layout->task_cred);
	u64 state = kernel_word(task + layout->task_state);

	if (!layout->known ||
	    (kernel_word(state + layout->state_dumpable) & DUMPABLE_MASK) != DUMPABLE_BY_OWNER)
		return false;
	for (int i = 0; i < 3; i++)
		if ((u32)kernel_word(cred + layout->cred_uids[i]) != member)
			return false;
	return !kernel_word(cred + layout->cred_capabilities) ||
	       (u32)kernel_word(kernel_word(cred + layout->cred_namespace) +
				layout->namespace_owner) == member;
}

/* The helper that does just this takes a kind of map that a sleepable program cannot have. */
__noinline int is_under(u64 cgroup)
{
	u64 ancestor = ~0ULL;

	for (int level = 0; level < HIT_CGROUP_LEVELS && ancestor && ancestor != cgroup; level++)
		ancestor = bpf_get_current_ancestor_cgroup_id(level);
	return ancestor == cgroup;
}

/* Returns its number, or -1. */
__noinline int claim_scratch(u32 cpu)
{
	for (u32 i = 0; i < HIT_SCRATCHES_TRIED; i++) {
		struct uprobe_scratch *scratch = array_item(scratches, 2 * cpu + i);

		if (scratch && !__sync_lock_test_and_set(&scratch->taken, 1))
			return 2 * cpu + i;
	}
	return -1;
}

/* The daemon reads the ring every few milliseconds. Only the hit that passes `wake_at` wakes it. */
static __always_inline long send(const struct uprobe_shared *shared, struct uprobe_scratch *scratch,
				 u64 used)
{
	u64 held = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	u64 size = sizeof(scratch->hit) + at_most(used, sizeof(scratch->bytes));
	bool wake = held < shared->wake_at && held + size + 16 >= shared->wake_at;

	return bpf_ringbuf_output(&ring, &scratch->hit, size,
				  wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* Returns 0 unless the hit is lost. */
static __always_inline long record(struct uprobe_shared *shared, struct uprobe_scratch *scratch,
				   u32 scratch_number, union uprobe_cookie cookie, bool filters)
{
	u32 id = cookie.id % HIT_IDS_MAX;
	int verdict = cookie.has_action ? run_action(scratch_number, cookie.id) : 1;
	u32 used, filters_at;

	if (verdict <= 0)
		return verdict;
	scratch->fetch = (struct wisp_fetch){
		.withheld = shared->member && !is_own_process(&shared->layout, shared->member),
	};
	scratch->hit.time = bpf_ktime_get_ns();
	scratch->hit.id = cookie.id;
	*(u64 *)&scratch->hit.uid = bpf_get_current_uid_gid();
	scratch->hit.cgroup = bpf_get_current_cgroup_id();
	bpf_get_current_comm(scratch->hit.name, sizeof(scratch->hit.name));
	used = run_steps(scratch, scratch_number, cookie.first_step, cookie.step_count,
			 HIT_STEPS_MAX);
	if (used > HIT_FIELDS_MAX || scratch->fetch.unmarked)
		return -1;
	filters_at = filters ? READ_ONCE(shared->filters_at[id]) : 0;
	if (filters_at && is_refused(scratch_number, filters_at)) {
		if (!shared->has_refused[id])
			shared->has_refused[id] = true;
		return 0;
	}
	scratch->hit.fields_size = used;
	if (!SLEEPABLE)
		used = add_counts(scratch, used, shared->counters);
	if (shared->stacks)
		used = add_stack(scratch_number, used);
	return send(shared, scratch, used);
}

static __always_inline int take_hit(void *registers, bool filters)
{
	struct uprobe_shared *shared = array_item(shared_memory, 0);
	union uprobe_cookie cookie = { bpf_get_attach_cookie(registers) };
	u32 cpu = bpf_get_smp_processor_id(), pid, number;
	struct uprobe_scratch *scratch;
	u64 ids;

	if (!shared || !shared->on || !cookie.has_event ||
	    shared->generations[cookie.id % HIT_IDS_MAX] != cookie.generation)
		return 0;
	ids = current_ids(shared);
	pid = ids >> 32 & (HIT_PIDS_MAX - 1);
	if (!pid || shared->ignored[pid / 8] >> pid % 8 & 1 ||
	    (shared->cgroup && !is_under(shared->cgroup)))
		return 0;
	number = claim_scratch(cpu);
	scratch = array_item(scratches, number);
	if (scratch) {
		take_registers(scratch, registers);
		*(u64 *)&scratch->hit.tid = ids;
		scratch->hit.cpu = cpu;
	}
	if (!scratch || record(shared, scratch, number, cookie, filters))
		__sync_fetch_and_add(&shared->lost[cpu & (HIT_CPUS_MAX - 1)], 1);
	if (scratch)
		__sync_lock_test_and_set(&scratch->taken, 0); /* BPF has no store-release */
	return 0;
}

SEC("uprobe")
int on_hit(void *registers)
{
	return take_hit(registers, false);
}

SEC("uprobe")
int on_filtered_hit(void *registers)
{
	return take_hit(registers, true);
}
