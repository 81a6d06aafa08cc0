// SPDX-License-Identifier: MIT
#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/tracefs/perf.h"
#include "consumerd/source/kernel/perf/tracepoint_bpf.h"
#include "consumerd/source/kernel/perf/syscall_bpf.h"
#include "core/cursor.h"
#include "core/ioctl.h"

#define FIRST_ARGUMENT offsetof(struct wisp_raw_syscall, arguments)

static_assert(PEEK_CALLS == WISP_SYSCALLS && PEEK_STRING_MAX == WISP_STRING_SIZE + 1 &&
		      PEEK_STRINGS_MAX == WISP_STRINGS_MAX && PEEK_SOCKET_MAX == WISP_SOCKET_MAX,
	      "the BPF program cannot include core/");

static const u8 object_file[] __aligned(8) = {
#include "bpf/syscall.bpf.h"
};

struct syscall_bpf {
	struct bpf_object *object;
	struct peek_rule rules[PEEK_CALLS]; /* as the program has them */
	bool needed;
	int hooks[2]; /* perf events, which hold the entry's and the exit's program in place */
};

struct syscall_bpf *syscall_bpf_load(u32 cpus)
{
	struct syscall_bpf syscall_bpf = {
		tracepoint_bpf_load(object_file, sizeof(object_file), cpus), .hooks = { -1, -1 }
	};

	return syscall_bpf.object ? copy_of(&syscall_bpf, sizeof(syscall_bpf)) : NULL;
}

void syscall_bpf_free(struct syscall_bpf *syscall_bpf)
{
	if (!syscall_bpf)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(syscall_bpf->hooks); i++)
		if (syscall_bpf->hooks[i] >= 0)
			perf_close_later(syscall_bpf->hooks[i]);
	bpf_object__close(syscall_bpf->object);
	free(syscall_bpf);
}

static int update(struct syscall_bpf *syscall_bpf, const char *map, u32 key, const void *value)
{
	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(syscall_bpf->object, map), &key,
				   value, BPF_ANY);
}

int syscall_bpf_output_to(struct syscall_bpf *syscall_bpf, u32 cpu, int fd)
{
	if (update(syscall_bpf, "outputs", cpu, &fd) ||
	    update(syscall_bpf, "tellers", cpu, &(struct peek_teller){}))
		return fail_errno("BPF cannot write to perf's ring");
	return 0;
}

bool syscall_bpf_is_mute(const struct syscall_bpf *syscall_bpf, u32 cpu)
{
	int map = bpf_object__find_map_fd_by_name(syscall_bpf->object, "tellers");
	struct peek_teller teller;

	return bpf_map_lookup_elem(map, &cpu, &teller) || teller.mute;
}

int syscall_bpf_attach(struct syscall_bpf *syscall_bpf, u64 id, bool exit)
{
	struct bpf_program *program = bpf_object__find_program_by_name(
		syscall_bpf->object, exit ? "on_exit" : "on_entry");

	if (syscall_bpf->hooks[exit] < 0)
		syscall_bpf->hooks[exit] =
			tracepoint_bpf_attach(bpf_program__fd(program), id, "system calls");
	return min(syscall_bpf->hooks[exit], 0);
}

bool syscall_bpf_reports_width(const struct syscall_bpf *syscall_bpf, bool exit)
{
	return PEEK_TELLS_WIDTH && syscall_bpf && syscall_bpf->hooks[exit] >= 0;
}

static void add_to_rule(struct peek_rule *rule, const struct wisp_recipe *recipe)
{
	u8 argument = 0;

	for (u32 i = 0; recipe && i < recipe->step_count; i++) {
		const struct wisp_step *step = &recipe->steps[i];

		if (step->kind == WISP_STEP_LOAD)
			argument = 1 << (step->from - FIRST_ARGUMENT) / sizeof(u64);
		else if (step->kind == WISP_STEP_READ_STRING)
			rule->string |= argument;
		else if (step->kind == WISP_STEP_READ_STRINGS)
			rule->strings |= argument;
		else if (step->kind == WISP_STEP_READ_SOCKET)
			rule->socket |= argument;
		else if (step->kind == WISP_STEP_READ_PEER)
			rule->peer |= argument;
		if (step->kind == WISP_STEP_MEMBER) {
			rule->structure = argument;
			rule->structure_size = max(rule->structure_size, step->add + step->size);
		}
	}
}

void syscall_bpf_set_call(struct syscall_bpf *syscall_bpf, u32 number,
			  const struct wisp_recipe *entry, const struct wisp_recipe *exit)
{
	struct peek_rule rule = {};

	add_to_rule(&rule, entry);
	add_to_rule(&rule, exit);
	if (!memcmp(&rule, &syscall_bpf->rules[number], sizeof(rule)))
		return;
	syscall_bpf->rules[number] = rule;
	syscall_bpf->needed |= rule.string || rule.strings || rule.socket || rule.peer;
	update(syscall_bpf, "rules", number, &rule);
}

bool syscall_bpf_needs_entry(const struct syscall_bpf *syscall_bpf, u32 number)
{
	return syscall_bpf && syscall_bpf->rules[number].peer;
}

bool syscall_bpf_is_needed(const struct syscall_bpf *syscall_bpf)
{
	return syscall_bpf && syscall_bpf->needed;
}

const void *user_copy_find(const struct user_copy *user_copy, u64 address, u32 *size)
{
	struct cursor pieces = cursor_over(user_copy + 1, user_copy->size);

	while (pieces.left) {
		struct peek_piece piece = cursor_get(&pieces, struct peek_piece);
		const void *bytes = cursor_take(&pieces, piece.size);

		*size = piece.size;
		if (piece.address == address)
			return bytes;
	}
	return NULL;
}

const void *user_copy_find_range(const struct user_copy *user_copy, u64 address, u32 size)
{
	struct cursor pieces = cursor_over(user_copy + 1, user_copy->size);

	while (pieces.left) {
		struct peek_piece piece = cursor_get(&pieces, struct peek_piece);
		const u8 *bytes = cursor_take(&pieces, piece.size);

		if (bytes && size <= piece.size && address - piece.address <= piece.size - size)
			return bytes + (address - piece.address);
	}
	return NULL;
}
