// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/tracefs/perf.h"
#include "consumerd/capture/bpf_file.h"
#include "consumerd/source/kernel/perf/tracepoint_bpf.h"
#include "consumerd/source/kernel/perf/syscall_bpf.h"
#include "core/cursor.h"
#include "core/ioctl.h"

static const u8 object_file[] __aligned(8) = {
#include "bpf/syscall.bpf.h"
};

struct syscall_bpf {
	struct bpf_object *object;
	struct syscall_reads calls[WISP_SYSCALLS]; /* as the program has them */
	bool needed;
	int hooks[2]; /* perf events, which hold the entry's and the exit's program in place */
};

struct syscall_bpf *syscall_bpf_load(u32 cpus)
{
	struct syscall_bpf bpf = { bpf_file_load(object_file, sizeof(object_file), cpus),
				   .hooks = { -1, -1 } };

	return bpf.object ? copy_of(&bpf, sizeof(bpf)) : NULL;
}

void syscall_bpf_free(struct syscall_bpf *bpf)
{
	if (!bpf)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(bpf->hooks); i++)
		if (bpf->hooks[i] >= 0)
			perf_close_later(bpf->hooks[i]);
	bpf_object__close(bpf->object);
	free(bpf);
}

static int update(struct syscall_bpf *bpf, const char *map, u32 key, const void *value)
{
	return bpf_map_update_elem(bpf_object__find_map_fd_by_name(bpf->object, map), &key, value,
				   BPF_ANY);
}

int syscall_bpf_output_to(struct syscall_bpf *bpf, u32 cpu, int fd)
{
	if (update(bpf, "outputs", cpu, &fd) || update(bpf, "widths", cpu, &(struct width_state){}))
		return fail_errno("BPF cannot write to perf's ring");
	return 0;
}

bool syscall_bpf_is_mute(const struct syscall_bpf *bpf, u32 cpu)
{
	int map = bpf_object__find_map_fd_by_name(bpf->object, "widths");
	struct width_state state;

	return bpf_map_lookup_elem(map, &cpu, &state) || state.mute;
}

int syscall_bpf_attach(struct syscall_bpf *bpf, u64 id, bool exit)
{
	struct bpf_program *program =
		bpf_object__find_program_by_name(bpf->object, exit ? "on_exit" : "on_entry");

	if (bpf->hooks[exit] < 0)
		bpf->hooks[exit] =
			tracepoint_bpf_attach(bpf_program__fd(program), id, "system calls");
	return min(bpf->hooks[exit], 0);
}

bool syscall_bpf_reports_width(const struct syscall_bpf *bpf, bool exit)
{
	return SYSCALL_REPORTS_WIDTH && bpf && bpf->hooks[exit] >= 0;
}

/* A socket's address gives three fields, which all read the same memory. */
static bool reads_memory(const struct wisp_step *step)
{
	if (step->kind == WISP_STEP_READ_SOCKET || step->kind == WISP_STEP_READ_PEER)
		return step->add == WISP_SOCKET_FAMILY;
	return step->kind == WISP_STEP_READ_STRING || step->kind == WISP_STEP_READ_STRINGS ||
	       step->kind == WISP_STEP_MEMBER;
}

/* Adds the steps of a field, from the one that loads its argument to the one that reads. */
static void add_field(struct syscall_reads *reads, const struct wisp_step *load,
		      const struct wisp_step *read)
{
	u32 count = read + 1 - load;
	struct wisp_step *last;

	/* A structure is read in one go, as far as its last member. */
	if (read->kind == WISP_STEP_MEMBER && read->add)
		reads->step_count -= count;
	if (reads->step_count + count > SYSCALL_STEPS_MAX)
		return;
	memcpy(&reads->steps[reads->step_count], load, count * sizeof(*load));
	reads->step_count += count;
	last = &reads->steps[reads->step_count - 1];
	if (read->kind == WISP_STEP_MEMBER)
		*last = (struct wisp_step){ WISP_STEP_READ_ARRAY, .size = 1,
					    .limit = read->add + read->size };
	/* The same steps serve a late exec, whose new program may have another width. */
	if (read->kind == WISP_STEP_READ_STRINGS)
		*last = (struct wisp_step){
			WISP_STEP_READ_ARGV, .from = offsetof(struct wisp_raw_syscall, pointer_size)
		};
	if (read->kind == WISP_STEP_READ_PEER)
		reads->peer =
			(load->from - offsetof(struct wisp_raw_syscall, arguments)) / sizeof(u64);
}

/* A filter's operands are among the event's fields, so their programs read nothing more. */
static void add_recipe(struct syscall_bpf *bpf, struct syscall_reads *reads,
		       const struct wisp_recipe *recipe)
{
	const struct wisp_step *load = NULL;

	for (u32 i = 0; recipe && recipe->steps[i].kind != WISP_STEP_END; i++) {
		const struct wisp_step *step = &recipe->steps[i];

		if (step->kind == WISP_STEP_LOAD)
			load = step;
		if (!load || !reads_memory(step))
			continue;
		add_field(reads, load, step);
		bpf->needed |= step->kind != WISP_STEP_MEMBER;
	}
}

void syscall_bpf_set_call(struct syscall_bpf *bpf, u32 number, const struct wisp_recipe *entry,
			  const struct wisp_recipe *exit)
{
	struct syscall_reads reads = {};

	add_recipe(bpf, &reads, entry);
	add_recipe(bpf, &reads, exit);
	if (!memcmp(&reads, &bpf->calls[number], sizeof(reads)))
		return;
	bpf->calls[number] = reads;
	update(bpf, "calls", number, &reads);
}

bool syscall_bpf_needs_entry(const struct syscall_bpf *bpf, u32 number)
{
	return bpf && bpf->calls[number].peer;
}

bool syscall_bpf_is_needed(const struct syscall_bpf *bpf)
{
	return bpf && bpf->needed;
}

const void *user_copy_find(const struct user_copy *copy, u64 address, u32 *size)
{
	struct cursor pieces = cursor_over(copy + 1, copy->size);

	while (pieces.left) {
		struct user_copy_piece piece = cursor_get(&pieces, struct user_copy_piece);
		const void *bytes = cursor_take(&pieces, piece.size);

		*size = piece.size;
		if (piece.address == address)
			return bytes;
	}
	return NULL;
}

const void *user_copy_find_range(const struct user_copy *copy, u64 address, u32 size)
{
	struct cursor pieces = cursor_over(copy + 1, copy->size);

	while (pieces.left) {
		struct user_copy_piece piece = cursor_get(&pieces, struct user_copy_piece);
		const u8 *bytes = cursor_take(&pieces, piece.size);

		if (bytes && size <= piece.size && address - piece.address <= piece.size - size)
			return bytes + (address - piece.address);
	}
	return NULL;
}
