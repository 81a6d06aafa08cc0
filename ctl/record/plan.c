// SPDX-License-Identifier: MIT
#include "ctl/record/plan.h"

#include "analyze/report.h"
#include "common/base/suggest.h"
#include "common/proc/namespace.h"
#include "core/glob.h"
#include "ctl/probes/path.h"
#include "ctl/record/preload.h"
#include "ctl/session/counts.h"
#include "ctl/session/subject.h"

#define DEFAULT_TRACEPOINTS                                                                 \
	"sched_switch,sched_waking,sched_wakeup_new,sched_process_fork,sched_process_exec," \
	"sched_process_exit,sched_process_free"

static char **user, **kernel, **syscalls, **probes, **named_kinds, **with, **reports, **contexts;
static char *profile, *counters, *filter, *subbuf_size, *subbuf_count;
static int stacks;

const struct poptOption plan_options[] = {
	OPTION_LIST("userspace", 'u', &user, "EVENT,...",
		    "programs' own probes; * matches anything"),
	OPTION_LIST("kernel", 'k', &kernel, "TRACEPOINT,...", "the kernel's tracepoints"),
	OPTION_MAYBE(ARGV, "syscall", 0, &syscalls, "SYSCALL,...", "system calls, or all of them"),
	OPTION_LIST("probe", 'e', &probes, "PROBE", "a kprobe, uprobe or USDT probe"),
	OPTION_LIST("with", 0, &with, "HELPER,...", "malloc, locks, functions or scripts"),
	OPTION_MAYBE(STRING, "profile", 0, &profile, "HZ|COUNTER[:N]",
		     "sample stacks, 99 times a second"),
	OPTION_MAYBE(STRING, "counters", 0, &counters, "INTERVAL", "the machine's counters"),
	OPTION_LIST("rule", 0, &named_kinds, "KIND[=PATTERN]",
		    "a kind of kernel rule that has no option"),
	OPTION_FLAG("stacks", 0, &stacks, "a stack with each event"),
	OPTION_LIST("for", 0, &reports, "REPORT", "whatever this report needs"),
	OPTION_LIST("context", 't', &contexts, "CONTEXT,...", "more contexts; see add-context"),
	OPTION_TEXT("subbuf-size", 0, &subbuf_size, "SIZE", "of each sub-buffer"),
	OPTION_TEXT("num-subbuf", 0, &subbuf_count, "N", "sub-buffers in each CPU's ring"),
	POPT_TABLEEND,
};

const struct poptOption plan_filter_options[] = {
	OPTION_TEXT("filter", 'f', &filter, "EXPR", "only events for which this holds"),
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
static bool kernel_needed; /* otherwise its events are optional, and may be refused */
static bool cgroups_wanted;
static bool library_typed;	   /* the user named a helper that needs a command */
static string_list stack_patterns; /* of the rules whose events some report needs with stacks */
static string_list optional_tracepoints;   /* those that a report can do without */
static const struct report *first_report;  /* of --for */
static const struct report *needs_scripts; /* which can be served by no other means */

/* What `wisp watch` asks for. */
static const struct report *watched;
static const struct count_plan *counted; /* or NULL */
static u64 count_period;

/* How many entries of each list the user typed. Those after them come from --for. */
static size_t typed_user, typed_kernel, typed_syscalls, typed_probes, typed_with;

static size_t length_of(char **list)
{
	return words_count((const char **)list);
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
	return typed_user || typed_kernel || typed_syscalls || typed_probes || named_kinds;
}

static int refuse_without_command(const struct report *report, const char *lack)
{
	return fail(-EINVAL,
		    "'%s' needs a helper, which a running process cannot be given%s; run 'wisp "
		    "record --for %s -- COMMAND'",
		    report->name, lack, report->name);
}

static bool needs_helpers(const struct report *report)
{
	for (const char *const *word = report->record; word && *word; word++)
		if (string_is(*word, "--with"))
			return true;
	return false;
}

/* With no command to preload into, a report that needs helpers must get its events otherwise. */
static int check_reach(const struct report *report, pid_t attached)
{
	bool has_scripts = false;

	if (!needs_helpers(report) || report->record_running || events_were_typed() || typed_with)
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

/* Moves the entries of `kernel` from number @first on to the optional tracepoints. */
static void make_optional(size_t first)
{
	for (size_t i = first; kernel && kernel[i]; i++) {
		autofree char *list = steal(kernel[i]);

		strings_split(&optional_tracepoints, list, ",");
	}
}

static int add_report(const struct command *record, const struct report *report, bool has_command,
		      pid_t attached)
{
	bool is_replaced = report == watched && counted && !counted->each;
	bool is_overruled = report == watched && report->record_is_default && events_were_typed();
	const char *const *own = is_overruled ? NULL : report->record;
	const char *const *lists[] = { is_replaced ? WORDS(PROCESS_RECORD) : own,
				       has_command ? NULL : report->record_running };
	autostrings string_list rest = {};
	int error = has_command ? 0 : check_reach(report, attached);
	size_t tracepoints = length_of(kernel);

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!error && lists[i])
			error = options_parse(record, plan_options, (const char **)lists[i], &rest);
	if (needs_helpers(report) || (is_replaced && !report->needs[0]))
		make_optional(tracepoints);
	for (const char *const *pattern = report->stacks; pattern && *pattern; pattern++)
		strings_add(&stack_patterns, *pattern);
	kernel_needed |= report->needs[0] != NULL;
	return error;
}

static bool cgroups_were_typed(void)
{
	autostrings string_list names = {};

	strings_split_all(&names, contexts, ",");
	return strings_have(&names, "cgroup");
}

bool plan_allows_counting(const struct count_plan *plan)
{
	if (with || reports || cgroups_were_typed())
		return false;
	/* A program's events have no cgroup to count by. */
	if (plan->needs_cgroups && (user || (!kernel && !syscalls && !probes && !named_kinds)))
		return false;
	/* A report that got an event and its count too would take it twice. */
	return plan->each ? !stacks && !contexts && !counters :
			    !user && !kernel && !syscalls && !probes && !named_kinds;
}

void plan_watch(const struct report *report, const struct count_plan *plan, char *expression,
		u64 period)
{
	watched = report;
	counted = plan;
	count_period = period;
	filter = expression;
}

void plan_want_cgroups(void)
{
	cgroups_wanted = true;
}

static bool counts_each(void)
{
	return counts_wanted() || (counted && counted->each);
}

int plan_complete(const struct command *record, bool has_command, pid_t attached)
{
	autostrings string_list report_names = {}, helper_names = {};
	int error = check_utf8(filter) ?: check_utf8(profile) ?: check_utf8(counters);

	error = error ?: counts_apply(&(rule_list){});
	if (!error && counts_wanted() && (stacks || contexts))
		return fail(-EINVAL,
			    "--count records no stack and no context; give contexts to --by");
	cgroups_wanted |= cgroups_were_typed() || counts_are_by("cgroup");
	if (watched)
		strings_add(&report_names, watched->name);
	strings_split_all(&report_names, reports, ",");
	strings_split_all(&helper_names, with, ",");
	/* Where every event is counted, the keys say all but the paths. */
	if (cgroups_wanted)
		strings_split(&optional_tracepoints,
			      counts_each() ? CGROUP_PATHS : CGROUP_TRACEPOINTS, ",");
	typed_user = length_of(user);
	typed_kernel = length_of(kernel);
	typed_syscalls = length_of(syscalls);
	typed_with = helper_names.count;
	typed_probes = length_of(probes);
	kernel_needed = typed_kernel || typed_syscalls || typed_probes || typed_with || profile ||
			named_kinds;
	vector_for_each(name, &report_names) {
		const struct report *report = report_find(*name);

		if (!report)
			return -EINVAL;
		first_report = first_report ?: report;
		error = error ?: add_report(record, report, has_command, attached);
	}
	strings_free(&helper_names);
	strings_split_all(&helper_names, with, ",");
	for (size_t i = 0; i < helper_names.count; i++)
		error = error ?: want_helper(helper_names.items[i], i < typed_with);
	if (!error && library_typed && !has_command)
		return fail(-EINVAL, "--with needs a command to start: a running process cannot be "
				     "given a helper");
	return error;
}

bool plan_has_helpers(void)
{
	return library_typed;
}

const char *plan_report(void)
{
	/* One that needs events named cannot be run as printed. A filter may drop its events. */
	if (first_report && (first_report->only_asked || (filter && !events_were_typed())))
		return "summary";
	if (first_report)
		return first_report->name;
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i])
			return helpers[i].report;
	return counts_wanted() ? "agg" : profile ? "oncpu" : "summary";
}

static bool asks_for_nothing(void)
{
	return !user && !kernel && !syscalls && !probes && !named_kinds && !with && !profile &&
	       !counters;
}

/* The filter is for the rules that the user typed; if there are none, for all. */
static void add_rule(rule_list *rules, const struct rule_kind *kind, const char *pattern,
		     bool typed)
{
	struct rule *rule = rules_add(rules, kind, pattern);

	rule->filter = typed || !events_were_typed() ? string_copy(filter) : NULL;
	rule->implied = !typed;
}

static void add_rules(rule_list *rules, const struct rule_kind *kind, const char *list, bool typed)
{
	autostrings string_list patterns = {};

	strings_split(&patterns, *list ? list : "*", ",");
	vector_for_each(pattern, &patterns)
		add_rule(rules, kind, *pattern, typed);
}

/* A filter for all events makes its rule a typed one, so that a mistake in it is reported. */
static rule_list user_rules(void)
{
	bool by_helper = with && stack_patterns.count;
	bool filters_all = filter && !events_were_typed();
	rule_list rules = {};

	for (size_t i = 0; i < length_of(user); i++)
		add_rules(&rules, RULE_KIND(TRACEPOINT), user[i], i < typed_user);
	for (size_t i = 0; (user || by_helper) && i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i] && helpers[i].events)
			add_rule(&rules, RULE_KIND(TRACEPOINT), helpers[i].events, filters_all);
	if (!user && (with || asks_for_nothing()))
		add_rule(&rules, RULE_KIND(TRACEPOINT), "*", filter && !by_helper);
	return rules;
}

static rule_list kernel_rules(void)
{
	rule_list rules = {};

	for (size_t i = 0; i < length_of(kernel); i++)
		add_rules(&rules, RULE_KIND(TRACEPOINT), kernel[i], i < typed_kernel);
	for (size_t i = 0; i < length_of(syscalls); i++)
		add_rules(&rules, RULE_KIND(SYSCALL), syscalls[i], i < typed_syscalls);
	for (size_t i = 0; i < length_of(probes); i++) {
		autofree char *probe = probe_with_whole_path(probes[i]);

		add_rule(&rules, RULE_KIND(PROBE), probe, i < typed_probes);
	}
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i] && helpers[i].probes)
			add_rules(&rules, RULE_KIND(PROBE), helpers[i].probes, false);
	for (size_t i = 0; i < length_of(named_kinds); i++)
		rules_add_named(&rules, named_kinds[i])->filter = string_copy(filter);
	if (profile)
		rules_add(&rules, RULE_KIND(PROFILE), profile);
	return rules;
}

static rule_list default_kernel_rules(void)
{
	rule_list rules = {};

	add_rules(&rules, RULE_KIND(TRACEPOINT), DEFAULT_TRACEPOINTS, false);
	add_rules(&rules, RULE_KIND(SYSCALL), "*", false);
	vector_for_each(rule, &rules)
		free(steal((*rule)->filter));
	return rules;
}

/* Adds a copy of @channel, with the contexts in @names, to the session, unless it has no rules. */
static int send_channel(const char *session, const struct channel_spec *channel,
			const string_list *names)
{
	automessage struct message message = { .domain = channel->domain,
					       .channel = string_copy(channel->name),
					       .enabled = true };
	int error = 0;

	if (!channel->rules.count)
		return 0;
	message.channel_settings = model_clone(&channel_model, channel);
	message.channel_settings->enabled = true;
	vector_for_each(name, names)
		error = error ?: contexts_add(&message.channel_settings->contexts, *name);
	return error ?: ask_session("set-channel", session, &message);
}

/* The same, with the sizes that the user gave. */
static int send_sized(const char *session, struct channel_spec channel, const string_list *names)
{
	int error = option_size(subbuf_size, (u64 *)&channel.subbuf_size);

	error = error ?: option_count(subbuf_count, (u64 *)&channel.subbuf_count);
	return error ?: send_channel(session, &channel, names);
}

/* With the contexts that the user gave. A NULL @name is the default channel. */
static int add_channel(const char *session, enum domain domain, char *name,
		       const char *own_contexts, const rule_list *rules)
{
	autostrings string_list names = {}, typed = {};

	strings_split(&names, own_contexts, ",");
	strings_split_all(&typed, own_contexts ? contexts : NULL, ",");
	vector_for_each(context, &typed)
		if (!string_is(*context, "cgroup"))
			strings_add(&names, *context);
	/* A program cannot record it, but reports know it from the thread's other events. */
	if (cgroups_wanted && domain == DOMAIN_KERNEL)
		strings_add(&names, "cgroup");
	return send_sized(session, (struct channel_spec){ name, domain, .rules = *rules }, &names);
}

/* Appends a copy of @rule that excludes the events of @others, unless they leave it none. */
static bool add_remainder(rule_list *rules, const struct rule *rule, const rule_list *others)
{
	struct rule *copy;

	vector_for_each(other, others)
		if ((*other)->kind == rule->kind && wisp_glob((*other)->pattern, rule->pattern))
			return false;
	copy = *vector_add(rules) = model_clone(&rule_model, rule);
	vector_for_each(other, others)
		if ((*other)->kind == rule->kind)
			strings_add(&copy->exclusions, (*other)->pattern);
	return true;
}

static bool needs_stack(const struct rule *rule)
{
	return stacks || ((rule->implied || !events_were_typed()) &&
			  strings_have(&stack_patterns, rule->pattern));
}

static int add_counts(const char *session, enum domain domain, rule_list rules)
{
	struct channel_spec channel = { COUNTS_CHANNEL, domain, .switch_timer_ns = count_period,
					.rules = rules };

	return send_sized(session, channel, &(string_list){});
}

/* The filter is the report's, so it is for every rule. */
static void count_each(rule_list *rules)
{
	vector_for_each(rule, rules)
		(*rule)->filter = (*rule)->filter ?: string_copy(filter);
	counts_apply_spec(rules, counted->each);
}

static int add_planned_counts(const char *session)
{
	return counted ? add_counts(session, counted->domain, counted->rules) : 0;
}

/*
 * Takes @rules. A stack costs microseconds, so the events that a report needs with one get their
 * own channel. Programs' stacks take uprobes; a user who may not have those still gets the events.
 */
static int add_domain(const char *session, enum domain domain, const char *own_contexts,
		      const char *stack_contexts, rule_list rules)
{
	autofree char *both = string_printf("%s,%s", own_contexts, stack_contexts);
	autorules rule_list all = rules, without = {};
	autofree rule_list with_stacks = {};
	int error;

	if (counted && counted->each)
		count_each(&all);
	if (counts_each())
		return counts_apply(&all) ?: add_counts(session, domain, all);
	vector_for_each(rule, &all)
		if (needs_stack(*rule))
			*vector_add(&with_stacks) = *rule;
	vector_for_each(rule, &all)
		if (!stacks)
			add_remainder(&without, *rule, &with_stacks);
	error = add_channel(session, domain, without.count ? "stacks" : NULL, both, &with_stacks);
	if (domain != DOMAIN_USER || (error != -EPERM && error != -EACCES))
		return error ?: add_channel(session, domain, NULL, own_contexts, &without);
	complain("leaving out programs' stacks: %s", failure());
	return add_channel(session, domain, NULL, own_contexts, &all);
}

/*
 * They have a channel of their own, so that neither a filter nor a context nor a stack applies to
 * them, and so that a refusal changes nothing else.
 */
static void add_optional_tracepoints(const char *session)
{
	autorules rule_list taken = kernel_rules(), rules = {};
	char *own_contexts[] = { "pid", "tid", "procname", "cgroup" };

	vector_for_each(pattern, &optional_tracepoints) {
		struct rule *rule = rule_new(RULE_KIND(TRACEPOINT), *pattern);

		rule->implied = true;
		if (add_remainder(&rules, rule, &taken))
			*vector_add(&taken) = steal(rule);
		model_delete(&rule_model, rule);
	}
	send_channel(session, &(struct channel_spec){ "processes", DOMAIN_KERNEL, .rules = rules },
		     &(string_list){ own_contexts, ARRAY_SIZE(own_contexts) - !cgroups_wanted });
}

int plan_enable(const char *session)
{
	autorules rule_list counter_rules = {};
	int error;

	if (counters)
		rules_add(&counter_rules, RULE_KIND(COUNTERS), counters);
	error = add_channel(session, DOMAIN_COUNTERS, NULL, NULL, &counter_rules);
	error = error ?:
			add_domain(session, DOMAIN_USER, "pid_ns,vpid,vtid", "callstack-user",
				   user_rules());
	error = error ?: add_planned_counts(session);
	if (error)
		return error;
	/* In a container, the daemon's own events name threads by its ids, which these join. */
	error = add_domain(session, DOMAIN_KERNEL,
			   processes_namespaced(&(struct stat){}) ? "pid,tid,procname,vpid,vtid" :
								    "pid,tid,procname",
			   "callstack-kernel,callstack-user",
			   asks_for_nothing() ? default_kernel_rules() : kernel_rules());
	if (error && !kernel_needed)
		complain("leaving out the kernel's events: %s", failure());
	if (!error)
		add_optional_tracepoints(session);
	return kernel_needed ? error : 0;
}

int plan_check_served(const struct session_spec *session)
{
	if (!needs_scripts)
		return 0;
	vector_for_each(channel, &session->channels)
		vector_for_each(rule, &(*channel)->rules)
			if (rule_is(*rule, RULE_PROBE) && (*rule)->served)
				return 0;
	return refuse_without_command(needs_scripts, ", and this one is neither Python nor PHP");
}

int plan_preload(string_list *environment)
{
	autorules rule_list rules = user_rules();
	autostrings string_list names = {};

	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i] && helpers[i].events)
			strings_add(&names, helpers[i].name);
	if (counted && counted->rules.count && counted->domain == DOMAIN_USER)
		return preload_set(environment, &names);
	return rules.count ? preload_set(environment, &names) : 0;
}
