// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Runs at each breakpoint, and copies the probe's arguments to a ring. See hit.h.
 *
 * It comes in two forms. One may sleep (from Linux 6.0), and so can read a page that the program
 * has not touched yet. Only the other can read counters. `may_sleep` is always a constant, because
 * the verifier judges a function by the calls in it, whether or not they are reached.
 */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "bpf/uprobe.h"

#define PAGE_SIZE 4096 /* or a multiple */
#define NAMESPACE_LEVELS_MAX 32
#define DUMPABLE_MASK 3
#define DUMPABLE_BY_OWNER 1
#define TOO_LARGE (HIT_FIELDS_MAX + 1)

/* Makes the verifier see the very register that was checked. */
#define pin(variable) asm volatile("" : "+r"(variable))

char licence[] SEC("license") = "Dual MIT/GPL";

#define ARRAY(name, item, entries, flags)                \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_ARRAY);        \
		__uint(key_size, sizeof(__u32));         \
		__uint(value_size, sizeof(struct item)); \
		__uint(max_entries, entries);            \
		__uint(map_flags, flags);                \
	} name SEC(".maps")

ARRAY(board, uprobe_shared, 1, BPF_F_MMAPABLE);
ARRAY(steps, hit_step, HIT_ALL_STEPS, 0);
ARRAY(desks, hit_desk, 1, 0);
ARRAY(passages, hit_passage, HIT_IDS_MAX, 0);

enum token_state {
	TOKEN_JUMPING, /* to the callee's entry */
	TOKEN_INSIDE,
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(struct hit_token));
	__uint(value_size, sizeof(__u32));
	__uint(max_entries, HIT_TOKENS_MAX);
} tokens SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

/* HIT_COUNTERS_MAX for each CPU. A program that refers to it cannot sleep. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

/* Leaves zeros where it fails. */
static __always_inline long read_user(int may_sleep, void *to, __u64 size, __u64 address)
{
	return may_sleep ? bpf_copy_from_user(to, size, (void *)address) :
			   bpf_probe_read_user(to, size, (void *)address);
}

static __always_inline __u64 load(int may_sleep, struct hit_desk *desk, __u64 address, __u64 size)
{
	__u64 word = 0;

	if (desk->failed || read_user(may_sleep, &word, ((size - 1) & 7) + 1, address))
		desk->failed = 1;
	return word;
}

static __always_inline __u64 register_of(const struct hit_desk *desk, __u64 number)
{
	pin(number);
	return number <= REGISTERS ? desk->registers[number] : 0;
}

static __always_inline __u64 evaluate(int may_sleep, struct hit_desk *desk,
				      const struct operand *operand)
{
	__u64 value = register_of(desk, operand->base) + operand->displacement +
		      register_of(desk, operand->index) * operand->scale;
	__u64 unused_bits = (64 - 8 * operand->size) & 63;

	if (operand->in_memory)
		value = load(may_sleep, desk, value, operand->size);
	value = value >> operand->shift << unused_bits;
	return operand->is_signed ? (__s64)value >> unused_bits : value >> unused_bits;
}

static __always_inline __u64 add_mark(__u8 *to, const char *mark, __u64 size)
{
	__builtin_memcpy(to, mark, size);
	return size;
}

/*
 * It reads one byte past the limit, to tell a string that fits from one that is cut. One that is
 * @counted is known to end there.
 */
static __always_inline __u64 add_string(int may_sleep, struct hit_desk *desk, __u8 *to,
					__u64 address, __u64 limit, int counted)
{
	long size;

	if (desk->failed)
		return add_mark(to, HIT_FAULT_MARK, sizeof(HIT_FAULT_MARK));
	if (counted && !limit)
		return add_mark(to, "", 1);
	if (!address)
		return add_mark(to, HIT_NULL_MARK, sizeof(HIT_NULL_MARK));
	size = bpf_probe_read_user_str(to, limit + 2, (void *)address);
	for (int page = 0; may_sleep && size < 0 && page <= HIT_FIELD_MAX / PAGE_SIZE; page++) {
		if (read_user(may_sleep, to, 1, address + page * PAGE_SIZE))
			break;
		size = bpf_probe_read_user_str(to, limit + 2, (void *)address);
	}
	if (size <= 0) {
		desk->failed = 1;
		return add_mark(to, HIT_FAULT_MARK, sizeof(HIT_FAULT_MARK));
	}
	if (size <= limit + 1)
		return size;
	if (counted)
		return limit + add_mark(to + limit, "", 1);
	return limit + add_mark(to + limit, HIT_CUT_MARK, sizeof(HIT_CUT_MARK));
}

static __always_inline __u64 add_in_braces(int may_sleep, struct hit_desk *desk, __u8 *to,
					   __u64 address)
{
	__u64 size = add_string(may_sleep, desk, to + 1, address, 64, 0) & 127;

	to[0] = '{';
	return size + add_mark(to + size, "}", sizeof("}"));
}

static __always_inline __u64 add_items(int may_sleep, struct hit_desk *desk, __u8 *to,
				       __u64 address, __u64 size)
{
	pin(size);
	if (size > HIT_FIELD_MAX)
		return TOO_LARGE;
	if (read_user(may_sleep, to, size, address) && address && size)
		desk->failed = 1;
	return size;
}

static __always_inline __u64 add_sequence(int may_sleep, struct hit_desk *desk, __u8 *to,
					  const struct hit_step *step, __u64 address, __u64 length)
{
	__u64 kept = !address ? 0 : length < step->count ? length : step->count;
	__u64 size = step->length_size & 15;

	*(__u64 *)to = kept;
	size += add_items(may_sleep, desk, to + size, address, kept * step->size);
	pin(size);
	if (size > HIT_FIELD_MAX + 16)
		return TOO_LARGE;
	to[size] = kept < length;
	return size + step->marks_cut;
}

static __always_inline int is_constant(const struct hit_step *step)
{
	return step->value.base == REGISTER_NONE && step->value.index == REGISTER_NONE &&
	       !step->value.in_memory && !step->depth && step->shape == HIT_NUMBER;
}

static __always_inline __u64 add_unlisted(struct hit_desk *desk, __u8 *to,
					  const struct hit_step *step, __u64 value)
{
	*to = 1;
	for (int i = 0; i < HIT_LISTED_MAX; i++)
		if ((value & step->mask) == step->listed[i])
			*to = 0;
	if (desk->failed)
		*to = HIT_UNKNOWN;
	desk->failed = 0; /* the field itself says so */
	return 1;
}

/* Returns the field's size. */
static __always_inline __u64 add_field(int may_sleep, struct hit_desk *desk,
				       const struct hit_step *step, __u8 *to)
{
	__u64 value = evaluate(may_sleep, desk, &step->value) + step->offsets[0];
	int is_number = step->shape == HIT_NUMBER || step->shape == HIT_UNLISTED;
	__u64 place = 0, length, limit;

	for (int i = 1; i <= HIT_DEPTH_MAX && i <= step->depth; i++) {
		place = value;
		value = load(may_sleep, desk, place,
			     i == step->depth && is_number ? step->size : 8) +
			step->offsets[i];
	}
	length = step->counted && step->depth ?
			 load(may_sleep, desk, place + sizeof(__u64), sizeof(__u64)) :
			 evaluate(may_sleep, desk, &step->length);
	if (desk->failed)
		value = length = 0;
	switch (step->shape) {
	case HIT_NUMBER:
		*(__u64 *)to = value;
		return step->size;
	case HIT_UNLISTED:
		return add_unlisted(desk, to, step, value);
	case HIT_STRING:
		if (!desk->failed && value - length < step->literals_size)
			return add_in_braces(may_sleep, desk, to, value);
		limit = step->counted && length < step->count ? length : step->count;
		pin(limit);
		if (limit > HIT_FIELD_MAX)
			return TOO_LARGE;
		return add_string(may_sleep, desk, to, value, limit,
				  step->counted && length <= step->count);
	case HIT_ARRAY:
		return add_items(may_sleep, desk, to, value, step->count * step->size);
	default:
		return add_sequence(may_sleep, desk, to, step, value, length);
	}
}

/* Returns the new size of the fields. */
static __always_inline int run_step(int may_sleep, __u32 desk_number, __u32 step_number, __u64 used)
{
	struct hit_desk *desk = bpf_map_lookup_elem(&desks, &desk_number);
	const struct hit_step *step = bpf_map_lookup_elem(&steps, &step_number);

	if (!desk || !step || used > HIT_FIELDS_MAX)
		return TOO_LARGE;
	if (step->shape == HIT_FAULTS) {
		desk->bytes[used] = desk->faults;
		desk->misleads = 0;
		return used + 1;
	}
	desk->failed = desk->withheld && !is_constant(step);
	used += add_field(may_sleep, desk, step, desk->bytes + used);
	desk->faults += desk->failed;
	desk->misleads |= desk->failed && step->shape != HIT_STRING;
	return used;
}

static __always_inline int leaves(int may_sleep, struct hit_desk *desk,
				  const struct jump_test *test)
{
	__u64 value;

	desk->failed = 0;
	value = evaluate(may_sleep, desk, &test->value);
	switch (test->kind) {
	case TEST_FLAGS:
		return test->mask >> FLAGS_INDEX(desk->flags) & 1;
	case TEST_ZERO:
		return !(value & test->mask);
	case TEST_NONZERO:
		return !!(value & test->mask);
	case TEST_OUTSIDE:
		if (desk->failed)
			return -1;
		for (int i = 0; i < FUNCTION_PARTS_MAX; i++)
			if (value - desk->registers[REGISTER_IP] - test->parts[i].start <
			    test->parts[i].size)
				return 0;
	}
	return 1;
}

/* Gives 1 for an event, 0 for none, and -1 if one may be lost here. */
static __always_inline int pass(int may_sleep, __u32 desk_number, __u32 id)
{
	struct uprobe_shared *shared = bpf_map_lookup_elem(&board, &(__u32){ 0 });
	struct hit_desk *desk = bpf_map_lookup_elem(&desks, &desk_number);
	const struct hit_passage *found = bpf_map_lookup_elem(&passages, &id);
	const struct passage *passage;
	struct hit_token token;
	__u32 *state;
	int taken;

	if (!shared || !desk || !found)
		return -1;
	passage = &found->passage;
	token = (struct hit_token){ found->call, desk->registers[REGISTER_SP], desk->hit.pid };
	if (passage->kind == PASSAGE_FIRST_TURN)
		return bpf_map_delete_elem(&tokens, &token) != 0;
	state = passage->needs_token ? bpf_map_lookup_elem(&tokens, &token) : NULL;
	if (passage->needs_token && !state)
		return 0;
	if (state && passage->at_entry) {
		if (*state == TOKEN_INSIDE) {
			bpf_map_delete_elem(&tokens, &token);
			return 0;
		}
		*state = TOKEN_INSIDE;
	}
	taken = passage->kind == PASSAGE_NOTHING ? 0 : leaves(may_sleep, desk, &passage->test);
	if (taken <= 0)
		return taken;
	if (passage->kind == PASSAGE_ENTER || passage->kind == PASSAGE_JOIN) {
		__u32 next = passage->kind == PASSAGE_ENTER ? TOKEN_JUMPING : TOKEN_INSIDE;

		__sync_fetch_and_add(&shared->tokens_left, 1);
		return bpf_map_update_elem(&tokens, &token, &next, BPF_ANY) ? -1 : 0;
	}
	if (state)
		bpf_map_delete_elem(&tokens, &token);
	return passage->kind != PASSAGE_COME_BACK;
}

/* Page by page, since the stack ends wherever the first read fails. */
static __always_inline int add_stack(int may_sleep, __u32 desk_number, __u64 used)
{
	struct hit_desk *desk = bpf_map_lookup_elem(&desks, &desk_number);
	__u64 address, size, shown;
	__u8 *to;

	if (!desk || used > HIT_FIELDS_MAX + HIT_COUNTERS_MAX * sizeof(__u64))
		return TOO_LARGE;
	/* An unwinder can be led to take any word of a stack for a frame. */
	shown = (__u64)desk->withheld - 1;
	for (int i = 0; i < REGISTERS; i++)
		((__u64 *)(desk->bytes + used))[i] = desk->registers[i] & shown;
	((__u64 *)(desk->bytes + used))[REGISTER_IP] = desk->registers[REGISTER_IP];
	used += REGISTERS * sizeof(__u64);
	if (!shown)
		return used;
	address = desk->registers[REGISTER_SP];
	size = PAGE_SIZE - (address & (PAGE_SIZE - 1));
	to = desk->bytes + used;
	if (read_user(may_sleep, to, size, address))
		return used;
	for (; size < HIT_STACK_MAX; size += PAGE_SIZE) {
		pin(size);
		if (size > HIT_STACK_MAX ||
		    read_user(may_sleep, to + size, PAGE_SIZE, address + size))
			break;
	}
	return used + size;
}

/* Being global, these are verified once, and not for each turn of their caller's loop. */
#define GLOBALS(form, may_sleep)                                                         \
	__noinline int run_step_##form(__u32 desk_number, __u32 step_number, __u64 used) \
	{                                                                                \
		return run_step(may_sleep, desk_number, step_number, used);              \
	}                                                                                \
	__noinline int pass_##form(__u32 desk_number, __u32 id)                          \
	{                                                                                \
		return pass(may_sleep, desk_number, id);                                 \
	}                                                                                \
	__noinline int add_stack_##form(__u32 desk_number, __u64 used)                   \
	{                                                                                \
		return add_stack(may_sleep, desk_number, used);                          \
	}

GLOBALS(sleeping, 1)
GLOBALS(awake, 0)

#define CALL(function, ...) \
	(may_sleep ? function##_sleeping(__VA_ARGS__) : function##_awake(__VA_ARGS__))

static __always_inline __u64 add_counts(struct hit_desk *desk, __u64 used, __u32 count)
{
	struct bpf_perf_event_value value;

	pin(used);
	if (used > HIT_FIELDS_MAX)
		return TOO_LARGE;
	for (__u32 i = 0; i < HIT_COUNTERS_MAX && i < count; i++, used += sizeof(__u64)) {
		bpf_perf_event_read_value(&counters, desk->hit.cpu * HIT_COUNTERS_MAX + i, &value,
					  sizeof(value));
		*(__u64 *)(desk->bytes + used) = value.counter;
	}
	return used;
}

#ifdef __x86_64__

/* struct pt_regs, whose members have other names in user space. */
struct saved {
	__u64 r15_to_r12[4], bp, bx, r11_to_r8[4], ax, cx, dx, si, di, call, ip, cs, flags, sp;
};

static __always_inline void take_registers(struct hit_desk *desk, const volatile struct saved *from)
{
	__u64 *to = desk->registers;

	desk->flags = from->flags;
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
static __always_inline void take_registers(struct hit_desk *desk, const volatile __u64 *from)
{
#pragma unroll
	for (int i = 0; i < REGISTERS; i++)
		desk->registers[i] = from[i];
	desk->flags = from[REGISTERS];
}

#endif

/* Or 0, which the caller must not take for consent. */
static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* A task has a struct upid, of a number and a namespace, for each namespace that it is inside. */
static __always_inline __u32 id_from_outside(const struct uprobe_shared *shared, __u64 task)
{
	const struct hit_layout *layout = &shared->layout;
	__u64 pid = kernel_word(task + layout->task_pid), each = pid + layout->pid_numbers;
	__u32 levels = kernel_word(pid + layout->pid_level);

	for (__u32 i = 0; i < NAMESPACE_LEVELS_MAX && i < levels; i++, each += 2 * sizeof(__u64)) {
		__u64 common = kernel_word(each + sizeof(__u64)) + layout->namespace_common;

		if ((__u32)kernel_word(common + layout->common_inode) == shared->namespace_inode)
			return kernel_word(each);
	}
	return 0;
}

/* The kernel's helper answers only for the task's innermost namespace. */
__noinline int nested_id(__u32 of_leader)
{
	const struct uprobe_shared *shared = bpf_map_lookup_elem(&board, &(__u32){ 0 });
	__u64 task = bpf_get_current_task();

	if (!shared || !shared->layout.known)
		return 0;
	return id_from_outside(shared,
			       of_leader ? kernel_word(task + shared->layout.task_leader) : task);
}

/* The process in the high half and the thread in the low, or 0 if the daemon cannot see them. */
static __always_inline __u64 current_ids(const struct uprobe_shared *shared)
{
	struct bpf_pidns_info ids = {};

	if (!shared->namespace_device)
		return bpf_get_current_pid_tgid();
	bpf_get_ns_current_pid_tgid(shared->namespace_device, shared->namespace_inode, &ids,
				    sizeof(ids));
	if (!ids.pid)
		ids = (struct bpf_pidns_info){ nested_id(0), nested_id(1) };
	return (__u64)ids.tgid << 32 | ids.pid;
}

/* As ptrace has it: not a set-uid program, nor one that has been root or has more capabilities. */
static __always_inline int is_own_process(const struct hit_layout *layout, __u32 member)
{
	__u64 task = bpf_get_current_task(), cred = kernel_word(task + layout->task_cred);
	__u64 state = kernel_word(task + layout->task_state);

	if (!layout->known ||
	    (kernel_word(state + layout->state_dumpable) & DUMPABLE_MASK) != DUMPABLE_BY_OWNER)
		return 0;
	for (int i = 0; i < 3; i++)
		if ((__u32)kernel_word(cred + layout->cred_uids[i]) != member)
			return 0;
	return !kernel_word(cred + layout->cred_capabilities) ||
	       (__u32)kernel_word(kernel_word(cred + layout->cred_namespace) +
				  layout->namespace_owner) == member;
}

/* Returns the desk's number, or -1. */
__noinline int claim_desk(__u32 cpu)
{
	for (__u32 i = 0; i < HIT_DESKS_TRIED; i++) {
		__u32 number = 2 * cpu + i;
		struct hit_desk *desk = bpf_map_lookup_elem(&desks, &number);

		if (desk && !__sync_lock_test_and_set(&desk->taken, 1))
			return 2 * cpu + i;
	}
	return -1;
}

/*
 * The daemon comes by itself every few milliseconds, so only the hit that passes a mark
 * wakes it.
 */
static __always_inline long send(const struct uprobe_shared *shared, struct hit *hit, __u64 size)
{
	__u64 held = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	int wake = held < shared->wake_at && held + size + 16 >= shared->wake_at;

	pin(size);
	if (size > sizeof(*hit) + sizeof(((struct hit_desk *)0)->bytes))
		return -1;
	return bpf_ringbuf_output(&ring, hit, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline long record(const struct uprobe_shared *shared, struct hit_desk *desk,
				   __u32 desk_number, __u64 cookie, int may_sleep)
{
	__u32 first = cookie >> 16 & 0xffff, count = cookie >> 48 & 0xff, used = 0;
	int verdict = cookie & HIT_HAS_PASSAGE ? CALL(pass, desk_number, (__u16)cookie) : 1;

	if (verdict <= 0)
		return verdict;
	desk->withheld = shared->member && !is_own_process(&shared->layout, shared->member);
	desk->faults = desk->misleads = 0;
	desk->hit.time = bpf_ktime_get_ns();
	desk->hit.id = cookie;
	*(__u64 *)&desk->hit.uid = bpf_get_current_uid_gid();
	bpf_get_current_comm(desk->hit.name, sizeof(desk->hit.name));
	for (__u32 i = 0; i < HIT_STEPS_MAX && i < count; i++)
		used = CALL(run_step, desk_number, first + i, used);
	if (used > HIT_FIELDS_MAX || desk->misleads)
		return -1;
	desk->hit.fields_size = used;
	if (!may_sleep)
		used = add_counts(desk, used, shared->counters);
	if (shared->stacks)
		used = CALL(add_stack, desk_number, used);
	return send(shared, &desk->hit, sizeof(desk->hit) + used);
}

static __always_inline int take_hit(void *registers, int may_sleep)
{
	struct uprobe_shared *shared = bpf_map_lookup_elem(&board, &(__u32){ 0 });
	__u64 cookie = bpf_get_attach_cookie(registers), ids;
	__u32 cpu = bpf_get_smp_processor_id(), pid, number;
	struct hit_desk *desk;

	if (!shared || !shared->on || !cookie)
		return 0;
	if (shared->generations[cookie & (HIT_IDS_MAX - 1)] !=
	    (__u16)(cookie >> HIT_GENERATION_SHIFT))
		return 0;
	ids = current_ids(shared);
	pid = ids >> 32 & (HIT_PIDS_MAX - 1);
	if (!pid || shared->ignored[pid / 8] >> pid % 8 & 1)
		return 0;
	number = claim_desk(cpu);
	desk = bpf_map_lookup_elem(&desks, &(__u32){ number });
	if (desk) {
		take_registers(desk, registers);
		*(__u64 *)&desk->hit.tid = ids;
		desk->hit.cpu = cpu;
	}
	if (!desk || record(shared, desk, number, cookie, may_sleep))
		__sync_fetch_and_add(&shared->lost[cpu & (HIT_CPUS_MAX - 1)], 1);
	if (desk)
		__sync_lock_test_and_set(&desk->taken, 0); /* BPF has no store-release */
	return 0;
}

SEC("uprobe")
int on_hit_sleeping(void *registers)
{
	return take_hit(registers, 1);
}

SEC("uprobe")
int on_hit_awake(void *registers)
{
	return take_hit(registers, 0);
}
