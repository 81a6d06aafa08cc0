// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/base/error.h"
#include "consumerd/session/period.h"
#include "consumerd/source/kernel/count.h"
#include "consumerd/source/kernel/kprobe.h"
#include "consumerd/source/kernel/recipe.h"
#include "consumerd/source/kernel/selection.h"
#include "consumerd/source/source.h"
#include "core/hash.h"

#define WILDCARD_PROBES_MAX 512
#define NOT_BOUND (-1)

/* An event that some rule has selected, now or before. */
struct selected_event {
	u64 filters_hash; /* a hash of the filters that it was last bound for; 0 to bind it anew */
	int id;
	bool wanted;
	char *name;    /* as recorded, once it has been declared */
	char *filter;  /* that it is bound with, or NULL */
	char *refusal; /* why it cannot be counted, or NULL */
};

/* Where an event would come from: an entry of the catalog, or a probe and one symbol. */
struct event_origin {
	const struct catalog_entry *entry;
	const struct probe *probe;
	const char *symbol;
	const char *name; /* in place of the probe's own, or NULL */
	const char *key;
	rule_list rules;
	struct wisp_tally tally; /* if it is counted, for its one rule */
};

static struct channel *channel_of(const struct selection *selection)
{
	return selection->link->buffer->channel;
}

/* Adds the trackers to the filter, unless the event has subjects: the backend tracks those. */
static int compile(const struct selection *selection, const struct kernel_event *event,
		   const char *expression, struct wisp_filter **filter)
{
	if (event->subjects[0])
		return filter_compile(expression, NULL, 0, filter);
	return channel_filter(channel_of(selection), &(struct rule){ .filter = (char *)expression },
			      filter);
}

/* A contended lock gets a name if it is global. Those on the heap are many, and have none. */
static void name_locks(struct selection *selection, struct kernel_event *event)
{
	struct kernel_symbols *symbols = &channel_of(selection)->session->target->kernel_symbols;
	struct kernel_field *lock = (void *)kernel_field_find(&event->fields, "lock_addr");
	struct wisp_step *note;

	if (!lock || !string_after(event->place.name, "lock:contention_"))
		return;
	if (!symbols->loaded)
		kernel_symbols_load(symbols);
	note = kernel_step_add(lock, WISP_STEP_NOTE, lock->steps->from, 0);
	note->add = symbols->table.data.begin;
	note->range = note->add ? symbols->table.data.end - note->add : 0;
}

static int describe(struct selection *selection, const struct event_origin *origin,
		    struct kernel_event *event)
{
	int error;

	if (origin->entry) {
		error = catalog_describe(&selection->catalog, origin->entry,
					 selection->link->backend->reads_memory, event);
		name_locks(selection, event);
		return error;
	}
	error = kprobe_describe(origin->probe, origin->symbol, event);
	if (origin->name) {
		free(event->name);
		event->name = string_copy(origin->name);
	}
	return error;
}

static int check_fields(struct kernel_link *link, const kernel_fields *fields, u32 site_kind)
{
	int error = 0;

	vector_for_each(field, fields)
		if (!error && link->backend->check)
			error = link->backend->check(link, field, site_kind);
	return error;
}

static int check_integers(const struct wisp_filter *filter, const struct kernel_event *event)
{
	for (u32 i = 0; filter && i < filter->instruction_count; i++)
		if (filter->instructions[i].opcode == WISP_OP_REAL)
			return fail(
				-ERANGE,
				"the filter of '%s' has a floating-point number, which the kernel "
				"cannot compare; give an integer",
				event->name);
	return 0;
}

/* An event keeps its id for as long as it keeps its layout. */
static int declare(struct selection *selection, const struct event_origin *origin,
		   const struct kernel_event *event)
{
	autofree char *key = string_printf(
		"%s %llx", origin->key,
		wisp_hash(event->fields.items, event->fields.count * sizeof(struct kernel_field)));
	const int *known = map_look_string(&selection->ids, key);
	int id = selection->ids.count, error;

	if (known)
		return *known;
	if (id >= WISP_LONG_HEADER)
		return fail(-E2BIG, "'%s' is past the limit of %d events in a channel", event->name,
			    id);
	error = buffer_declare(selection->link->buffer, id,
			       schema_of_fields(event->name, &event->fields));
	return error ?: (*map_get_string(&selection->ids, key, int) = id);
}

/* Joins the filters that make sense for the event. Returns false if no rule is left to take it. */
static bool join_filters(const rule_list *rules, const struct kernel_event *event,
			 struct text *joined)
{
	vector_for_each(rule, rules)
		if (!(*rule)->filter)
			return true;
	vector_for_each(rule, rules) {
		autofree struct wisp_filter *filter = NULL;
		autofree kernel_fields operands = {};

		if (!filter_compile((*rule)->filter, NULL, 0, &filter) &&
		    !recipe_find_operands(event, filter, &operands))
			text_printf(joined, "%s(%s)", joined->length ? "||" : "", (*rule)->filter);
	}
	return joined->length;
}

static int bind_everywhere(struct kernel_link *link, const struct kernel_event *event,
			   const struct wisp_recipe *recipe)
{
	struct wisp_place place = event->place;
	int error = link->backend->bind(link, &place, recipe);

	vector_for_each(number, &event->more_numbers) {
		place.number = *number;
		error = error ?: link->backend->bind(link, &place, recipe);
	}
	return error;
}

/*
 * Returns the event's id. -ENODATA, which is no failure, says that there is nothing to record, and
 * -EDOM that the event cannot be counted as its rule asks.
 */
static int bind_event(struct selection *selection, const struct event_origin *origin,
		      struct selected_event *selected)
{
	autofree struct wisp_filter *filter = NULL;
	autofree struct wisp_recipe *recipe = NULL;
	autofree kernel_fields operands = {};
	autoevent struct kernel_event event = {};
	autotext struct text expression = {};
	autofree kernel_fields counted = {};
	struct kernel_link *link = selection->link;
	struct wisp_tally tally = origin->tally;
	int id, error = describe(selection, origin, &event);

	if (error)
		return error;
	if (!join_filters(&origin->rules, &event, &expression))
		return -ENODATA;
	if (tally.role && count_fields(&event, origin->rules.items[0]->count, &counted, &tally))
		return -EDOM;
	error = compile(selection, &event, expression.bytes, &filter)	?:
			recipe_find_operands(&event, filter, &operands) ?:
			check_fields(link, tally.role ? &counted : &event.fields, event.place.kind) ?:
			check_fields(link, &operands, event.place.kind);
	id = error ?: check_integers(filter, &event) ?: declare(selection, origin, &event);
	if (id < 0)
		return id;
	selected->name = selected->name ?: string_copy(event.name);
	if (tally.role) {
		free(event.fields.items);
		event.fields = (kernel_fields){ steal(counted.items), counted.count };
	}
	recipe = recipe_make(&event, id, selection->contexts, filter, &operands);
	recipe->tally = tally;
	error = bind_everywhere(link, &event, recipe);
	if (origin->probe && (error == -ENOENT || error == -EINVAL || error == -EILSEQ))
		return strchr(origin->probe->symbol, '*') ?
			       fail(error, "'%s' is not allowed", event.name) :
			       kprobe_explain(&event.place, error);
	if (error)
		return error;
	free(selected->filter);
	selected->filter = steal(expression.bytes);
	return id;
}

static struct selected_event *selected_for(struct selection *selection, const char *key)
{
	struct selected_event *selected =
		map_get_string(&selection->by_origin, key, struct selected_event);

	if (selection->by_origin.count > selection->events.count) {
		selected->id = NOT_BOUND;
		*vector_add(&selection->events) = selected;
	}
	return selected;
}

static void set_id(struct selection *selection, struct selected_event *selected, int id)
{
	if (selected->id != NOT_BOUND && selected->id != id)
		selection->link->backend->unbind(selection->link, selected->id);
	selected->id = id;
}

static u64 hash_filters(const struct selection *selection, const rule_list *rules)
{
	u64 filters_hash = selection->tracked | 1;

	vector_for_each(rule, rules)
		filters_hash =
			filters_hash * 31 +
			((*rule)->filter ? wisp_hash((*rule)->filter, strlen((*rule)->filter)) : 0);
	return filters_hash;
}

/* A pattern skips events that the kernel refuses, but fails for a lack of resources or rights. */
static bool may_skip(const rule_list *rules, int error)
{
	if (error == -EMFILE || error == -ENOMEM || error == -EOPNOTSUPP || error == -EACCES ||
	    error == -ERANGE)
		return false;
	vector_for_each(rule, rules)
		if (!(*rule)->implied && !strchr((*rule)->pattern, '*'))
			return false;
	return true;
}

static int choose_for(struct selection *selection, const struct event_origin *origin)
{
	struct selected_event *selected = selected_for(selection, origin->key);
	u64 filters_hash = hash_filters(selection, &origin->rules);

	selected->wanted = true;
	if (selected->filters_hash != filters_hash) {
		int id = bind_event(selection, origin, selected);

		free(steal(selected->refusal));
		if (id == -EDOM) {
			selected->refusal = string_copy(failure());
		} else if (id < 0 && id != -ENODATA) {
			if (!may_skip(&origin->rules, id))
				return id;
			session_note(channel_of(selection)->session, "left out: %s", failure());
		}
		set_id(selection, selected, max(id, NOT_BOUND));
		selected->filters_hash = filters_hash;
	}
	vector_for_each(rule, &origin->rules) {
		if (selected->id != NOT_BOUND)
			rule_diagnose(*rule, PROBLEM_NONE, NULL, NULL);
		else if ((*rule)->diagnosis.problem == PROBLEM_UNMATCHED && selected->refusal)
			rule_diagnose(*rule, PROBLEM_NOT_COUNTABLE, selected->refusal, NULL);
		else if ((*rule)->diagnosis.problem == PROBLEM_UNMATCHED)
			rule_diagnose(*rule,
				      (*rule)->filter ? PROBLEM_KERNEL_LACKS_FIELDS :
							PROBLEM_KERNEL_REFUSES,
				      NULL, NULL);
	}
	return 0;
}

/* Rules that record share one record of each hit. Those that count each have their own. */
static int choose(struct selection *selection, const struct event_origin *origin)
{
	int error = 0;

	if (!channel_of(selection)->counting)
		return choose_for(selection, origin);
	vector_for_each(rule, &origin->rules) {
		struct event_origin own = *origin;
		autofree char *key = NULL;

		own.tally = counting_tally(channel_of(selection), *rule);
		own.key = key = string_printf("%s #%u", origin->key, own.tally.rule);
		own.rules = (rule_list){ rule, 1 };
		error = error ?: choose_for(selection, &own);
	}
	return error;
}

static bool is_by_name(const struct rule *rule)
{
	return rule_is(rule, RULE_TRACEPOINT) || rule_is(rule, RULE_SYSCALL);
}

static bool rule_takes(const struct rule *rule, const struct catalog_entry *entry)
{
	bool syscalls = rule_is(rule, RULE_SYSCALL);

	if (!is_by_name(rule) || !catalog_selects(entry, rule->pattern, syscalls) ||
	    (rule->count && !count_takes(rule, entry)))
		return false;
	vector_for_each(exclusion, &rule->exclusions)
		if (catalog_selects(entry, *exclusion, syscalls))
			return false;
	return true;
}

static int choose_by_name(struct selection *selection, const rule_list *rules)
{
	int error = 0;

	vector_for_each(rule, rules)
		if (!error && is_by_name(*rule) && !selection->catalog.entries.count)
			error = catalog_load(&selection->catalog);
	vector_for_each(entry, &selection->catalog.entries) {
		autofree rule_list takers = {};
		struct event_origin origin = { entry };

		vector_for_each(rule, rules)
			if (rule_takes(*rule, entry))
				*vector_add(&takers) = *rule;
		origin.key = entry->kind == WISP_SITE_TRACEPOINT ? entry->kernel_name : entry->name;
		origin.rules = takers;
		if (!error && takers.count)
			error = choose(selection, &origin);
	}
	return error;
}

static int expand(struct selection *selection, const char *pattern, symbol_names *names)
{
	int error;

	if (!strchr(pattern, '*')) {
		*vector_add(names) = pattern;
		return 0;
	}
	error = selection->symbols.symbols.count ? 0 : kallsyms_load(&selection->symbols);
	kallsyms_match(&selection->symbols, pattern, names);
	if (!error && !names->count)
		return fail(-ENOENT,
			    "'%s' matches no function; 'wisp list -e 'kprobe:*'' shows them",
			    pattern);
	if (names->count > WILDCARD_PROBES_MAX)
		return fail(-E2BIG, "'%s' matches %zu functions, over the limit of %d; narrow it",
			    pattern, names->count, WILDCARD_PROBES_MAX);
	return error;
}

/* The tracing group may see events. A kprobe's values would show it any of the kernel's memory. */
static int check_rights(const struct selection *selection, const struct probe *probe)
{
	if (probe->arguments.count && channel_of(selection)->session->owner.uid != geteuid())
		return fail(-EPERM, "only root may record values at '%s'; leave the list out",
			    probe->symbol);
	return 0;
}

/* @prefix and the rule's pattern make a probe, whose event takes the rule's name and @suffix. */
static int choose_probe(struct selection *selection, const rule_list *same_probe,
			const char *prefix, const char *suffix)
{
	const struct rule *rule = same_probe->items[0];
	autofree char *text = string_printf("%s%s", prefix, rule->pattern);
	autofree char *name = rule->name ? string_printf("%s%s", rule->name, suffix) : NULL;
	autofree symbol_names symbols = {};
	autoprobe struct probe probe = {};
	int error = probe_parse(text, &probe)		    ?:
			    check_rights(selection, &probe) ?:
			    expand(selection, probe.symbol, &symbols);

	vector_for_each(symbol, &symbols) {
		autofree char *key = string_printf("%s %s %s", text, *symbol, name ?: "");

		error = error ?:
				choose(selection, &(struct event_origin){ NULL, &probe, *symbol,
									  name, key, *same_probe });
	}
	return error;
}

static int choose_probes(struct selection *selection, const rule_list *rules,
			 const struct rule *rule)
{
	autofree rule_list same_probe = {};

	vector_for_each(other, rules)
		if (string_is((*other)->pattern, rule->pattern) && (*other)->kind == rule->kind &&
		    string_is((*other)->name, rule->name) && (!rule->count || *other == rule))
			*vector_add(&same_probe) = *other;
	if (rule_is(rule, RULE_FUNCTION) && rule->count)
		return rule->count->role == COUNT_END ?
			       choose_probe(selection, &same_probe, "kretprobe:", "_return") :
			       choose_probe(selection, &same_probe, "kprobe:", "_entry");
	if (rule_is(rule, RULE_FUNCTION))
		return choose_probe(selection, &same_probe, "kprobe:", "_entry") ?:
			       choose_probe(selection, &same_probe, "kretprobe:", "_return");
	return choose_probe(selection, &same_probe, rule_is(rule, RULE_KPROBE) ? "kprobe:" : "",
			    "");
}

/* A session may wait for a module to bring the event. A recording is likelier to have a typo. */
static int explain_unmatched(struct selection *selection, struct rule *rule)
{
	bool syscalls = rule_is(rule, RULE_SYSCALL);
	int error = catalog_check(&selection->catalog, rule->pattern, syscalls);

	if (error && !rule->implied &&
	    (syscalls || (!target_is_host(&channel_of(selection)->session->target_spec) &&
			  !strchr(rule->pattern, '*'))))
		return error;
	if (error)
		rule_diagnose(rule, PROBLEM_UNMATCHED, failure(), NULL);
	else
		rule_diagnose(rule, PROBLEM_ALL_EXCLUDED, NULL, NULL);
	return 0;
}

static int update_tracker(struct selection *selection)
{
	autofree struct wisp_filter *filter = NULL;
	autofree struct wisp_recipe *tracker = NULL;
	autofree kernel_fields operands = {};
	const struct kernel_event nothing = {};
	struct kernel_link *link = selection->link;
	int error = compile(selection, &nothing, NULL, &filter);
	u64 tracked = filter ? wisp_hash(filter, filter->size) : 0;

	if (error || tracked == selection->tracked)
		return error;
	error = recipe_find_operands(&nothing, filter, &operands) ?:
			check_fields(link, &operands, WISP_SITE_TRACEPOINT);
	if (!error && filter)
		tracker = recipe_make(&nothing, 0, &nothing.fields, filter, &operands);
	error = error ?: link->backend->track(link, tracker);
	if (!error)
		selection->tracked = tracked;
	return error;
}

int selection_update(struct selection *selection, const rule_list *rules)
{
	struct kernel_link *link = selection->link;
	int error = update_tracker(selection);

	map_for_each(struct selected_event, selected, &selection->by_origin)
		selected->wanted = false;
	vector_for_each(rule, rules)
		rule_diagnose(*rule, PROBLEM_UNMATCHED, NULL, NULL);

	error = error ?: choose_by_name(selection, rules);
	vector_for_each(rule, rules) {
		if (!error && !is_by_name(*rule))
			error = choose_probes(selection, rules, *rule);
		else if (!error && (*rule)->diagnosis.problem == PROBLEM_UNMATCHED)
			error = explain_unmatched(selection, *rule);
	}
	if (error)
		return error;
	map_for_each(struct selected_event, selected, &selection->by_origin) {
		if (!selected->wanted) {
			set_id(selection, selected, NOT_BOUND);
			selected->filters_hash = 0;
		}
	}
	return link->backend->settle ? link->backend->settle(link) : 0;
}

/* A rule for the @classes that are bound with @filter. It excludes the rest if that is shorter. */
static json_t *coverage_rule(const selected_list *classes, const char *filter)
{
	autotext struct text named = {}, excluded = {};

	patterns_add(filter ? &excluded : &named, "lttng_statedump_*", true, filter);
	vector_for_each(class, classes) {
		bool covered = (*class)->id != NOT_BOUND && string_is((*class)->filter, filter);

		patterns_add(covered ? &named : &excluded, (*class)->name, false, !covered);
	}
	patterns_add(&excluded, "*", true, false);
	return json_pack(
		"{so,ss*}", "events",
		json_text(text_string(named.length < excluded.length ? &named : &excluded)),
		"filter", filter);
}

/* The declared events, one for each name. Of several probes with one name, the widest counts. */
static void list_classes(const struct selection *selection, selected_list *classes)
{
	automap struct map places = {}; /* by name: an index in @classes, plus 1 */

	vector_for_each(event, &selection->events) {
		size_t *place =
			(*event)->name ? map_get_string(&places, (*event)->name, size_t) : NULL;
		struct selected_event **known =
			place && *place ? &classes->items[*place - 1] : NULL;

		if (place && !known) {
			*vector_add(classes) = *event;
			*place = classes->count;
		} else if (known && (*event)->id != NOT_BOUND &&
			   ((*known)->id == NOT_BOUND || (*known)->filter)) {
			*known = *event;
		}
	}
}

/* The user's rules would not do: they use other names, and a filter may fit only some events. */
void selection_coverage(const struct selection *selection, json_t *rules)
{
	autofree selected_list classes = {};
	automap struct map filters = {};

	list_classes(selection, &classes);
	json_array_append_new(rules, coverage_rule(&classes, NULL));
	vector_for_each(class, &classes) {
		const char *filter = (*class)->id == NOT_BOUND ? NULL : (*class)->filter;

		if (filter && !(*map_get_string(&filters, filter, u32))++)
			json_array_append_new(rules, coverage_rule(&classes, filter));
	}
}

void selection_forget_kernel(struct selection *selection)
{
	if (selection->catalog.entries.count)
		catalog_free(&selection->catalog);
	kallsyms_free(&selection->symbols);
}

void selection_free(struct selection *selection)
{
	selection_forget_kernel(selection);
	map_for_each(struct selected_event, selected, &selection->by_origin) {
		free(selected->name);
		free(selected->filter);
		free(selected->refusal);
	}
	free(selection->events.items);
	map_free(&selection->by_origin);
	map_free(&selection->ids);
	*selection = (struct selection){};
}
