// SPDX-License-Identifier: MIT
/* Lays a channel's recipes out as bpf/events.h says. Equal parts of them are stored once. */
#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/source/kernel/bpf/backend.h"
#include "consumerd/source/kernel/bpf/screen.h"
#include "consumerd/source/kernel/recipe.h"
#include "core/syscall.h"

#define FACT_AT(member) (WISP_RAW_MAX + offsetof(struct hit_facts, member))

struct image_draft {
	const struct bpf_channel *channel;
	u32 base;
	struct text bytes; /* after the directory */
	struct map parts;  /* where each is, by its bytes */
	struct image_directory directory;
	VECTOR(u32) by_cookie;
	bool has_long_chain;
};

typedef VECTOR(struct wisp_step) step_list;

static u32 add_part(struct image_draft *image, const void *bytes, size_t size)
{
	u32 *at = map_enter(&image->parts, bytes, size, sizeof(*at));

	if (!*at) {
		*at = image->base + sizeof(image->directory) + image->bytes.length;
		text_add(&image->bytes, bytes, size);
		text_add(&image->bytes, &(u64){ 0 }, -size % sizeof(u64));
	}
	return *at;
}

static const void *part_at(const struct image_draft *image, u32 at)
{
	return image->bytes.bytes + (at - image->base - sizeof(image->directory));
}

/* Where a fact is in a struct hit_facts, and what a binding must ask to have it there. */
static const struct {
	u16 at, flag;
} ready_facts[WISP_FACT_COUNT] = {
	[WISP_FACT_PID] = { FACT_AT(pid) },
	[WISP_FACT_TID] = { FACT_AT(tid) },
	[WISP_FACT_VPID] = { FACT_AT(inner.vpid), BINDING_INNER_IDS },
	[WISP_FACT_VTID] = { FACT_AT(inner.vtid), BINDING_INNER_IDS },
	[WISP_FACT_PID_NS] = { FACT_AT(inner.pid_ns), BINDING_INNER_IDS },
	[WISP_FACT_INTERRUPT] = { FACT_AT(interrupt), BINDING_INTERRUPT },
	[WISP_FACT_CGROUP] = { FACT_AT(cgroup), BINDING_CGROUP },
};

static void add_move(step_list *steps, u32 from, u32 size)
{
	struct wisp_step move = { WISP_STEP_MOVE, .size = size, .from = from, .mask = ~0ULL };

	if (!steps->count || !recipe_join_moves(&steps->items[steps->count - 1], &move))
		*vector_add(steps) = move;
}

static u16 flags_for(const struct wisp_step *step)
{
	switch (step->kind) {
	case WISP_STEP_FACT:
		return step->from >= WISP_FACT_THREAD_PID && step->from <= WISP_FACT_THREAD_PID_NS ?
			       0 :
			       BINDING_FULL;
	case WISP_STEP_STACK:
		return step->from ? BINDING_FULL : BINDING_FULL | BINDING_STACK;
	default:
		return 0;
	}
}

/* A program, with moves for the facts that follow the raw record. It adds to *@flags. */
static step_list translate(const struct wisp_step *step, u16 *flags)
{
	step_list steps = {};

	do {
		if (step->kind == WISP_STEP_PROCNAME) {
			add_move(&steps, FACT_AT(procname), sizeof(u64));
			add_move(&steps, FACT_AT(procname) + sizeof(u64), sizeof(u64));
		} else if (step->kind == WISP_STEP_FACT && ready_facts[step->from].at) {
			add_move(&steps, ready_facts[step->from].at, step->size);
			*flags |= ready_facts[step->from].flag;
		} else {
			*vector_add(&steps) = *step;
			*flags |= flags_for(step);
		}
	} while (step++->kind != WISP_STEP_END);
	return steps;
}

static u32 count_moves(const step_list *steps)
{
	u32 moves = 0;

	while (steps->items[moves].kind == WISP_STEP_MOVE)
		moves++;
	return moves;
}

/* The moves of one field are of neighbouring bytes. */
static struct screen_operand locate_operand(const step_list *steps,
					    const struct wisp_reading *reading, u32 index)
{
	const struct wisp_step *first = steps->items;
	u32 moves = count_moves(steps), size = 0;

	for (u32 i = 0; i < moves; i++)
		size += first[i].size;
	if (index != WISP_NO_INDEX ||
	    (first[moves].kind != WISP_STEP_END && first[moves].kind != WISP_STEP_NOTE))
		return (struct screen_operand){};
	return (struct screen_operand){ first->from,	    size,	!reading->size,
					reading->is_signed, first->add, first->mask };
}

/* What a binding has in place of a recipe. */
struct translation {
	u16 flags;
	step_list steps;
	step_list operands[WISP_FILTER_OPERANDS_MAX];
	struct screen_plan screen;
};

static void translation_free(struct translation *translation)
{
	free(translation->steps.items);
	for (u32 i = 0; i < WISP_FILTER_OPERANDS_MAX; i++)
		free(translation->operands[i].items);
}

#define autotranslation __attribute__((cleanup(translation_free)))

static void translate_recipe(const struct bpf_channel *channel, const struct wisp_recipe *recipe,
			     struct translation *result)
{
	const struct wisp_filter *filter = wisp_recipe_filter(recipe);
	struct screen_operand operands[WISP_FILTER_OPERANDS_MAX];
	u32 moves;

	*result = (struct translation){ .screen = { SCREEN_PASSES, .is_whole = true } };
	result->steps = translate(recipe->steps, &result->flags);
	wisp_for_each_operand(operand, filter) {
		const struct wisp_reading *reading = &recipe->readings[operand.number];
		step_list *steps = &result->operands[operand.number];

		*steps = translate(&recipe->steps[reading->first_step], &result->flags);
		operands[operand.number] = locate_operand(steps, reading, operand.index);
	}
	if (filter)
		screen_derive(filter, operands, &result->screen);
	moves = count_moves(&result->steps);
	if (moves == result->steps.count - 1 && moves <= EVENTS_FAST_MOVES)
		result->flags |= BINDING_FAST;
	if (!result->screen.is_whole || channel->settings.sampled ||
	    (channel->tracker && recipe->subjects[0]))
		result->flags |= BINDING_FULL;
	if (recipe->ownerless)
		result->flags |= BINDING_OWNERLESS;
}

bool image_needs_full(const struct bpf_channel *channel, const struct bound_site *site)
{
	autotranslation struct translation translation;

	translate_recipe(channel, site->recipe, &translation);
	return translation.flags & BINDING_FULL;
}

static u32 add_steps(struct image_draft *image, const step_list *steps)
{
	return add_part(image, steps->items, steps->count * sizeof(*steps->items));
}

/* Without a @translation, the operands keep their facts: a tracker's are not the current task's. */
static void add_filter(struct image_draft *image, const struct wisp_recipe *recipe,
		       const struct translation *translation, struct image_binding *binding)
{
	const struct wisp_filter *filter = wisp_recipe_filter(recipe);
	struct image_operand operands[WISP_FILTER_OPERANDS_MAX] = {};

	wisp_for_each_operand(operand, filter) {
		const struct wisp_reading *reading = &recipe->readings[operand.number];
		step_list own = { (struct wisp_step *)&recipe->steps[reading->first_step] };

		while (own.items[own.count++].kind != WISP_STEP_END)
			continue;
		operands[operand.number] = (struct image_operand){
			add_steps(image,
				  translation ? &translation->operands[operand.number] : &own),
			operand.index == WISP_NO_INDEX ? 0 : operand.index,
			reading->size,
			reading->is_signed,
			reading->counted,
		};
	}
	binding->filter_at = add_part(image, filter, filter->size);
	binding->operands_at = add_part(image, operands, filter->operand_count * sizeof(*operands));
}

/* It goes before the binding at @next_at, and asks for the facts that all after it need. */
static u32 add_binding(struct image_draft *image, const struct bound_site *site, u32 next_at)
{
	const struct wisp_recipe *recipe = site->recipe;
	autotranslation struct translation translation;
	const struct screen_plan *screen = &translation.screen;
	struct image_binding binding = {
		.id = recipe->id,
		.output = site->needs.output,
		.last_start = wisp_subbuf_size(&image->channel->settings.shape) -
			      sizeof(struct wisp_long_header) - site->needs.output -
			      WISP_RING_SLACK,
		.input = site->needs.input,
		.subjects = { recipe->subjects[0], recipe->subjects[1] },
		.cookie = site->cookie,
		.address = site->kprobe.address,
		.tally = recipe->tally,
		.next_at = next_at,
	};

	translate_recipe(image->channel, recipe, &translation);
	binding.flags = translation.flags;
	if (next_at) {
		const struct image_binding *next = part_at(image, next_at);

		binding.flags |= next->flags & BINDING_FACTS;
		binding.input = max(binding.input, next->input);
	}
	binding.steps_at = add_steps(image, &translation.steps);
	binding.screen_at = add_part(image, screen->tests, screen->count * sizeof(*screen->tests));
	binding.first_test = screen->first;
	if (!screen->is_whole)
		add_filter(image, recipe, &translation, &binding);
	return add_part(image, &binding, sizeof(binding));
}

/* Which argument of the call points to the size of a buffer for an address, or 0. */
static u16 room_argument(const struct wisp_recipe *exit)
{
	for (u32 i = 0; i < exit->step_count; i++)
		if (exit->steps[i].kind == WISP_STEP_READ_PEER)
			return (exit->steps[i].from -
				offsetof(struct wisp_raw_syscall, arguments)) /
			       sizeof(u64);
	return 0;
}

/* An exec may end with another exec's number, and a return from a signal ends with none. */
static void note_renumbered(struct image_directory *directory)
{
	static const u16 slots[] = { WISP_EXEC_SLOTS, WISP_SIGRETURN_SLOTS };
	const u8 exit = CALL_EXIT | CALL_NOTED | CALL_RENUMBERED;

	for (const u16 *slot = slots; slot < slots + ARRAY_SIZE(slots); slot++) {
		directory->calls[*slot].renumbered = true;
		directory->call_flags[*slot % WISP_SYSCALLS] |= CALL_ENTRY | exit;
	}
	directory->call_flags[WISP_SYSCALLS - 1] |= exit;
}

static void flag_call(struct image_directory *directory, const struct bound_site *site)
{
	struct image_call *call = &directory->calls[site->place.number];
	u8 *flags = &directory->call_flags[site->place.number % WISP_SYSCALLS];

	*flags |= site->place.kind == WISP_SITE_SYSCALL_ENTRY ? CALL_ENTRY : CALL_EXIT;
	if (site->place.kind == WISP_SITE_SYSCALL_ENTRY)
		return;
	call->room |= room_argument(site->recipe);
	if (call->room || site->place.kind == WISP_SITE_SYSCALL_LATE)
		*flags |= CALL_ENTRY | CALL_NOTED;
	note_renumbered(directory);
}

/* Where the image has the first binding of the site's place. */
static u32 *head_of(struct image_draft *image, const struct bound_site *site)
{
	if (site->program < PROGRAM_CALL_ENTRY)
		return &image->directory.direct_at[site->program];
	if (site->program > PROGRAM_CALL_EXIT)
		return vector_reach(&image->by_cookie, (u32)site->cookie);
	flag_call(&image->directory, site);
	return &image->directory.calls[site->place.number]
			.bindings_at[site->place.kind - WISP_SITE_SYSCALL_ENTRY];
}

static void add_site(struct image_draft *image, const struct bound_site *site)
{
	u32 *head = head_of(image, site), length = 1;

	for (u32 at = *head; at; at = ((const struct image_binding *)part_at(image, at))->next_at)
		length++;
	image->has_long_chain |= length > EVENTS_CHAIN_MAX;
	*head = add_binding(image, site, *head);
}

static void build(struct image_draft *image, const struct bpf_channel *channel)
{
	struct image_binding tracker = {};

	/* An event that is both ends one pair before it starts the next. */
	for (int starts = 1; starts >= 0; starts--)
		map_for_each(struct bound_site, site, &channel->sites)
			if ((site->recipe->tally.role == WISP_ROLE_START) == starts)
				add_site(image, site);
	if (channel->tracker) {
		add_filter(image, channel->tracker, NULL, &tracker);
		image->directory.tracker_at = add_part(image, &tracker, sizeof(tracker));
	}
	image->directory.cookie_count = image->by_cookie.count;
	if (image->by_cookie.count)
		image->directory.cookies_at = add_part(image, image->by_cookie.items,
						       image->by_cookie.count * sizeof(u32));
}

static void image_free(struct image_draft **image)
{
	text_free(&(*image)->bytes);
	map_free(&(*image)->parts);
	free((*image)->by_cookie.items);
	free(*image);
}

int image_publish(struct bpf_channel *channel)
{
	__attribute__((cleanup(image_free))) struct image_draft *image = zalloc(sizeof(*image));
	struct events_shared *shared = channel->shared;
	u8 *to;

	image->channel = channel;
	image->base = shared->directory_at ^ EVENTS_IMAGE_SIZE;
	build(image, channel);
	if (image->has_long_chain)
		return fail(-E2BIG, "one event may be counted by at most %d rules of a channel",
			    EVENTS_CHAIN_MAX);
	if (sizeof(image->directory) + image->bytes.length > EVENTS_IMAGE_SIZE)
		return fail(
			-EOPNOTSUPP,
			"the channel's events, contexts and filters take '%s', over BPF's limit "
			"of %s; spread them over more channels",
			show_size(image->bytes.length).text, show_size(EVENTS_IMAGE_SIZE).text);
	to = mempcpy(shared->images + image->base, &image->directory, sizeof(image->directory));
	memcpy(to, text_string(&image->bytes), image->bytes.length);
	smp_store_release(&shared->directory_at, image->base);
	maps_wait_for_programs(channel);
	return 0;
}
