// SPDX-License-Identifier: MIT
#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/tracefs/perf.h"
#include "consumerd/source/kernel/perf/hook.h"
#include "consumerd/source/kernel/perf/peek.h"
#include "core/cursor.h"
#include "core/ioctl.h"

#define FIRST_ARGUMENT offsetof(struct wisp_raw_syscall, arguments)

static_assert(PEEK_CALLS == WISP_SYSCALLS && PEEK_STRING_MAX == WISP_STRING_SIZE + 1 &&
		      PEEK_STRINGS_MAX == WISP_STRINGS_MAX && PEEK_SOCKET_MAX == WISP_SOCKET_MAX,
	      "the BPF program cannot include core/");

static const u8 object_file[] __aligned(8) = {
#include "bpf/peek.bpf.h"
};

struct peeker {
	struct bpf_object *object;
	struct peek_rule rules[PEEK_CALLS]; /* as the program has them */
	bool needed;
	int hooks[2]; /* perf events, which hold the entry's and the exit's program in place */
};

struct peeker *peeker_load(u32 cpus)
{
	struct peeker peeker = { hook_load(object_file, sizeof(object_file), cpus),
				 .hooks = { -1, -1 } };

	return peeker.object ? copy_of(&peeker, sizeof(peeker)) : NULL;
}

void peeker_free(struct peeker *peeker)
{
	if (!peeker)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(peeker->hooks); i++)
		if (peeker->hooks[i] >= 0)
			perf_close_later(peeker->hooks[i]);
	bpf_object__close(peeker->object);
	free(peeker);
}

static int update(struct peeker *peeker, const char *map, u32 key, const void *value)
{
	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(peeker->object, map), &key,
				   value, BPF_ANY);
}

int peeker_output_to(struct peeker *peeker, u32 cpu, int fd)
{
	if (update(peeker, "outputs", cpu, &fd) ||
	    update(peeker, "tellers", cpu, &(struct peek_teller){}))
		return fail_errno("BPF cannot write to perf's ring");
	return 0;
}

bool peeker_is_mute(const struct peeker *peeker, u32 cpu)
{
	int map = bpf_object__find_map_fd_by_name(peeker->object, "tellers");
	struct peek_teller teller;

	return bpf_map_lookup_elem(map, &cpu, &teller) || teller.mute;
}

int peeker_attach(struct peeker *peeker, u64 id, bool exit)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(peeker->object, exit ? "on_exit" : "on_entry");

	if (peeker->hooks[exit] < 0)
		peeker->hooks[exit] = hook_attach(bpf_program__fd(program), id, "system calls");
	return min(peeker->hooks[exit], 0);
}

bool peeker_tells_width(const struct peeker *peeker, bool exit)
{
	return PEEK_TELLS_WIDTH && peeker && peeker->hooks[exit] >= 0;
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

void peeker_ask(struct peeker *peeker, u32 number, const struct wisp_recipe *entry,
		const struct wisp_recipe *exit)
{
	struct peek_rule rule = {};

	add_to_rule(&rule, entry);
	add_to_rule(&rule, exit);
	if (!memcmp(&rule, &peeker->rules[number], sizeof(rule)))
		return;
	peeker->rules[number] = rule;
	peeker->needed |= rule.string || rule.strings || rule.socket || rule.peer;
	update(peeker, "rules", number, &rule);
}

bool peeker_needs_entry(const struct peeker *peeker, u32 number)
{
	return peeker && peeker->rules[number].peer;
}

bool peeker_is_needed(const struct peeker *peeker)
{
	return peeker && peeker->needed;
}

const void *peek_find(const struct peek_parcel *parcel, u64 address, u32 *size)
{
	struct cursor pieces = cursor_over(parcel + 1, parcel->size);

	while (pieces.left) {
		struct peek_piece piece = cursor_get(&pieces, struct peek_piece);
		const void *bytes = cursor_take(&pieces, piece.size);

		*size = piece.size;
		if (piece.address == address)
			return bytes;
	}
	return NULL;
}

const void *peek_find_range(const struct peek_parcel *parcel, u64 address, u32 size)
{
	struct cursor pieces = cursor_over(parcel + 1, parcel->size);

	while (pieces.left) {
		struct peek_piece piece = cursor_get(&pieces, struct peek_piece);
		const u8 *bytes = cursor_take(&pieces, piece.size);

		if (bytes && size <= piece.size && address - piece.address <= piece.size - size)
			return bytes + (address - piece.address);
	}
	return NULL;
}
