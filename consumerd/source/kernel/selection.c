// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "common/base/error.h"
#include "common/tracefs/kprobe.h"
#include "consumerd/source/kernel/recipe.h"
#include "consumerd/source/kernel/selection.h"
#include "consumerd/source/source.h"
#include "core/hash.h"

#define WILDCARD_PROBES_MAX 512
#define NOT_BOUND (-1)
#define UNMATCHED "it matches nothing"

/* An event that some rule has selected, now or before. */
struct choice {
	u64 wish; /* a hash of the filters that it was last bound for; 0 to bind it anew */
	int id;
	bool wanted;
	char *name;   /* as recorded, once it has been declared */
	char *filter; /* that it is bound with, or NULL */
};

/* Where an event would come from: an entry of the catalog, or a probe and one symbol. */
struct candidate {
	const struct catalog_entry *entry;
	const struct probe *probe;
	const char *symbol;
	const char *name; /* in place of the probe's own, or NULL */
	const char *key;
	rule_list rules;
};

static struct channel *channel_of(const struct selection *selection)
{
	return selection->link->buffer->channel;
}

/* Trackers join the filter, unless the event has subjects: the backend asks about those too. */
static int compile(const struct selection *selection, const struct kernel_event *event,
		   const char *expression, struct wisp_filter **filter)
{
	if (event->subjects[0])
		return filter_compile(expression, NULL, 0, filter);
	return channel_filter(channel_of(selection), &(struct rule){ .filter = (char *)expression },
			      filter);
}

static int describe(struct selection *selection, const struct candidate *candidate,
		    struct kernel_event *event)
{
	const struct catalog_entry *entry = candidate->entry;
	struct kernel_link *link = selection->link;
	int error;

	if (entry)
		return catalog_describe(&selection->catalog, entry,
					entry->kind != WISP_SITE_TRACEPOINT &&
						(!link->backend->can_peek ||
						 link->backend->can_peek(link, entry->slot)),
					event);
	error = kprobe_describe(candidate->probe, candidate->symbol, event);
	if (candidate->name) {
		free(event->name);
		event->name = string_copy(candidate->name);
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

/* An event keeps its id for as long as it keeps its layout. */
static int declare(struct selection *selection, const struct candidate *candidate,
		   const struct kernel_event *event)
{
	autofree char *key = string_printf(
		"%s %llx", candidate->key,
		wisp_hash(event->fields.items, event->fields.count * sizeof(struct kernel_field)));
	const json_t *known = json_object_get(selection->ids, key);
	int id = json_object_size(selection->ids), error;

	if (known)
		return json_integer_value(known);
	if (id >= WISP_LONG_HEADER)
		return fail(-E2BIG, "'%s' is past the limit of %d events in a channel", event->name,
			    id);
	error = buffer_declare(selection->link->buffer, id,
			       schema_of_fields(event->name, &event->fields));
	if (error)
		return error;
	json_object_set_new_nocheck(selection->ids, key, json_integer(id));
	return id;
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

/* Returns the event's id. -ENODATA, which is no failure, says that there is nothing to record. */
static int bind_event(struct selection *selection, const struct candidate *candidate,
		      struct choice *choice)
{
	autofree struct wisp_filter *filter = NULL;
	autofree struct wisp_recipe *recipe = NULL;
	autofree kernel_fields operands = {};
	autoevent struct kernel_event event = {};
	autotext struct text expression = {};
	struct kernel_link *link = selection->link;
	int id, error = describe(selection, candidate, &event);

	if (error)
		return error;
	if (!join_filters(&candidate->rules, &event, &expression))
		return -ENODATA;
	error = compile(selection, &event, expression.bytes, &filter)	    ?:
			recipe_find_operands(&event, filter, &operands)	    ?:
			check_fields(link, &event.fields, event.place.kind) ?:
			check_fields(link, &operands, event.place.kind);
	id = error ?: declare(selection, candidate, &event);
	if (id < 0)
		return id;
	choice->name = choice->name ?: string_copy(event.name);
	recipe = recipe_make(&event, id, selection->contexts, filter, &operands);
	error = bind_everywhere(link, &event, recipe);
	if (candidate->probe && (error == -ENOENT || error == -EINVAL || error == -EILSEQ))
		return strchr(candidate->probe->symbol, '*') ?
			       fail(error, "'%s' is not allowed", event.name) :
			       kprobe_explain(&event.place, error);
	if (error)
		return error;
	free(choice->filter);
	choice->filter = steal(expression.bytes);
	return id;
}

static struct choice *choice_for(struct selection *selection, const char *key)
{
	const json_t *position = json_object_get(selection->positions, key);
	struct choice *choice;

	if (position)
		return &selection->choices.items[json_integer_value(position)];
	json_object_set_new_nocheck(selection->positions, key,
				    json_integer(selection->choices.count));
	choice = vector_add(&selection->choices);
	choice->id = NOT_BOUND;
	return choice;
}

static void set_id(struct selection *selection, struct choice *choice, int id)
{
	if (choice->id != NOT_BOUND && choice->id != id)
		selection->link->backend->unbind(selection->link, choice->id);
	choice->id = id;
}

static u64 wish_of(const struct selection *selection, const rule_list *rules)
{
	u64 wish = selection->tracked | 1;

	vector_for_each(rule, rules)
		wish = wish * 31 +
		       ((*rule)->filter ? wisp_hash((*rule)->filter, strlen((*rule)->filter)) : 0);
	return wish;
}

/*
 * One event that the kernel keeps to itself does not spoil a pattern.
 * Running out of things does.
 */
static bool may_skip(const rule_list *rules, int error)
{
	if (error == -EMFILE || error == -ENOMEM || error == -EOPNOTSUPP || error == -EACCES)
		return false;
	vector_for_each(rule, rules)
		if (!(*rule)->implied && !strchr((*rule)->pattern, '*'))
			return false;
	return true;
}

static int choose(struct selection *selection, const struct candidate *candidate)
{
	struct choice *choice = choice_for(selection, candidate->key);
	u64 wish = wish_of(selection, &candidate->rules);

	choice->wanted = true;
	if (choice->wish != wish) {
		int id = bind_event(selection, candidate, choice);

		if (id < 0 && id != -ENODATA) {
			if (!may_skip(&candidate->rules, id))
				return id;
			session_note(channel_of(selection)->session, "left out: %s", failure());
		}
		set_id(selection, choice, max(id, NOT_BOUND));
		choice->wish = wish;
	}
	vector_for_each(rule, &candidate->rules) {
		if (choice->id != NOT_BOUND)
			rule_set_problem(*rule, NULL);
		else if (string_is((*rule)->problem, UNMATCHED) && (*rule)->filter)
			rule_set_problem(*rule,
					 "no event of '%s' has the fields that '%s' names; 'wisp "
					 "list -k --fields' shows them",
					 (*rule)->pattern, (*rule)->filter);
		else if (string_is((*rule)->problem, UNMATCHED))
			rule_set_problem(*rule, "the kernel refuses every event of '%s'",
					 (*rule)->pattern);
	}
	return 0;
}

static bool is_by_name(const struct rule *rule)
{
	return string_is(rule->kind, "tracepoint") || string_is(rule->kind, "syscall");
}

static bool rule_takes(const struct rule *rule, const struct catalog_entry *entry)
{
	bool syscalls = string_is(rule->kind, "syscall");

	if (!is_by_name(rule) || !catalog_selects(entry, rule->pattern, syscalls))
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
		struct candidate candidate = { entry };

		vector_for_each(rule, rules)
			if (rule_takes(*rule, entry))
				*vector_add(&takers) = *rule;
		candidate.key =
			entry->kind == WISP_SITE_TRACEPOINT ? entry->kernel_name : entry->name;
		candidate.rules = takers;
		if (!error && takers.count)
			error = choose(selection, &candidate);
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
	kprobe_expand(&selection->symbols, pattern, names);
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
static int choose_probe(struct selection *selection, const rule_list *twins, const char *prefix,
			const char *suffix)
{
	const struct rule *rule = twins->items[0];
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
				choose(selection, &(struct candidate){ NULL, &probe, *symbol, name,
								       key, *twins });
	}
	return error;
}

static int choose_probes(struct selection *selection, const rule_list *rules,
			 const struct rule *rule)
{
	autofree rule_list twins = {};

	vector_for_each(other, rules)
		if (string_is((*other)->pattern, rule->pattern) &&
		    string_is((*other)->kind, rule->kind) && string_is((*other)->name, rule->name))
			*vector_add(&twins) = *other;
	if (string_is(rule->kind, "function"))
		return choose_probe(selection, &twins, "kprobe:", "_entry") ?:
			       choose_probe(selection, &twins, "kretprobe:", "_return");
	return choose_probe(selection, &twins, string_is(rule->kind, "kprobe") ? "kprobe:" : "",
			    "");
}

/* A session may wait for a module to bring the event. A recording is likelier to have a typo. */
static int explain_unmatched(struct selection *selection, struct rule *rule)
{
	bool syscalls = string_is(rule->kind, "syscall");
	int error = catalog_check(&selection->catalog, rule->pattern, syscalls);

	if (error && !rule->implied &&
	    (syscalls ||
	     (channel_of(selection)->session->target.pid && !strchr(rule->pattern, '*'))))
		return error;
	if (error)
		rule_set_problem(rule, "%s", failure());
	else
		rule_set_problem(rule, "all that '%s' matches is excluded", rule->pattern);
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

	selection->ids = selection->ids ?: json_object();
	selection->positions = selection->positions ?: json_object();
	vector_for_each(choice, &selection->choices)
		choice->wanted = false;
	vector_for_each(rule, rules)
		rule_set_problem(*rule, UNMATCHED);

	error = error ?: choose_by_name(selection, rules);
	vector_for_each(rule, rules) {
		if (!error && !is_by_name(*rule))
			error = choose_probes(selection, rules, *rule);
		else if (!error && string_is((*rule)->problem, UNMATCHED))
			error = explain_unmatched(selection, *rule);
	}
	if (error)
		return error;
	vector_for_each(choice, &selection->choices) {
		if (!choice->wanted) {
			set_id(selection, choice, NOT_BOUND);
			choice->wish = 0;
		}
	}
	return link->backend->settle ? link->backend->settle(link) : 0;
}

json_t *selection_classes(const struct selection *selection)
{
	json_t *classes = json_object();

	vector_for_each(choice, &selection->choices) {
		const json_t *twin = choice->name ? json_object_get(classes, choice->name) : NULL;

		if (!choice->name || (twin && (choice->id == NOT_BOUND || json_is_true(twin))))
			continue;
		json_object_set_new_nocheck(classes, choice->name,
					    choice->id == NOT_BOUND ? json_false() :
					    choice->filter	    ? json_text(choice->filter) :
								      json_true());
	}
	return classes;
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
	json_decref(selection->ids);
	json_decref(selection->positions);
	vector_for_each(choice, &selection->choices) {
		free(choice->name);
		free(choice->filter);
	}
	free(selection->choices.items);
	*selection = (struct selection){};
}
