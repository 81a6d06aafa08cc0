/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Runs a program of fetch steps on a hit's raw record, as core/fetch.c does, into its output. */
#ifndef WISP_BPF_EVENTS_STEPS_H
#define WISP_BPF_EVENTS_STEPS_H

#include "bpf/events/fact.h"
#include "bpf/events/socket.h"
#include "bpf/fetch.h"
#include "core/code_set.h"

#define SMALL_STEPS_MAX 8

#define hit_of(pointer) container_of(pointer, struct event_hit, fetch)

static __always_inline u64 wisp_raw_word(struct wisp_fetch *fetch, u64 from)
{
	return *(u64 *)(hit_of(fetch)->raw +
			at_most(from, WISP_RAW_MAX + sizeof(struct hit_facts)));
}

/* Anybody can hand a system call a pointer into the kernel, and must not see what is there. */
static __always_inline bool reads_kernel(struct wisp_fetch *fetch, u64 address)
{
	return (s64)address < 0 && hit_of(fetch)->kind >= WISP_SITE_KPROBE;
}

static __always_inline bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address,
					   u64 size)
{
	if (reads_kernel(fetch, address))
		return !bpf_probe_read_kernel(to, size, (void *)address);
	return (s64)address >= 0 && !bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address,
						  u64 size)
{
	if (reads_kernel(fetch, address))
		return bpf_probe_read_kernel_str(to, size + 1, (void *)address) - 1;
	return (s64)address >= 0 ? read_user_string(to, address, size) : -1;
}

static __always_inline u8 *output_end(struct event_hit *hit)
{
	return hit->output + at_most(hit->used, WISP_OUTPUT_MAX);
}

__noinline int note_code(u64 address)
{
	struct events_shared *shared = shared_state();

	if (shared)
		wisp_code_add(shared->code, address);
	return 0;
}

static long note_frame(u32 number, struct event_hit **hit)
{
	struct events_shared *shared = shared_state();

	if (shared)
		wisp_code_add(shared->code, (*hit)->frames[at_most(number, WISP_STACK_MAX - 1)]);
	return 0;
}

/* Each of these returns the size of its output. A user stack is empty, for the daemon to fill. */
__noinline int put_stack(struct event_hit *hit, u64 is_user)
{
	u64 count;

	if (!hit)
		return 0;
	count = at_most(is_user ? 0 : hit->frame_count, WISP_STACK_MAX);
	*(u32 *)output_end(hit) = count;
	bpf_probe_read_kernel(output_end(hit) + sizeof(u32), count * sizeof(u64), hit->frames);
	bpf_loop(count, note_frame, &hit, 0);
	return sizeof(u32) + count * sizeof(u64);
}

/* For a string or a sequence that follows the fixed part of a tracepoint's own record. */
static __always_inline u64 put_located(struct event_hit *hit, const struct wisp_step *step, u8 *out)
{
	u32 locator = wisp_raw_word(&hit->fetch, step->from);
	const void *bytes = (void *)hit->record + (locator & 0xffff) + step->add;
	u64 size = at_most(locator >> 16, WISP_RAW_MAX), count;
	long length;

	if (step->kind == WISP_STEP_STRING) {
		length = bpf_probe_read_kernel_str(out, size + 1, bytes);
		return length > 0 ? length : WISP_PUT_MARK(out, "");
	}
	count = size / step->size;
	*(u32 *)out = count;
	bpf_probe_read_kernel(out + sizeof(u32), size, bytes);
	return sizeof(u32) + count * step->size;
}

/* Takes one string of a list, and has the step run again until the list has ended. */
static __always_inline u64 put_list_item(struct event_hit *hit, const struct wisp_step *step,
					 u8 *out)
{
	struct wisp_fetch *fetch = &hit->fetch;
	u64 start = at_most(hit->list_at - 1, WISP_OUTPUT_MAX);

	if (hit->list_at && !fetch->value) {
		*(u32 *)(hit->output + start) = fetch->length;
		hit->list_at = 0;
		return 0;
	}
	hit->next_step_at -= sizeof(*step);
	if (hit->list_at)
		return wisp_list_next(fetch, hit->pointer_size, hit->used - start, out);
	hit->pointer_size = wisp_list_start(fetch, step);
	hit->list_at = hit->used + 1;
	return sizeof(u32);
}

static __always_inline u64 put_socket(struct event_hit *hit, const struct wisp_step *step, u8 *out)
{
	struct wisp_socket *socket = (void *)hit->socket;
	bool failed;

	for (u32 i = 0; i < sizeof(hit->socket); i += sizeof(u64))
		*(u64 *)(hit->socket + i) = 0;
	wisp_read_socket(&hit->fetch, step, socket);
	failed = wisp_end_field(&hit->fetch, true);
	if (step->add != WISP_SOCKET_ADDRESS)
		return wisp_put_word(out, wisp_socket_number(socket, step), sizeof(u16));
	if (failed)
		return WISP_PUT_MARK(out, WISP_KERNEL_FAULT_MARK);
	if (socket->cut && (s64)hit->fetch.length < 0)
		return WISP_PUT_MARK(out, WISP_UNKNOWN);
	return put_socket_text(hit);
}

static __always_inline u64 run_memory_step(struct event_hit *hit, const struct wisp_step *step,
					   u8 *out)
{
	struct wisp_fetch *fetch = &hit->fetch;
	u64 address = fetch->value + step->add;

	switch (step->kind) {
	case WISP_STEP_READ_STRING:
		return wisp_put_string(fetch, address, WISP_STRING_SIZE - 1, 0, out);
	case WISP_STEP_READ_STRINGS:
	case WISP_STEP_READ_ARGV:
		return put_list_item(hit, step, out);
	case WISP_STEP_READ_SOCKET:
	case WISP_STEP_READ_PEER:
		return put_socket(hit, step, out);
	case WISP_STEP_MEMBER:
		return wisp_put_word(out, wisp_read_member(fetch, step), step->size);
	default:
		return 0;
	}
}

static __always_inline u64 run_step(struct event_hit *hit, const struct wisp_step *step,
				    u32 abilities)
{
	u64 word = wisp_raw_word(&hit->fetch, step->from), kind = step->kind;
	u8 *out = output_end(hit);

	if (kind == WISP_STEP_COPY) {
		bpf_probe_read_kernel(out, at_most(step->size, WISP_FIXED_MAX),
				      hit->raw + step->from % WISP_RAW_MAX);
		return step->size;
	}
	if (abilities & READS_RECORD) {
		if (kind == WISP_STEP_STRING || kind == WISP_STEP_SEQUENCE)
			return put_located(hit, step, out);
		if (kind == WISP_STEP_NOTE)
			return word - step->add < step->range ? note_code(word) : 0;
		if (kind == WISP_STEP_FACT && step->from >= WISP_FACT_THREAD_PID &&
		    step->from <= WISP_FACT_THREAD_PID_NS)
			return wisp_put_word(out, thread_fact(hit, step->from), step->size);
	}
	if (abilities & DOES_ALL) {
		if (kind == WISP_STEP_FACT)
			return find_fact(hit, step->from),
			       wisp_put_word(out, hit->cursor[0], step->size);
		if (kind == WISP_STEP_STACK)
			return put_stack(hit, step->from);
		if (kind == WISP_STEP_FOLLOW || kind == WISP_STEP_READ || kind == WISP_STEP_FAULTS)
			return wisp_run_step(&hit->fetch, step, out);
	}
	return abilities & READS_MEMORY ? run_memory_step(hit, step, out) : 0;
}

/* Returns false for a step that takes more than a few instructions. */
static __always_inline bool run_small_step(struct event_hit *hit, const struct wisp_step *step)
{
	u64 word = wisp_raw_word(&hit->fetch, step->from);

	if (likely(step->kind == WISP_STEP_MOVE))
		hit->used +=
			wisp_put_word(output_end(hit), (word + step->add) & step->mask, step->size);
	else if (step->kind == WISP_STEP_LOAD || step->kind == WISP_STEP_THREAD)
		hit->fetch.value = word & (step->kind == WISP_STEP_LOAD ? step->mask : ~0U);
	else if (step->kind == WISP_STEP_GUARD)
		hit->fetch.value &= ~((s64)word >> 63);
	else if (step->kind == WISP_STEP_ROOM)
		hit->fetch.length = word;
	else
		return false;
	return true;
}

/* One turn of repeat(). A call is dear, so it takes some small steps and then one other. */
static __always_inline long next_steps(struct event_hit *hit, u32 abilities)
{
	const struct events_shared *shared = shared_state();
	const struct wisp_step *step;

	if (!shared)
		return 1;
	for (u32 small = 0;; small++) {
		if (small == SMALL_STEPS_MAX)
			return 0;
		step = image_at(shared, READ_ONCE(hit->next_step_at));
		hit->next_step_at += sizeof(*step);
		if (!run_small_step(hit, step))
			break;
	}
	if (step->kind == WISP_STEP_END || hit->used > WISP_OUTPUT_MAX)
		return 1;
	hit->used += run_step(hit, step, abilities);
	return 0;
}

/* Defines a function that appends to the output, and returns false if that is then too long. */
#define STEP_RUNNER(name, abilities)                              \
	static long name##_turn(u32 turn, struct event_hit **hit) \
	{                                                         \
		return next_steps(*hit, abilities);               \
	}                                                         \
	__noinline int name(struct event_hit *hit, u32 steps_at)  \
	{                                                         \
		if (!hit)                                         \
			return false;                             \
		hit->next_step_at = steps_at;                     \
		hit->list_at = 0;                                 \
		hit->fetch.failed = false;                        \
		repeat(name##_turn, hit);                         \
		return hit->used <= WISP_OUTPUT_MAX;              \
	}

STEP_RUNNER(run_moves, 0)
STEP_RUNNER(run_call_steps, READS_MEMORY)
STEP_RUNNER(run_record_steps, READS_RECORD)
STEP_RUNNER(run_all_steps, FULL)

static __always_inline bool run_steps(struct event_hit *hit, u32 steps_at, u32 abilities)
{
	if (abilities == FULL)
		return run_all_steps(hit, steps_at);
	if (abilities == READS_RECORD)
		return run_record_steps(hit, steps_at);
	return abilities ? run_call_steps(hit, steps_at) : run_moves(hit, steps_at);
}

#endif
