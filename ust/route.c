// SPDX-License-Identifier: MIT
/* Builds an event's route from the daemons' current rules. All of it is async-signal-safe. */
#include "ust/route.h"

#include <unistd.h>

#include "core/context.h"
#include "core/glob.h"
#include "ust/buffer.h"
#include "ust/count.h"
#include "ust/emit.h"
#include "ust/filter.h"
#include "ust/lineage.h"
#include "ust/registry.h"
#include "ust/system.h"
#include "ust/thread.h"

/* What is known so far of one event's route. */
struct route_search {
	struct wisp_description description;
	bool made_at_run_time;
	struct route_target first; /* no target yet while `found` is false */
	bool found;
	bool any_session;
	bool arena_full;
	struct region *bank; /* pinned, from the first filter on */
};

static u32 store(struct route_search *search, const void *bytes, u32 size)
{
	u32 offset =
		search->bank ? arena_store_in(search->bank, bytes, size) : arena_store(bytes, size);

	search->arena_full |= !offset;
	return offset;
}

static bool open_bank(struct route_search *search)
{
	search->bank = search->bank ?: arena_open_bank();
	search->arena_full |= !search->bank;
	return search->bank;
}

static void close_bank(struct route_search *search)
{
	if (search->bank)
		arena_unpin(search->bank);
}

static bool bind_context(const char *name, struct wisp_located_field *operand, u64 *contexts)
{
	int number = wisp_context_lookup(name, WISP_FROM_PROGRAM);

	if (number < 0)
		return false;
	operand->type = wisp_program_context_type(number);
	operand->type.shape = SHAPE_CONTEXT;
	operand->offset = wisp_context(number)->offset;
	*contexts |= 1ULL << number;
	return true;
}

/* Copies and checks a published filter. Returns 0 if it cannot hold for this event. */
static __noinline u32 bind(struct route_search *search, const struct wisp_rule_set *set, u32 offset)
{
	struct {
		struct filter_binding head;
		struct wisp_located_field operands[WISP_FILTER_OPERANDS_MAX];
	} binding = {};
	const struct wisp_filter *filter;
	u32 size;

	if (offset % sizeof(u64) || offset > WISP_RULES_BYTES - sizeof(*filter))
		return 0;
	filter = (const void *)(set->heap + offset);
	size = READ_ONCE(filter->size);
	if (size > min(WISP_RULES_BYTES - offset, WISP_FILTER_BYTES_MAX))
		return 0;
	if (!open_bank(search))
		return 0;
	binding.head.filter = store(search, filter, size);
	filter = arena_at(binding.head.filter);
	if (!binding.head.filter || !wisp_filter_valid(filter, size))
		return 0;
	wisp_for_each_operand(operand, filter) {
		struct wisp_located_field *field = &binding.operands[operand.number];

		if (operand.context ?
			    !bind_context(operand.name, field, &binding.head.contexts) :
			    !wisp_description_locate(search->description, operand.name, field))
			return 0;
	}
	binding.head.precheck = filter_make_precheck(filter, binding.operands);
	return store(search, &binding,
		     sizeof(binding.head) +
			     filter->operand_count * sizeof(struct wisp_located_field));
}

/* A timer's has the time of a session's start, so like a filter it goes in a bank. */
static __noinline u32 bind_count(struct route_search *search, const struct wisp_rule_set *set,
				 u32 offset)
{
	struct count_binding binding;

	offset = min(offset, WISP_RULES_BYTES);
	if (!count_bind(cursor_over(set->heap + offset, WISP_RULES_BYTES - offset),
			search->description, &binding))
		return 0;
	if (binding.tally.role != WISP_ROLE_COUNT && !open_bank(search))
		return 0;
	return store(search, &binding, offsetof(struct count_binding, keys[binding.key_count]));
}

static void add_target(struct route_search *search, struct route_target target)
{
	target.next = search->found ? store(search, &search->first, sizeof(search->first)) : 0;
	search->first = target;
	search->found = true;
}

/* Takes the next rule from @rules, and says whether it selects the event, its filter aside. */
static bool next_rule_selects(struct cursor *rules, struct wisp_rule *rule,
			      const struct wisp_description *event)
{
	bool selects;

	cursor_copy(rules, rule, sizeof(*rule));
	selects = wisp_glob(cursor_string(rules), event->name);
	for (u32 i = 0; i < rule->exclusion_count && !rules->failed; i++)
		selects &= !wisp_glob(cursor_string(rules), event->name);
	return selects && event->header.level >= rule->level_min &&
	       event->header.level <= rule->level_max && !rules->failed;
}

/* Says whether the channel wants the event. */
static bool search_channel(struct route_search *search, const struct wisp_rule_set *set, u32 slot,
			   const struct wisp_shm_channel *channel)
{
	u32 start = min(channel->first_rule, WISP_RULES_BYTES);
	struct cursor rules = cursor_over(set->heap + start, WISP_RULES_BYTES - start);
	bool wanted = false;

	for (u32 i = 0; i < channel->rule_count && !rules.failed; i++) {
		struct wisp_rule rule;
		struct route_target target = { slot, .rank = channel->counts ? i : 0 };

		if (!next_rule_selects(&rules, &rule, &search->description))
			continue;
		target.binding = rule.filter ? bind(search, set, rule.filter) : 0;
		target.count = channel->counts ? bind_count(search, set, rule.tally) : 0;
		if (search->arena_full)
			process_lose(slot, -ENOMEM);
		if (search->arena_full || (rule.filter && !target.binding) ||
		    (channel->counts && !target.count))
			continue;
		add_target(search, target);
		wanted = true;
		if (!target.binding && !target.count)
			break;
	}
	return wanted;
}

static bool unchanged(const struct wisp_rules *rules, u64 sequence)
{
	smp_rmb();
	return READ_ONCE(rules->sequence) == sequence;
}

static bool is_usable(u32 slot, const struct wisp_shm_channel *channel)
{
	return channel->rule_count && process_in_scope(channel->scope) &&
	       wisp_geometry_valid(&channel->geometry) && channel->geometry.levels == 1 &&
	       !(channel->contexts >> WISP_PROGRAM_CONTEXTS) && lineage_admits(slot, channel);
}

bool route_read_channel(u32 slot, struct wisp_shm_channel *channel)
{
	const struct wisp_rules *rules = smp_load_acquire(&process->rules[slot / WISP_SLOTS]);
	u64 sequence;

	do {
		sequence = rules ? smp_load_acquire(&rules->sequence) : 0;
		if (!sequence)
			return false;
		*channel = rules->copies[sequence & 1].channels[slot % WISP_SLOTS];
	} while (!unchanged(rules, sequence));
	return is_usable(slot, channel);
}

/* Returns false if the daemon rewrote the rules under us. */
static bool search_daemon(struct route_search *search, enum wisp_daemon daemon)
{
	const struct wisp_rules *rules = smp_load_acquire(&process->rules[daemon]);
	u64 sequence = rules ? smp_load_acquire(&rules->sequence) : 0;

	for (u32 i = 0; sequence && i < WISP_SLOTS; i++) {
		const struct wisp_rule_set *set = &rules->copies[sequence & 1];
		struct wisp_shm_channel channel = set->channels[i];
		u32 slot = daemon * WISP_SLOTS + i;

		if (!unchanged(rules, sequence))
			return false;
		buffer_retire_before(slot, channel.serial);
		if (!is_usable(slot, &channel)) {
			if (channel.cgroup && channel.rule_count)
				lineage_note_outsider(slot);
			continue;
		}
		search->any_session = true;
		if (channel.run_time_only && !search->made_at_run_time)
			continue;
		/* If this fails, the slot stays empty and the event is counted as lost. */
		if (search_channel(search, set, slot, &channel))
			buffer_attach(slot, WISP_RINGS_RSEQ, &channel);
	}
	return !rules || unchanged(rules, sequence);
}

static bool is_plain_count(const struct count_binding *count)
{
	return count->is_flat && !(count->tally.flags & (WISP_TALLY_REAL | WISP_TALLY_AT_ONCE)) &&
	       !(count->contexts & ~thread_lasting_contexts());
}

/*
 * Fills in what depends on the description alone. Gives -EBADMSG for one that is malformed, and
 * -EINVAL for names that the daemon would refuse.
 */
static __noinline int lay_out(struct route_search *search, const void *bytes,
			      struct event_route *route)
{
	struct wisp_description description = search->description;
	struct {
		struct argument_layout head;
		struct wisp_located_field fields[WISP_FIELDS_MAX];
	} layout = { .head = { .flat = true, .field_count = description.header.fields } };
	bool is_alone = !search->first.next;
	u32 number = 0;

	for (u32 i = 0; i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);

		layout.fields[i] = (struct wisp_located_field){ field.type, route->size };
		if (field.type.shape != WISP_SHAPE_SCALAR || field.type.scalar & WISP_SCALAR_HIDDEN)
			layout.head.flat = false;
		route->size += wisp_argument_size(field.type);
	}
	if (description.rest.failed)
		return -EBADMSG;
	if (!wisp_description_names_valid(search->description))
		return -EINVAL;
	/* The copy outlives a plug-in that is unloaded. */
	layout.head.description = arena_store_numbered(bytes, description.header.size, &number);
	route->number = number;
	route->layout = arena_store(
		&layout,
		sizeof(layout.head) + layout.head.field_count * sizeof(struct wisp_located_field));
	route->direct =
		layout.head.flat && is_alone && !search->first.binding && !search->first.count;
	if (is_alone && search->first.count && !search->bank)
		route->counts_alone = is_plain_count(arena_at(search->first.count));
	if (is_alone && search->first.binding) {
		const struct filter_binding *only = arena_at(search->first.binding);

		route->precheck = only->precheck;
		route->direct_if_taken = layout.head.flat && !search->first.count &&
					 !(only->contexts >> WISP_CONTEXT_ip & 1);
	}
	search->arena_full |=
		!layout.head.description || !route->layout || number >= WISP_REGISTRY_EVENTS;
	return 0;
}

/* Counts the event once in each slot that wants it, and returns @error. */
static int lose(const struct route_target *target, int error)
{
	for (u32 done = SLOTS;; target = arena_at(target->next)) {
		if (target->slot < done)
			process_lose(target->slot, error);
		done = target->slot;
		if (!target->next)
			return error;
	}
}

/* Returns the route's offset, 0 for none, or -errno if the event was counted as lost. */
static long find_route(const struct wisp_event *event)
{
	const struct wisp_description_header *header = event->description;
	struct route_search search __attribute__((cleanup(close_bank))) = {};
	struct event_route route = {};
	u32 offset;
	int error;

	do {
		close_bank(&search);
		search = (struct route_search){ wisp_description_at(header), arena_holds(header) };
		if (search.description.rest.failed)
			return 0;
	} while (!search_daemon(&search, WISP_OWN_DAEMON) ||
		 !search_daemon(&search, WISP_ROOT_DAEMON));
	buffer_blank_retired();
	if (search.any_session)
		registry_claim(&(struct registry){ &process->page->seen, process->seen_heap_size },
			       header);
	error = search.found ? lay_out(&search, header, &route) : -ENOENT;
	if (error == -EINVAL)
		return lose(&search.first, error);
	if (error)
		return search.arena_full ? -ENOMEM : 0;

	route.first = search.first;
	offset = store(&search, &route, sizeof(route));
	return search.arena_full ? lose(&route.first, -ENOMEM) : (long)offset;
}

u64 route_refresh(struct wisp_event *event)
{
	u64 before, state;
	long route;

	/* The dynamic linker can call a traced malloc before there is an environment. */
	if (!READ_ONCE(process) && !environ)
		return 0;
	if (event->version != WISP_ABI_VERSION || event->size < sizeof(*event) || !process_get()) {
		if (!process_awaits_page())
			WRITE_ONCE(event->state, event->first_generation);
		return 0;
	}
	/* With a plain store, a slow thread could overwrite a newer "on" with its older "off". */
	do {
		before = smp_load_acquire(&event->state);
		state = process_generation();
		route = process_find_rules(state) ? find_route(event) : -EAGAIN;
		/* The state stays stale, so each hit comes back, to try again or be counted. */
		if (route < 0)
			return 0;
		state |= (u64)route << 32;
		WRITE_ONCE(event->emit, emit);
		WRITE_ONCE(event->generation, &process->page->generation);
	} while (!compare_and_swap(&event->state, &before, state));
	return state;
}

int wisp_refresh(struct wisp_event *event)
{
	return route_refresh(event) >> 32 != 0;
}
