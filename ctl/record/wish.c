// SPDX-License-Identifier: MIT
#include "ctl/record/wish.h"

#include "analyze/report.h"
#include "common/base/suggest.h"
#include "common/proc/maps.h"
#include "core/glob.h"
#include "ctl/probes/path.h"
#include "ctl/record/preload.h"
#include "ctl/session/subject.h"

#define DEFAULT_TRACEPOINTS                                                                 \
	"sched_switch,sched_waking,sched_wakeup_new,sched_process_fork,sched_process_exec," \
	"sched_process_exit,sched_process_free"

static char **user, **kernel, **syscalls, **probes, **with, **reports, **contexts;
static char *profile, *counters, *filter, *subbuf_size, *subbuf_count;
static int stacks;

const struct poptOption wish_options[] = {
	OPTION_LIST("userspace", 'u', &user, "EVENT,...",
		    "programs' own probes; * matches anything"),
	OPTION_LIST("kernel", 'k', &kernel, "TRACEPOINT,...", "the kernel's tracepoints"),
	OPTION_MAYBE(ARGV, "syscall", 0, &syscalls, "SYSCALL,...", "system calls, or all of them"),
	OPTION_LIST("probe", 'e', &probes, "PROBE", "a kprobe, uprobe or USDT probe"),
	OPTION_LIST("with", 0, &with, "HELPER,...", "malloc, locks, functions or scripts"),
	OPTION_MAYBE(STRING, "profile", 0, &profile, "HZ|COUNTER[:N]",
		     "sample stacks, 99 times a second"),
	OPTION_MAYBE(STRING, "counters", 0, &counters, "INTERVAL", "the machine's counters"),
	OPTION_FLAG("stacks", 0, &stacks, "a stack with each event"),
	OPTION_LIST("for", 0, &reports, "REPORT", "whatever this report needs"),
	OPTION_TEXT("filter", 'f', &filter, "EXPR", "only events for which this holds"),
	OPTION_LIST("context", 't', &contexts, "CONTEXT,...", "more contexts; see add-context"),
	OPTION_TEXT("subbuf-size", 0, &subbuf_size, "SIZE", "of each sub-buffer"),
	OPTION_TEXT("num-subbuf", 0, &subbuf_count, "N", "sub-buffers in each CPU's ring"),
	POPT_TABLEEND,
};

/* A helper is a library to preload, with its events; or probes that a program may have. */
static const struct helper {
	const char *name;
	const char *report;
	const char *events;
	const char *probes;
} helpers[] = {
	{ "malloc", "memory", "libc:*" },
	{ "locks", "locks", "pthread:*" },
	{ "functions", "calltime", "function:*" },
	{ "scripts", "calltime", NULL,
	  "usdt::python:function__*,usdt::php:function__*,usdt::php:request__*" },
};

static void offer_helpers(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		offer(helpers[i].name, NULL);
}

TABLE_ROW(completer, helpers) = { "HELPER", offer_helpers };

static bool helper_wanted[ARRAY_SIZE(helpers)];
static bool kernel_needed;	  /* otherwise its events are a bonus, and may be refused */
static bool library_typed;	  /* the user named a helper that needs a command */
static json_t *stack_patterns;	  /* of the rules whose events some report needs with stacks */
static json_t *bonus_tracepoints; /* those that a report can do without */
static const struct report *needs_scripts; /* which can be served by no other means */

/* How many entries of each list the user typed. Those after them come from --for. */
static size_t typed_user, typed_kernel, typed_syscalls, typed_probes, typed_with;

static size_t length_of(char **list)
{
	size_t length = 0;

	while (list && list[length])
		length++;
	return length;
}

static json_t *words_of(char **lists)
{
	json_t *words = json_array();

	for (; lists && *lists; lists++)
		split_commas(words, *lists);
	return words;
}

static int want_helper(const char *name, bool typed)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		if (string_is(name, helpers[i].name)) {
			helper_wanted[i] = true;
			library_typed |= typed && helpers[i].events;
			return 0;
		}
		suggest(&suggestion, helpers[i].name);
	}
	return fail(-EINVAL,
		    "'%s' is not a helper%s; there are malloc, locks, functions and scripts", name,
		    suggestion.hint);
}

static bool events_were_typed(void)
{
	return typed_user || typed_kernel || typed_syscalls || typed_probes;
}

static int refuse_without_command(const struct report *report, const char *lack)
{
	return fail(-EINVAL,
		    "'%s' needs a helper, which a running process cannot be given%s; run 'wisp "
		    "record --for %s -- COMMAND'",
		    report->name, lack, report->name);
}

static bool lives_on_helpers(const struct report *report)
{
	for (const char *const *word = report->record; word && *word; word++)
		if (string_is(*word, "--with"))
			return true;
	return false;
}

/* With no command to preload into, a report that lives on helpers needs its events otherwise. */
static int check_reach(const struct report *report, pid_t attached)
{
	bool has_scripts = false;

	if (!lives_on_helpers(report) || report->record_running || events_were_typed() ||
	    typed_with)
		return 0;
	for (const struct helper *each = helpers; each < helpers + ARRAY_SIZE(helpers); each++) {
		if (!string_is(each->report, report->name))
			continue;
		if (attached && each->events && preload_is_in(attached, each->name))
			return 0;
		has_scripts |= !!each->probes;
	}
	if (has_scripts && attached)
		needs_scripts = report;
	return has_scripts ? 0 : refuse_without_command(report, "");
}

/* Takes the entries of `kernel` from number @first on. */
static void make_bonus(size_t first)
{
	for (size_t i = first; kernel && kernel[i]; i++) {
		autofree char *list = steal(kernel[i]);

		split_commas(bonus_tracepoints, list);
	}
}

static int add_report(const struct command *record, const struct report *report, bool has_command,
		      pid_t attached)
{
	const char *const *lists[] = { report->record,
				       has_command ? NULL : report->record_running };
	json_auto_t *rest = json_array();
	int error = has_command ? 0 : check_reach(report, attached);
	size_t tracepoints = length_of(kernel);

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!error && lists[i])
			error = options_parse(record, wish_options, (const char **)lists[i], rest);
	if (lives_on_helpers(report))
		make_bonus(tracepoints);
	for (const char *const *pattern = report->stacks; pattern && *pattern; pattern++)
		json_array_append_new(stack_patterns, json_string(*pattern));
	kernel_needed |= report->needs[0] != NULL;
	return error;
}

int wish_complete(const struct command *record, bool has_command, pid_t attached)
{
	json_auto_t *report_names = words_of(reports), *helper_names = NULL;
	json_auto_t *typed_helpers = words_of(with);
	const json_t *name;
	int error = check_utf8(filter) ?: check_utf8(profile) ?: check_utf8(counters);
	size_t i;

	typed_user = length_of(user);
	typed_kernel = length_of(kernel);
	typed_syscalls = length_of(syscalls);
	typed_with = json_array_size(typed_helpers);
	typed_probes = length_of(probes);
	kernel_needed = typed_kernel || typed_syscalls || typed_probes || typed_with || profile;
	stack_patterns = json_array();
	bonus_tracepoints = json_array();
	json_array_foreach(report_names, i, name) {
		const struct report *report = report_find(json_string_value(name));

		if (!report)
			return -EINVAL;
		error = error ?: add_report(record, report, has_command, attached);
	}
	helper_names = words_of(with);
	json_array_foreach(helper_names, i, name)
		error = error ?: want_helper(json_string_value(name), i < typed_with);
	if (!error && library_typed && !has_command)
		return fail(-EINVAL, "--with needs a command to start: a running process cannot be "
				     "given a helper");
	return error;
}

bool wish_has_helpers(void)
{
	return library_typed;
}

const char *wish_report(void)
{
	json_auto_t *names = words_of(reports);
	const char *first = json_string_value(json_array_get(names, 0));
	const struct report *report = first ? report_find(first) : NULL;

	/* One that needs events named cannot be run as printed, and a filter may drop its events.
	 */
	if (report)
		return report->only_asked || (filter && !events_were_typed()) ? "summary" :
										report->name;
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i])
			return helpers[i].report;
	return profile ? "oncpu" : "summary";
}

static bool asks_for_nothing(void)
{
	return !user && !kernel && !syscalls && !probes && !with && !profile && !counters;
}

/* The filter is for the rules that the user typed; if there are none, for all. */
static void add_rule(json_t *rules, const char *kind, const char *pattern, bool typed)
{
	bool filtered = typed || !events_were_typed();

	if (pattern)
		json_array_append_new(rules,
				      json_pack("{ss,so,ss*,sb}", "kind", kind, "pattern",
						json_string_nocheck(pattern), "filter",
						filtered ? filter : NULL, "implied", !typed));
}

static void add_rules(json_t *rules, const char *kind, const char *list, bool typed)
{
	json_auto_t *patterns = json_array();
	const json_t *pattern;
	size_t i;

	split_commas(patterns, *list ? list : "*");
	json_array_foreach(patterns, i, pattern)
		add_rule(rules, kind, json_string_value(pattern), typed);
}

/* A filter for all events makes its rule a typed one, so that a slip in it is reported. */
static json_t *user_rules(void)
{
	bool parted = with && json_array_size(stack_patterns);
	bool filters_all = filter && !events_were_typed();
	json_t *rules = json_array();

	for (size_t i = 0; i < length_of(user); i++)
		add_rules(rules, "tracepoint", user[i], i < typed_user);
	for (size_t i = 0; (user || parted) && i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i])
			add_rule(rules, "tracepoint", helpers[i].events, filters_all);
	if (!user && (with || asks_for_nothing()))
		add_rule(rules, "tracepoint", "*", filter && !parted);
	return rules;
}

static json_t *kernel_rules(void)
{
	json_t *rules = json_array();

	for (size_t i = 0; i < length_of(kernel); i++)
		add_rules(rules, "tracepoint", kernel[i], i < typed_kernel);
	for (size_t i = 0; i < length_of(syscalls); i++)
		add_rules(rules, "syscall", syscalls[i], i < typed_syscalls);
	for (size_t i = 0; i < length_of(probes); i++) {
		autofree char *probe = probe_with_whole_path(probes[i]);

		add_rule(rules, "probe", probe, i < typed_probes);
	}
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i] && helpers[i].probes)
			add_rules(rules, "probe", helpers[i].probes, false);
	if (profile)
		json_array_append_new(rules,
				      json_pack("{ss,ss}", "kind", "profile", "pattern", profile));
	return rules;
}

static json_t *default_kernel_rules(void)
{
	json_t *rules = json_array(), *rule;
	size_t i;

	add_rules(rules, "tracepoint", DEFAULT_TRACEPOINTS, false);
	add_rules(rules, "syscall", "*", false);
	json_array_foreach(rules, i, rule)
		json_object_del(rule, "filter");
	return rules;
}

/* A NULL @name is the default channel. */
static int add_channel(const char *session, const char *domain, const char *name,
		       const char *own_contexts, json_t *rules)
{
	json_auto_t *settings = json_pack("{sO}", "rules", rules);
	json_t *names = json_get_array(settings, "contexts");
	u64 count = 0;
	int error = set_size(settings, "subbuf_size", subbuf_size) ?:
			    subbuf_count ? parse_number(subbuf_count, INT32_MAX, &count) :
					   0;

	if (error || !json_array_size(rules))
		return error;
	json_object_set_new(settings, "subbuf_count", json_integer(count));
	split_commas(names, own_contexts);
	for (size_t i = 0; own_contexts && i < length_of(contexts); i++)
		split_commas(names, contexts[i]);
	return ask_session("set-channel", session,
			   json_pack("{ss,ss*,sb,sO}", "domain", domain, "channel", name, "enabled",
				     true, "settings", settings),
			   NULL);
}

static bool needs_stack(const json_t *rule)
{
	const json_t *pattern;
	size_t i;

	json_array_foreach(stack_patterns, i, pattern)
		if ((json_get_bool(rule, "implied") || !events_were_typed()) &&
		    json_equal(pattern, json_object_get(rule, "pattern")))
			return true;
	return false;
}

/* Has @rule leave the events of @others to them. Returns false if it then has none of its own. */
static bool yield_to(json_t *rule, const json_t *others)
{
	const json_t *other;
	size_t i;

	json_array_foreach(others, i, other) {
		json_t *pattern = json_object_get(other, "pattern");

		if (!json_equal(json_object_get(rule, "kind"), json_object_get(other, "kind")))
			continue;
		if (wisp_glob(json_string_value(pattern), json_get_string(rule, "pattern")))
			return false;
		json_array_append(json_get_array(rule, "exclusions"), pattern);
	}
	return true;
}

/* A stack costs microseconds, so the events that a report needs with one get their own channel. */
static void part_rules(const json_t *rules, json_t *with_stacks, json_t *without)
{
	json_t *rule;
	size_t i;

	json_array_foreach(rules, i, rule)
		if (stacks || needs_stack(rule))
			json_array_append(with_stacks, rule);
	json_array_foreach(rules, i, rule) {
		json_auto_t *copy = json_deep_copy(rule);

		if (!stacks && yield_to(copy, with_stacks))
			json_array_append(without, copy);
	}
}

/* Takes @rules. Programs' stacks take breakpoints; without the right to those, events still serve.
 */
static int add_domain(const char *session, const char *domain, const char *own_contexts,
		      const char *stack_contexts, json_t *rules)
{
	json_auto_t *all = rules, *with_stacks = json_array(), *without = json_array();
	autofree char *both = string_printf("%s,%s", own_contexts, stack_contexts);
	int error;

	part_rules(all, with_stacks, without);
	error = add_channel(session, domain, json_array_size(without) ? "stacks" : NULL, both,
			    with_stacks);
	if (!string_is(domain, "user") || (error != -EPERM && error != -EACCES))
		return error ?: add_channel(session, domain, NULL, own_contexts, without);
	complain("leaving out programs' stacks: %s", failure());
	return add_channel(session, domain, NULL, own_contexts, all);
}

/*
 * They have a channel of their own, so that neither a filter nor a context nor a stack applies to
 * them, and so that a refusal changes nothing else.
 */
static void add_bonus(const char *session)
{
	json_auto_t *taken = kernel_rules(), *rules = json_array();
	const json_t *pattern;
	size_t i;

	json_array_foreach(bonus_tracepoints, i, pattern) {
		json_auto_t *rule = json_pack("{ss,sO,sb}", "kind", "tracepoint", "pattern",
					      pattern, "implied", true);

		if (yield_to(rule, taken)) {
			json_array_append(rules, rule);
			json_array_append(taken, rule);
		}
	}
	if (json_array_size(rules))
		ask_session("set-channel", session,
			    json_pack("{ss,ss,sb,s{sO,s[sss]}}", "domain", "kernel", "channel",
				      "processes", "enabled", true, "settings", "rules", rules,
				      "contexts", "pid", "tid", "procname"),
			    NULL);
}

int wish_enable(const char *session)
{
	json_auto_t *counter_rules = json_array();
	int error;

	if (counters)
		json_array_append_new(counter_rules, json_pack("{ss,ss}", "kind", "counters",
							       "pattern", counters));
	error = add_channel(session, "counters", NULL, NULL, counter_rules) ?:
			add_domain(session, "user", "pid_ns,vpid,vtid", "callstack-user",
				   user_rules());
	if (error)
		return error;
	/* In a container, the daemon's own events name threads by its ids, which these join. */
	error = add_domain(session, "kernel",
			   processes_namespaced(&(struct stat){}) ? "pid,tid,procname,vpid,vtid" :
								    "pid,tid,procname",
			   "callstack-kernel,callstack-user",
			   asks_for_nothing() ? default_kernel_rules() : kernel_rules());
	if (error && !kernel_needed)
		complain("leaving out the kernel's events: %s", failure());
	if (!error)
		add_bonus(session);
	return kernel_needed ? error : 0;
}

int wish_check_served(const json_t *session)
{
	const json_t *channel, *rule;
	size_t i, j;

	json_array_foreach(json_object_get(session, "channels"), i, channel)
		json_array_foreach(json_object_get(channel, "rules"), j, rule)
			if (string_is(json_get_string(rule, "kind"), "probe") &&
			    json_get_bool(rule, "served"))
				return 0;
	return needs_scripts ? refuse_without_command(needs_scripts,
						      ", and this one is neither Python nor PHP") :
			       0;
}

int wish_preload(json_t *environment)
{
	json_auto_t *rules = user_rules(), *names = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i] && helpers[i].events)
			json_array_append_new(names, json_string(helpers[i].name));
	return json_array_size(rules) ? preload_set(environment, names) : 0;
}
