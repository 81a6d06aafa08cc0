// SPDX-License-Identifier: MIT OR GPL-2.0
#include <asm/ptrace.h>
#include <asm/unistd.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#include "consumerd/source/kernel/perf/syscall_bpf.h"

#define ARGUMENTS 6
#define KEEP_SAMPLE 1
#define COMPAT_EXECVE 11
#define TS_COMPAT 2 /* in x86's thread_info.status, until after the exit's tracepoint */

/*
 * As much of these as is needed. libbpf finds where the kernel has the members: even the header of
 * a raw record is longer on some.
 */
struct trace_event_raw_sys_enter {
	long id;
	unsigned long args[ARGUMENTS];
} __attribute__((preserve_access_index));

struct trace_event_raw_sys_exit {
	long id, ret;
} __attribute__((preserve_access_index));

struct mm_struct {
	unsigned long start_stack, env_end;
} __attribute__((preserve_access_index));

struct thread_info {
	__u32 status;
} __attribute__((preserve_access_index));

struct task_struct {
	struct thread_info thread_info;
	struct mm_struct *mm;
	__u64 self_exec_id;
} __attribute__((preserve_access_index));

/* A thread, whatever its id: one that execs takes its process's. */
struct caller {
	__u64 task, process;
};

struct retry {
	struct user_copy entry;
	__u64 execs; /* the thread's count of them */
};

struct workspace {
	struct user_copy user_copy;
	__u8 pieces[PEEK_PIECES_MAX + sizeof(struct peek_piece) + PEEK_STRING_MAX];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PEEK_CALLS);
	__type(key, __u32);
	__type(value, struct peek_rule);
} rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct workspace);
} workspaces SEC(".maps");

/* By thread: the call in progress, if its entry had a fault. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct caller);
	__type(value, struct retry);
} retries SEC(".maps");

/* By thread: the size of the buffer that its call in progress has for a peer's address. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, __u32);
	__type(value, __u32);
} rooms SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

/* By CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct peek_teller);
} tellers SEC(".maps");

/* An execve that changes the width changes the call's number to match, so each end asks anew. */
static __always_inline void tell_width(void *context)
{
#if PEEK_TELLS_WIDTH
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 width = task->thread_info.status & TS_COMPAT ? SYSCALL_WIDTH_32 : SYSCALL_WIDTH_64;
	__u32 cpu = bpf_get_smp_processor_id();
	struct peek_teller *teller = bpf_map_lookup_elem(&tellers, &cpu);
	long error;

	if (!teller || teller->width == width)
		return;
	teller->width = width; /* first, so as not to undo the reset that comes with a new ring */
	error = bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &width, sizeof(width));
	teller->mute = error && error != -ENOSPC;
	if (error)
		teller->width = SYSCALL_WIDTH_UNKNOWN;
#endif
}

static __always_inline struct workspace *workspace(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&workspaces, &only);
}

/* A @size of 0 takes a string. Being global, this is verified once and not at each call. */
__noinline int add_piece(__u64 address, __u32 size)
{
	struct workspace *space = workspace();
	struct peek_piece *piece;
	__u64 used;
	long got;

	if (!space || !address)
		return 0;
	used = space->user_copy.size;
	if (used > PEEK_PIECES_MAX)
		return 0;
	piece = (void *)&space->pieces[used];
	size &= 127;
	if (size)
		got = bpf_probe_read_user(piece + 1, size, (void *)address) ?: size;
	else
		got = bpf_probe_read_user_str(piece + 1, PEEK_STRING_MAX, (void *)address);
	if (got < 0) {
		space->user_copy.faulted = 1;
		return 0;
	}
	*piece = (struct peek_piece){ address, got };
	space->user_copy.size = used + sizeof(*piece) + got;
	return 0;
}

__noinline int add_strings(__u64 slot, __u32 pointer_size)
{
	__u64 mask = ~0ULL >> (64 - 8 * pointer_size) % 64;

	for (int i = 0; i <= PEEK_STRINGS_MAX; i++, slot += pointer_size) {
		__u64 string = 0;

		add_piece(slot, pointer_size);
		bpf_probe_read_user(&string, sizeof(string), (void *)slot);
		string &= mask;
		if (!string)
			break;
		add_piece(string, 0);
	}
	return 0;
}

static __always_inline void add_socket(__u64 address, __u32 size)
{
	if (size)
		add_piece(address, size < PEEK_SOCKET_MAX ? size : PEEK_SOCKET_MAX);
}

static __always_inline void output(void *context, struct workspace *space)
{
	__u64 size = space->user_copy.size;

	asm volatile("" : "+r"(size)); /* or clang tests a copy, which tells the verifier nothing */
	if (size <= sizeof(space->pieces))
		bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, space,
				      sizeof(space->user_copy) + size);
}

static __always_inline void send(void *context, struct workspace *space,
				 const struct peek_rule *rule)
{
	const __u64 *arguments = space->user_copy.arguments;

	space->user_copy.size = 0;
	space->user_copy.faulted = 0;
	for (int i = 0; i < ARGUMENTS; i++) {
		__u32 next = i + 1 < ARGUMENTS ? arguments[i + 1] : 0;

		if (rule->string >> i & 1)
			add_piece(arguments[i], 0);
		else if (rule->strings >> i & 1)
			add_strings(arguments[i], space->user_copy.pointer_size);
		else if (rule->socket >> i & 1)
			add_socket(arguments[i], next);
		else if (rule->structure >> i & 1)
			add_piece(arguments[i], rule->structure_size);
	}
	if (space->user_copy.size)
		output(context, space);
}

static __always_inline const struct peek_rule *rule_for(__u32 number)
{
	const struct peek_rule *rule = bpf_map_lookup_elem(&rules, &number);

	return rule && rule->string | rule->strings | rule->socket | rule->structure | rule->peer ?
		       rule :
		       NULL;
}

static __always_inline struct caller this_caller(void)
{
	return (struct caller){ bpf_get_current_task(), bpf_get_current_pid_tgid() >> 32 };
}

static __always_inline void retry_at_exit(const struct user_copy *entry)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct retry retry = { *entry, task->self_exec_id };
	struct caller caller = this_caller();

	bpf_map_update_elem(&retries, &caller, &retry, BPF_ANY);
}

/* The call will overwrite the size, with one that may be larger. */
static __always_inline void note_room(const __u64 *arguments, const struct peek_rule *rule,
				      __u32 tid)
{
	__u32 room;

	for (int i = 1; i + 1 < ARGUMENTS; i++) {
		if (!(rule->peer >> i & 1) || !arguments[i])
			continue;
		if (bpf_probe_read_user(&room, sizeof(room), (void *)arguments[i + 1]))
			bpf_map_delete_elem(&rooms, &tid);
		else
			bpf_map_update_elem(&rooms, &tid, &room, BPF_ANY);
	}
}

SEC("tracepoint")
int on_entry(struct trace_event_raw_sys_enter *call)
{
	long number = call->id;
	const struct peek_rule *rule = rule_for(number);
	struct workspace *space = rule ? workspace() : NULL;
	__u32 tid;

	tell_width(call);
	if (!space)
		return KEEP_SAMPLE;
	space->user_copy.late = 0;
	space->user_copy.pointer_size = sizeof(long);
	space->user_copy.number = number;
	/* The verifier allows only constant offsets into the record. */
	space->user_copy.arguments[0] = call->args[0];
	space->user_copy.arguments[1] = call->args[1];
	space->user_copy.arguments[2] = call->args[2];
	space->user_copy.arguments[3] = call->args[3];
	space->user_copy.arguments[4] = call->args[4];
	space->user_copy.arguments[5] = call->args[5];
	tid = bpf_get_current_pid_tgid();
	if (rule->peer) {
		note_room(space->user_copy.arguments, rule, tid);
		return KEEP_SAMPLE;
	}
	send(call, space, rule);
	if (space->user_copy.faulted)
		retry_at_exit(&space->user_copy);
	return KEEP_SAMPLE;
}

/* The caller's memory is gone, but the new stack has the arguments, and the path above them all. */
static __always_inline void point_at_new_stack(struct user_copy *user_copy,
					       const struct peek_rule *rule)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 stack = BPF_CORE_READ(task, mm, start_stack);

	user_copy->pointer_size = stack >> 32 ? sizeof(__u64) : sizeof(__u32);
	for (int i = 0; i < ARGUMENTS; i++) {
		if (rule->string >> i & 1)
			user_copy->arguments[i] = BPF_CORE_READ(task, mm, env_end);
		else if (rule->strings >> i & 1)
			user_copy->arguments[i] = stack + user_copy->pointer_size;
	}
}

/* All but the first, which the result may have replaced. */
static __always_inline void read_arguments(__u64 *arguments)
{
	const void *saved = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#ifdef __aarch64__
	bpf_probe_read_kernel(arguments, ARGUMENTS * sizeof(*arguments), saved);
#else
	struct pt_regs registers;

	bpf_probe_read_kernel(&registers, sizeof(registers), saved);
	arguments[1] = registers.rsi;
	arguments[2] = registers.rdx;
	arguments[3] = registers.r10;
	arguments[4] = registers.r8;
	arguments[5] = registers.r9;
#endif
}

/* The exit's sample has no arguments, and the call may have begun before the recording. */
static __always_inline void send_peer(void *context, struct workspace *space,
				      const struct peek_rule *rule, long number, long result)
{
	__u64 *arguments = space->user_copy.arguments;
	__u32 tid = bpf_get_current_pid_tgid();
	const __u32 *noted = bpf_map_lookup_elem(&rooms, &tid);
	__u32 room = noted ? *noted : 0;

	space->user_copy = (struct user_copy){ .number = number, .room = noted ? (__s64)room : -1 };
	if (noted)
		bpf_map_delete_elem(&rooms, &tid);
	if (result < 0)
		return;
	read_arguments(arguments);
	for (int i = 1; i + 1 < ARGUMENTS; i++) {
		__u32 size = 0;

		if (!(rule->peer >> i & 1) || !arguments[i])
			continue;
		add_piece(arguments[i + 1], sizeof(size));
		bpf_probe_read_user(&size, sizeof(size), (void *)arguments[i + 1]);
		add_socket(arguments[i], size < room ? size : room);
		output(context, space);
		return;
	}
}

/* The result does not say whether the memory is new: an exec may only check, or fail halfway. */
static __always_inline void send_late(void *context, struct workspace *space, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct caller caller = this_caller();
	const struct retry *retry = bpf_map_lookup_elem(&retries, &caller);
	const struct peek_rule *rule;
	int replaced;

	if (!retry)
		return;
	space->user_copy = retry->entry;
	space->user_copy.late = 1;
	replaced = retry->execs != task->self_exec_id;
	bpf_map_delete_elem(&retries, &caller);
	rule = rule_for(space->user_copy.number);
	if (!rule || (replaced && result))
		return;
	if (replaced)
		point_at_new_stack(&space->user_copy, rule);
	send(context, space, rule);
}

/* On x86-64 any exec that succeeds ends as execve, in the new program's width. */
static __always_inline int may_end_exec(long number)
{
#ifdef __x86_64__
	struct task_struct *task;

	if (number != COMPAT_EXECVE)
		return number == __NR_execve;
	task = bpf_get_current_task_btf();
	return task->thread_info.status & TS_COMPAT;
#else
	return 0;
#endif
}

SEC("tracepoint")
int on_exit(struct trace_event_raw_sys_exit *call)
{
	long number = call->id, result = call->ret;
	const struct peek_rule *rule = rule_for(number);
	struct workspace *space = rule || may_end_exec(number) ? workspace() : NULL;

	tell_width(call);
	if (!space)
		return KEEP_SAMPLE;
	if (rule && rule->peer)
		send_peer(call, space, rule, number, result);
	send_late(call, space, result);
	return KEEP_SAMPLE;
}

char licence[] SEC("license") = "Dual MIT/GPL";
