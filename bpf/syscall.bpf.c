// SPDX-License-Identifier: MIT OR GPL-2.0
/* Runs at the entry and exit of each system call, and copies the caller's memory. See syscall.h. */
#define WISP_HOST_LIMIT WISP_STRING_SIZE

#include <asm/ptrace.h>

#include "bpf/fetch.h"
#include "bpf/kernel.h"
#include "bpf/syscall.h"
#include "core/syscall.h"

#define PIECES_MAX 16384 /* bytes; a piece may start anywhere up to there */
#define ARGUMENT(number) (offsetof(struct wisp_raw_syscall, arguments) + (number) * sizeof(u64))

/* Identifies a thread even across an exec, in which it takes its process's id. */
struct thread_key {
	u64 task, process;
};

struct faulted_entry {
	struct wisp_raw_syscall call;
	u64 execs; /* the thread's count of them */
};

struct syscall_scratch {
	struct wisp_fetch fetch;
	struct user_copy copy;
	u8 pieces[PIECES_MAX + WISP_HOST_LIMIT + WISP_LIMIT_SLACK];
	u8 discarded[WISP_HOST_LIMIT + WISP_LIMIT_SLACK]; /* the steps' output */
};

MAP(calls, ARRAY, u32, struct syscall_reads, WISP_SYSCALLS, 0);
MAP(scratches, PERCPU_ARRAY, u32, struct syscall_scratch, 1, 0);
MAP(outputs, PERF_EVENT_ARRAY, u32, u32, 0, 0);
MAP(widths, ARRAY, u32, struct width_state, 0, 0);
/* The call that a thread is in, if a read at its entry failed. */
MAP(retries, LRU_HASH, struct thread_key, struct faulted_entry, 1024, 0);
/* By thread id: the size of the buffer that its call has for a peer's address. */
MAP(rooms, LRU_HASH, u32, u32, 16384, 0);

#define scratch_of(pointer) container_of(pointer, struct syscall_scratch, fetch)

static __always_inline u64 wisp_raw_word(struct wisp_fetch *fetch, u64 from)
{
	const struct wisp_raw_syscall *call = &scratch_of(fetch)->copy.call;

	return *(const u64 *)((const u8 *)call + at_most(from, sizeof(*call) - sizeof(u64)));
}

/* Or NULL. It is part of the copy only once that has grown by its size. */
static __always_inline struct user_copy_piece *next_piece(struct wisp_fetch *fetch)
{
	u64 used = scratch_of(fetch)->copy.size;

	return used > PIECES_MAX ? NULL :
				   (void *)&scratch_of(fetch)->pieces[at_most(used, PIECES_MAX)];
}

static __always_inline void keep_piece(struct wisp_fetch *fetch, struct user_copy_piece *piece,
				       u64 address, u32 size)
{
	*piece = (struct user_copy_piece){ address, size };
	scratch_of(fetch)->copy.size += sizeof(*piece) + size;
}

/* The step gets only the first word, since no later read depends on more. */
static __always_inline bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address,
					   u64 size)
{
	struct user_copy_piece *piece = next_piece(fetch);

	if (!piece)
		return false;
	*(u64 *)(piece + 1) = 0;
	if (bpf_probe_read_user(piece + 1, at_most(size, WISP_HOST_LIMIT), (void *)address))
		return false;
	keep_piece(fetch, piece, address, size);
	*(u64 *)to = *(u64 *)(piece + 1);
	return true;
}

/* The step gets only the length. */
static __always_inline long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address,
						  u64 size)
{
	struct user_copy_piece *piece = next_piece(fetch);
	long length = piece ? read_user_string(piece + 1, address, size) : -1;

	if (length >= 0)
		keep_piece(fetch, piece, address, length + 1);
	return length;
}

/* Takes one string of a list that has @used bytes. Returns the new size, or 0 after the last. */
__noinline int run_list_item(u64 pointer_size, u64 used)
{
	struct syscall_scratch *scratch = array_item(scratches, 0);

	if (!scratch || !scratch->fetch.value)
		return 0;
	return used + wisp_list_next(&scratch->fetch, pointer_size, used, scratch->discarded);
}

__noinline int run_step(u32 call_number, u64 step_number)
{
	const struct syscall_reads *reads = array_item(calls, call_number);
	struct syscall_scratch *scratch = array_item(scratches, 0);
	const struct wisp_step *step;
	u64 pointer_size, used = sizeof(u32);

	if (!reads || !scratch)
		return 0;
	step = &reads->steps[at_most(step_number, SYSCALL_STEPS_MAX - 1)];
	if (step->kind != WISP_STEP_READ_ARGV)
		return wisp_run_step(&scratch->fetch, step, scratch->discarded);
	pointer_size = wisp_list_start(&scratch->fetch, step);
	for (int i = 0; used && i <= WISP_STRINGS_MAX; i++)
		used = run_list_item(pointer_size, used);
	return 0;
}

/* Fills in the copy, whose `call` is set, and sends it if it has anything to tell. */
static __always_inline void send_copy(void *context, struct syscall_scratch *scratch,
				      const struct syscall_reads *reads, bool late)
{
	struct user_copy *copy = &scratch->copy;

	scratch->fetch = (struct wisp_fetch){};
	copy->size = 0;
	copy->late = late;
	for (u32 i = 0; i < SYSCALL_STEPS_MAX && i < reads->step_count; i++)
		run_step(copy->call.number, i);
	if (copy->size || reads->peer)
		bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, copy,
				      sizeof(*copy) + at_most(copy->size, sizeof(scratch->pieces)));
}

/* NULL for a call that reads nothing. */
static __always_inline const struct syscall_reads *reads_of(u32 number)
{
	const struct syscall_reads *reads = array_item(calls, number);

	return reads && reads->step_count ? reads : NULL;
}

static __always_inline bool in_32_bit_call(void)
{
#if SYSCALL_REPORTS_WIDTH
	return bpf_get_current_task_btf()->thread_info.status & TS_COMPAT;
#else
	return false;
#endif
}

/* An execve that changes the width changes the call's number to match, so both ends report it. */
static __always_inline void report_width(void *context)
{
	u32 width = in_32_bit_call() ? SYSCALL_WIDTH_32 : SYSCALL_WIDTH_64;
	struct width_state *state =
		SYSCALL_REPORTS_WIDTH ? array_item(widths, bpf_get_smp_processor_id()) : NULL;
	long error;

	if (!state || state->width == width)
		return;
	state->width = width; /* first, so as not to undo the reset that comes with a new ring */
	error = bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &width, sizeof(width));
	state->mute = error && error != -ENOSPC;
	if (error)
		state->width = SYSCALL_WIDTH_UNKNOWN;
}

static __always_inline struct thread_key this_thread(void)
{
	return (struct thread_key){ bpf_get_current_task(), bpf_get_current_pid_tgid() >> 32 };
}

/* BPF cannot take a page fault here. But the call will, so its exit can read the page. */
static __always_inline void retry_at_exit(const struct wisp_raw_syscall *call)
{
	struct faulted_entry entry = { *call, bpf_get_current_task_btf()->self_exec_id };
	struct thread_key thread = this_thread();

	bpf_map_update_elem(&retries, &thread, &entry, BPF_ANY);
}

/* The call will overwrite the size of the peer's buffer, with one that may be larger. */
static __always_inline void note_room(struct wisp_fetch *fetch, u32 peer)
{
	u32 tid = bpf_get_current_pid_tgid(), room;

	if (!wisp_raw_word(fetch, ARGUMENT(peer)))
		return;
	if (bpf_probe_read_user(&room, sizeof(room),
				(void *)wisp_raw_word(fetch, ARGUMENT(peer + 1))))
		bpf_map_delete_elem(&rooms, &tid);
	else
		bpf_map_update_elem(&rooms, &tid, &room, BPF_ANY);
}

SEC("tracepoint")
int on_entry(struct trace_event_raw_sys_enter *record)
{
	long number = record->id;
	const struct syscall_reads *reads = reads_of(number);
	struct syscall_scratch *scratch = reads ? array_item(scratches, 0) : NULL;

	report_width(record);
	if (!scratch)
		return KEEP_SAMPLE;
	/* The verifier allows only constant offsets into the record. */
	scratch->copy.call = (struct wisp_raw_syscall){
		.number = number,
		.arguments = { record->args[0], record->args[1], record->args[2], record->args[3],
			       record->args[4], record->args[5] },
		.pointer_size = sizeof(long),
	};
	if (reads->peer) {
		note_room(&scratch->fetch, reads->peer);
		return KEEP_SAMPLE;
	}
	send_copy(record, scratch, reads, false);
	if (scratch->fetch.faults)
		retry_at_exit(&scratch->copy.call);
	return KEEP_SAMPLE;
}

/* All but the first, which the result may have replaced. */
static __always_inline void read_arguments(struct wisp_raw_syscall *call)
{
	const void *saved = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());
#ifdef __aarch64__
	bpf_probe_read_kernel(call->arguments, sizeof(call->arguments), saved);
#else
	struct pt_regs registers;

	bpf_probe_read_kernel(&registers, sizeof(registers), saved);
	call->arguments[1] = registers.rsi;
	call->arguments[2] = registers.rdx;
	call->arguments[3] = registers.r10;
	call->arguments[4] = registers.r8;
	call->arguments[5] = registers.r9;
#endif
}

/* The exit's sample has no arguments, and the call may have begun before the recording. */
static __always_inline void send_peer(void *context, struct syscall_scratch *scratch,
				      const struct syscall_reads *reads, long number, long result)
{
	u32 tid = bpf_get_current_pid_tgid();
	const u32 *room = bpf_map_lookup_elem(&rooms, &tid);

	scratch->copy.call =
		(struct wisp_raw_syscall){ .number = number, .room = room ? (s64)*room : -1 };
	if (room)
		bpf_map_delete_elem(&rooms, &tid);
	if (result < 0)
		return;
	read_arguments(&scratch->copy.call);
	if (wisp_raw_word(&scratch->fetch, ARGUMENT(reads->peer)))
		send_copy(context, scratch, reads, false);
}

/* The result does not say whether the memory is new: an exec may only check, or fail halfway. */
static __always_inline void send_late(void *context, struct syscall_scratch *scratch, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_key thread = this_thread();
	const struct faulted_entry *entry = bpf_map_lookup_elem(&retries, &thread);
	struct wisp_raw_syscall *call = &scratch->copy.call;
	const struct syscall_reads *reads;
	bool replaced;

	if (!entry)
		return;
	*call = entry->call;
	replaced = entry->execs != task->self_exec_id;
	bpf_map_delete_elem(&retries, &thread);
	reads = reads_of(call->number);
	if (!reads || (replaced && result))
		return;
	if (replaced)
		wisp_point_at_new_stack(call, call->number, BPF_CORE_READ(task, mm, start_stack),
					BPF_CORE_READ(task, mm, env_end));
	send_copy(context, scratch, reads, true);
}

/* On x86-64 any exec that succeeds ends as execve, in the new program's width. */
static __always_inline bool may_end_exec(long number)
{
	if (number == WISP_COMPAT_EXECVE - WISP_SYSCALLS)
		return in_32_bit_call();
	return SYSCALL_REPORTS_WIDTH && number == __NR_execve;
}

SEC("tracepoint")
int on_exit(struct trace_event_raw_sys_exit *record)
{
	long number = record->id, result = record->ret;
	const struct syscall_reads *reads = reads_of(number);
	struct syscall_scratch *scratch =
		reads || may_end_exec(number) ? array_item(scratches, 0) : NULL;

	report_width(record);
	if (!scratch)
		return KEEP_SAMPLE;
	if (reads && reads->peer)
		send_peer(record, scratch, reads, number, result);
	send_late(record, scratch, result);
	return KEEP_SAMPLE;
}
