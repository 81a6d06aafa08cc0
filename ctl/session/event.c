// SPDX-License-Identifier: MIT
/* enable-event and disable-event. */
#include "common/base/units.h"
#include "ctl/probes/path.h"
#include "ctl/session/counts.h"
#include "ctl/session/subject.h"

static int all, counted, tracepoints, syscalls, any_probe, any_function;
static char *filter, *level, *only_level, *kprobe, *function, *userspace_probe;
static char *counters, *profile;
static char **probes, **named_kinds, **exclusions;

static const struct poptOption shared_options[] = {
	OPTION_TABLE(domain_options),
	OPTION_TABLE(session_option),
	OPTION_TABLE(channel_option),
	OPTION_FLAG("tracepoint", 0, &tracepoints, "the names are tracepoints (the default)"),
	OPTION_FLAG("syscall", 0, &syscalls, "the names are system calls"),
	POPT_TABLEEND,
};

static const struct poptOption enable_options[] = {
	OPTION_TABLE(shared_options),
	OPTION_FLAG("all", 'a', &all, "every event"),
	OPTION_TEXT("filter", 'f', &filter, "EXPR", "only events for which this holds"),
	OPTION_LIST("exclude", 'x', &exclusions, "EVENT,...", "but not these"),
	OPTION_TEXT("loglevel", 0, &level, "LEVEL", "only events at least this severe"),
	OPTION_TEXT("loglevel-only", 0, &only_level, "LEVEL", "only events of this level"),
	OPTION_LIST("attach", 'e', &probes, "PROBE", "a kprobe, uprobe or USDT probe"),
	OPTION_TEXT("probe", 0, &kprobe, "PLACE", "a kprobe, as the event NAME"),
	OPTION_TEXT("function", 0, &function, "SYMBOL", "a kernel function's entry and return"),
	OPTION_TEXT("userspace-probe", 0, &userspace_probe, "PLACE", "a uprobe, as the event NAME"),
	OPTION_MAYBE(STRING, "profile", 0, &profile, "HZ", "sample stacks"),
	OPTION_MAYBE(STRING, "counters", 0, &counters, "INTERVAL", "the machine's counters"),
	OPTION_LIST("rule", 0, &named_kinds, "KIND[=PATTERN]", "a kind of rule that has no option"),
	OPTION_TABLE(count_options),
	POPT_TABLEEND,
};

static const struct poptOption disable_options[] = {
	OPTION_TABLE(shared_options),
	OPTION_FLAG("all-events", 'a', &all, "every rule"),
	OPTION_FLAG("count", 0, &counted, "the rules count their events"),
	OPTION_FLAG("probe", 0, &any_probe, "the names are kprobes"),
	OPTION_FLAG("function", 0, &any_function, "the names are kernel functions"),
	OPTION_MAYBE(STRING, "counters", 0, &counters, NULL, "the machine's counters"),
	POPT_TABLEEND,
};

static int choose_domain(enum domain *domain)
{
	bool in_kernel = probes || profile || syscalls;

	return subject_domain(counters	? DOMAIN_COUNTERS :
			      in_kernel ? DOMAIN_KERNEL :
					  DOMAINS,
			      domain);
}

static void add_rule(rule_list *rules, const struct rule_kind *kind, const char *pattern,
		     const char *name)
{
	if (pattern)
		rules_add(rules, kind, pattern)->name = string_copy(name);
}

/* In '--profile 99', the option is bare and 99 would be an event's name. */
static int check_stray_value(const char *list)
{
	const char *bare = string_is(profile, "")  ? "profile" :
			   string_is(counters, "") ? "counters" :
						     NULL;

	if (!bare || !list || parse_duration(list, SECOND, &(u64){ 0 }))
		return 0;
	return fail(-EINVAL, "'%s' is not an event; write --%s=%s", list, bare, list);
}

static int make_rules(enum domain domain, const char *list, rule_list *rules)
{
	autostrings string_list names = {};

	if (kprobe || function || userspace_probe) {
		autofree char *place =
			userspace_probe ? place_with_whole_path(userspace_probe) : NULL;

		if (!list)
			return fail(-EINVAL, "the event needs a name, as in "
					     "'wisp enable-event -k --probe=do_nanosleep nap'");
		add_rule(rules, RULE_KIND(KPROBE), kprobe, list);
		add_rule(rules, RULE_KIND(FUNCTION), function, list);
		add_rule(rules, RULE_KIND(USERSPACE_PROBE), place, list);
		return 0;
	}
	strings_split(&names, all ? "*" : list, ",");
	vector_for_each(name, &names)
		add_rule(rules, syscalls ? RULE_KIND(SYSCALL) : RULE_KIND(TRACEPOINT), *name, NULL);
	if (all && !syscalls && !tracepoints && domain == DOMAIN_KERNEL)
		add_rule(rules, RULE_KIND(SYSCALL), "*", NULL);
	for (size_t i = 0; probes && probes[i]; i++) {
		autofree char *probe = probe_with_whole_path(probes[i]);

		add_rule(rules, RULE_KIND(PROBE), probe, NULL);
	}
	for (size_t i = 0; named_kinds && named_kinds[i]; i++)
		rules_add_named(rules, named_kinds[i]);
	add_rule(rules, RULE_KIND(PROFILE), profile, NULL);
	add_rule(rules, RULE_KIND(COUNTERS), counters, NULL);
	if (!rules->count)
		return fail(-EINVAL,
			    "name the events, or say --all; 'wisp list -u' and 'wisp list -k' "
			    "show them");
	return check_stray_value(list);
}

static int narrow_rule(struct rule *rule)
{
	rule->filter = string_copy(filter);
	strings_split_all(&rule->exclusions, exclusions, ",");
	return level || only_level ? rule_set_level(rule, level ?: only_level, !level) : 0;
}

static int enable_event(const char **arguments)
{
	automessage struct message message = { .channel = string_copy(subject.channel ?:
									      counts_wanted() ?
									      COUNTS_CHANNEL :
									      NULL) };
	int error = choose_domain(&message.domain);

	error = error ?: make_rules(message.domain, arguments[0], &message.rules);
	vector_for_each(rule, &message.rules)
		error = error ?: narrow_rule(*rule);
	error = error ?: counts_apply(&message.rules);
	error = error ?: ask_session("enable-event", subject.session, &message);
	if (error || outcome_print_with(&message, "domain rules"))
		return error;
	vector_for_each(rule, &message.rules)
		if (!rule_starts_timer(*rule))
			say("Enabled %s%s%s in %s channel %s.", (*rule)->kind->name,
			    *rule_title(*rule) ? " " : "", rule_title(*rule),
			    domain_names[message.domain], message.channel);
	return 0;
}

static int disable_event(const char **arguments)
{
	const char *channel = subject.channel ?: counted ? COUNTS_CHANNEL : CHANNEL_DEFAULT_NAME;
	automessage struct message message = { .channel = string_copy(channel),
					       .all = all || counters };
	const char *list = arguments[0];
	int error = choose_domain(&message.domain);

	if (!error && !message.all && !list)
		return fail(-EINVAL,
			    "name the rules, or say --all-events; 'wisp status' shows them");
	message.kind = counters	    ? RULE_KIND(COUNTERS) :
		       syscalls	    ? RULE_KIND(SYSCALL) :
		       any_probe    ? RULE_KIND(KPROBE) :
		       any_function ? RULE_KIND(FUNCTION) :
		       tracepoints  ? RULE_KIND(TRACEPOINT) :
				      NULL;
	/* The commas between a probe's arguments do not separate rules. */
	strings_split(&message.names, list, list && strchr(list, '(') ? "" : ",");
	error = error ?: ask_session("disable-event", subject.session, &message);
	if (!error && !outcome_print_with(&message, "domain channel names"))
		say("Disabled %s in session %s.", list ?: "every rule", message.session);
	return error;
}

static void offer_names(void)
{
	offer_kind(syscalls ? "SYSCALL" : subject.kernel ? "TRACEPOINT" : "EVENT");
}

TABLE_ROW(completer, enabled) = { "ENABLED", offer_names };

TABLE_ROW(command, enable_event) = {
	.name = "enable-event",
	.group = GROUP_SESSION,
	.summary = "Add rules that say which events to record.",
	.usage = "(-u | -k) [NAME,... | --all] [OPTION]...",
	.details = "A NAME may have * in it. An event that several rules of a channel take is "
		   "recorded once. Rules can be added while the session records.",
	.examples = "  wisp enable-event -u 'shop:*' --exclude shop:tick\n"
		    "  wisp enable-event -u shop:order --filter 'qty > 10 && item == \"tea*\"'\n"
		    "  wisp enable-event -k sched_switch,sched_waking\n"
		    "  wisp enable-event -k --syscall openat,read\n"
		    "  wisp enable-event -k --syscall -a --count --by procname --of duration\n",
	.page = "sessions.md",
	.options = enable_options,
	.arguments = "ENABLED,...",
	.max_arguments = 1,
	.run = enable_event,
};

TABLE_ROW(command, disable_event) = {
	.name = "disable-event",
	.group = GROUP_SESSION,
	.summary = "Turn rules off, by the names that they were enabled with.",
	.usage = "(-u | -k) [NAME,... | --all-events] [OPTION]...",
	.examples = "  wisp disable-event -u 'shop:*'\n",
	.page = "sessions.md",
	.options = disable_options,
	.arguments = "RULE,...",
	.max_arguments = 1,
	.run = disable_event,
};
