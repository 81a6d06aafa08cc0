// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/uprobes.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/order.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/uprobe/filters.h"
#include "consumerd/source/uprobe/layout.h"

/* Breakpoints that went in together, and come out when none of them is wanted. */
struct uprobe_attachment {
	descriptor_list descriptors;
	bool wanted;
};

void uprobes_free(struct uprobe_set *set)
{
	uprobes_apply(set);
	hits_stop(set);
	uprobe_program_close(&set->program);
	map_for_each(struct uprobe, uprobe, &set->by_identity) {
		uprobe_event_free(&uprobe->event);
		recorder_filters_free(&uprobe->wanted);
		recorder_filters_free(&uprobe->filters);
		free(uprobe->refusal);
	}
	map_free(&set->by_identity);
	free(set->attachments.items);
}

bool uprobes_are_confined(const struct channel *channel)
{
	uid_t owner = channel->session->owner.uid;

	return channel->domain == DOMAIN_KERNEL && owner && owner != geteuid();
}

int uprobes_get(struct uprobe_set *set, const struct site *site, struct uprobe_event *event,
		struct uprobe **result)
{
	autotext struct text identity = {};

	text_printf(&identity, "%llx %llx ", site->image->key, site->offset);
	uprobe_event_identify(event, &identity);
	*result = map_find(&set->by_identity, identity.bytes, identity.length);
	if (*result)
		return 0;
	if (set->count == UPROBES_MAX)
		return fail(-E2BIG, "a channel may probe %d places; narrow the pattern",
			    UPROBES_MAX);
	*result = map_add(&set->by_identity, identity.bytes, identity.length, sizeof(**result));
	**result = (struct uprobe){
		site->image, site->rank, { site->offset, site->semaphore }, *event, event->schema
	};
	set->all[set->count++] = *result;
	*event = (struct uprobe_event){};
	return 0;
}

static void describe_tasks(struct uprobe_shared *shared, const struct channel *channel)
{
	shared->member = uprobes_are_confined(channel) ? channel->session->owner.uid : 0;
	shared->cgroup = channel->session->target->folder.id;
	if (!shared->member && !shared->namespace_device)
		return;
	layout_read(&shared->layout);
	if (!shared->layout.known)
		session_note(channel->session, "the kernel has no BTF, so %s",
			     shared->member ? "probes' values are withheld; record as root" :
					      "probes miss the processes of nested pid namespaces");
}

/* The verifier takes twice as long then. A recording has all its rules from the start. */
static bool may_have_filters(const struct channel *channel)
{
	vector_for_each(rule, &channel->rules)
		if ((*rule)->filter)
			return true;
	return !channel->session->adopter;
}

static int open_program(struct uprobe_program *program, const struct channel *channel)
{
	const struct wisp_geometry *shape = &channel->geometry;
	autofree VECTOR(const struct perf_counter *) counters = {};
	int error;

	vector_for_each(context, &channel->contexts)
		if ((*context)->per_cpu)
			*vector_add(&counters) = (*context)->counter;
	if (counters.count > HIT_COUNTERS_MAX)
		return fail(-E2BIG, "probes can carry at most %d counters", HIT_COUNTERS_MAX);
	error = uprobe_program_open(program, shape->cpus, budget_bpf_ring(channel), counters.count,
				    may_have_filters(channel));
	vector_for_each(counter, &counters)
		error = error ?: uprobe_program_add_counter(program, *counter, shape->cpus);
	if (error)
		uprobe_program_close(program);
	else
		describe_tasks(program->shared, channel);
	return error;
}

int uprobes_prepare(struct uprobe_set *set, struct channel *channel, bool to_run)
{
	int error = 0;

	if (set->recorder.buffer)
		return recorder_check(&set->recorder);
	if (set->program_contexts != channel->contexts.count)
		uprobe_program_close(&set->program);
	set->program_contexts = channel->contexts.count;
	if (!set->program.object)
		error = open_program(&set->program, channel);
	return error ?: to_run ? hits_start(set, channel) : 0;
}

static void detach_unwanted(struct uprobe_set *set)
{
	size_t kept = 0;

	vector_for_each(attachment, &set->attachments)
		(*attachment)->wanted = false;
	for (struct uprobe **uprobe = set->all; uprobe < set->all + set->count; uprobe++)
		if ((*uprobe)->attachment && (*uprobe)->wanted.offered)
			(*uprobe)->attachment->wanted = true;
	for (struct uprobe **uprobe = set->all; uprobe < set->all + set->count; uprobe++)
		if ((*uprobe)->attachment && !(*uprobe)->attachment->wanted)
			(*uprobe)->attachment = NULL;
	vector_for_each(attachment, &set->attachments) {
		if ((*attachment)->wanted) {
			set->attachments.items[kept++] = *attachment;
		} else {
			uprobe_program_detach(&(*attachment)->descriptors);
			free(*attachment);
		}
	}
	set->attachments.count = kept;
}

static int declare(struct uprobe_set *set, u16 id)
{
	struct uprobe *uprobe = set->all[id];
	struct uprobe_event *event = &uprobe->event;
	int error;

	if (uprobe->breakpoint.cookie || (!event->schema && !event->call))
		return 0;
	error = uprobe_program_add_event(&set->program, id, event, &uprobe->breakpoint.cookie);
	if (error)
		return error;
	return event->schema ? buffer_declare(set->recorder.buffer, id, steal(event->schema)) : 0;
}

/* One instruction that the kernel refuses fails them all, so it is found by halving. */
static void attach(struct uprobe_set *set, struct uprobe **group, size_t count,
		   struct uprobe_attachment *attachment)
{
	autofree struct breakpoint *breakpoints = resize(NULL, count, sizeof(*breakpoints));
	int error;

	for (size_t i = 0; i < count; i++)
		breakpoints[i] = group[i]->breakpoint;
	error = uprobe_program_attach(&set->program, group[0]->image, breakpoints, count,
				      &attachment->descriptors);
	if (count > 1 && (error == -ENOTSUP || error == -EINVAL)) {
		attach(set, group, count / 2, attachment);
		attach(set, group + count / 2, count - count / 2, attachment);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		group[i]->attachment = error ? NULL : attachment;
		group[i]->refusal = error ? string_copy(failure()) : NULL;
	}
}

/*
 * Of the probes at one instruction, the kernel runs the latest first. An entry must come before
 * its return, and a callee's return before its caller's.
 */
static int compare_attach_order(const void *left, const void *right)
{
	const struct uprobe *a = *(struct uprobe *const *)left, *b = *(struct uprobe *const *)right;

	return order_of(a->image->key, b->image->key) ?:
		       order_of(b->rank, a->rank)     ?:
		       order_of((u16)a->breakpoint.cookie, (u16)b->breakpoint.cookie);
}

static void attach_wanted(struct uprobe_set *set)
{
	autofree uprobe_list waiting = {};

	for (u32 id = 0; id < set->count; id++) {
		struct uprobe *uprobe = set->all[id];

		if (!uprobe->filters.offered || uprobe->attachment || uprobe->refusal)
			continue;
		if (declare(set, id))
			uprobe->refusal = string_copy(failure());
		else
			*vector_add(&waiting) = uprobe;
	}
	vector_sort(&waiting, compare_attach_order);
	for (size_t first = 0, end = 1; first < waiting.count; end++) {
		struct uprobe **group = waiting.items + first;
		struct uprobe_attachment *attachment;

		if (end < waiting.count && waiting.items[end]->image == group[0]->image &&
		    !waiting.items[end]->rank == !group[0]->rank)
			continue;
		attachment = *vector_add(&set->attachments) = zalloc(sizeof(*attachment));
		attach(set, group, end - first, attachment);
		first = end;
	}
}

/* Hits that wait were taken under the old filters. */
static void switch_filters(struct uprobe_set *set)
{
	struct perf_reader *reader = &set->recorder.watch.target->reader;
	READER_GUARD(reader);

	perf_reader_flush(reader);
	evlist_enable(&set->wakeups, channel_running(set->recorder.buffer->channel));
	for (struct uprobe **uprobe = set->all; uprobe < set->all + set->count; uprobe++) {
		recorder_filters_free(&(*uprobe)->filters);
		(*uprobe)->filters = (*uprobe)->wanted;
		(*uprobe)->wanted = (struct recorder_filters){};
		if (set->program.filters)
			uprobe_filters_publish(&set->program, uprobe - set->all,
					       &(*uprobe)->filters, (*uprobe)->schema);
	}
}

void uprobes_apply(struct uprobe_set *set)
{
	bool any = false;

	if (!set->recorder.buffer)
		return;
	for (u32 id = 0; id < set->count; id++)
		any |= set->all[id]->wanted.offered;
	WRITE_ONCE(set->program.shared->on, any);
	detach_unwanted(set);
	switch_filters(set);
	attach_wanted(set);
}
