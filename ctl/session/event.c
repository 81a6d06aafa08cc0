// SPDX-License-Identifier: MIT
/* enable-event and disable-event. */
#include "common/base/units.h"
#include "ctl/probes/path.h"
#include "ctl/session/subject.h"

static int all, tracepoints, syscalls, any_probe, any_function;
static char *filter, *level, *only_level, *kprobe, *function, *userspace_probe;
static char *counters, *profile;
static char **probes, **exclusions;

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
	POPT_TABLEEND,
};

static const struct poptOption disable_options[] = {
	OPTION_TABLE(shared_options),
	OPTION_FLAG("all-events", 'a', &all, "every rule"),
	OPTION_FLAG("probe", 0, &any_probe, "the names are kprobes"),
	OPTION_FLAG("function", 0, &any_function, "the names are kernel functions"),
	OPTION_MAYBE(STRING, "counters", 0, &counters, NULL, "the machine's counters"),
	POPT_TABLEEND,
};

static const char *choose_domain(void)
{
	return subject_domain(counters			    ? "counters" :
			      probes || profile || syscalls ? "kernel" :
							      NULL);
}

static void add_rule(json_t *rules, const char *kind, const char *pattern, const char *name)
{
	if (pattern)
		json_array_append_new(rules, json_pack("{ss,ss,ss*}", "kind", kind, "pattern",
						       pattern, "name", name));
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

static int make_rules(const char *domain, const char *list, json_t *rules)
{
	json_auto_t *names = json_array();
	const json_t *name;
	size_t i;

	if (kprobe || function || userspace_probe) {
		autofree char *place =
			userspace_probe ? place_with_whole_path(userspace_probe) : NULL;

		if (!list)
			return fail(-EINVAL, "the event needs a name, as in "
					     "'wisp enable-event -k --probe=do_nanosleep nap'");
		add_rule(rules, "kprobe", kprobe, list);
		add_rule(rules, "function", function, list);
		add_rule(rules, "userspace-probe", place, list);
		return 0;
	}
	split_commas(names, all ? "*" : list);
	json_array_foreach(names, i, name)
		add_rule(rules, syscalls ? "syscall" : "tracepoint", json_string_value(name), NULL);
	if (all && !syscalls && !tracepoints && string_is(domain, "kernel"))
		add_rule(rules, "syscall", "*", NULL);
	for (i = 0; probes && probes[i]; i++) {
		autofree char *probe = probe_with_whole_path(probes[i]);

		add_rule(rules, "probe", probe, NULL);
	}
	add_rule(rules, "profile", profile, NULL);
	add_rule(rules, "counters", counters, NULL);
	if (!json_array_size(rules))
		return fail(-EINVAL,
			    "name the events, or say --all; 'wisp list -u' and 'wisp list -k' "
			    "show them");
	return check_stray_value(list);
}

static int narrow_rules(json_t *rules)
{
	int number = level || only_level ? level_parse(level ?: only_level) : 0;
	json_auto_t *common = json_pack("{ss*}", "filter", filter);
	json_t *rule;
	size_t i;

	if (number < 0)
		return number;
	json_object_set_new(common, "exclusions", json_array());
	for (i = 0; exclusions && exclusions[i]; i++)
		split_commas(json_object_get(common, "exclusions"), exclusions[i]);
	if (level || only_level)
		json_object_update_new(common, json_pack("{si,si}", "level_min", level ? 0 : number,
							 "level_max", number));
	json_array_foreach(rules, i, rule)
		json_object_update(rule, common);
	return 0;
}

static int enable_event(const char **arguments)
{
	const char *domain = choose_domain();
	json_auto_t *rules = json_array(), *result = NULL;
	const json_t *rule;
	int error = !domain				    ? -EINVAL :
		    make_rules(domain, arguments[0], rules) ?:
							      narrow_rules(rules);
	size_t i;

	error = error ?:
			ask_session("enable-event", subject.session,
				    json_pack("{ss,ss*,sO}", "domain", domain, "channel",
					      subject.channel, "rules", rules),
				    &result);
	if (error)
		return error;
	json_object_update_new(result, json_pack("{ss,sO}", "domain", domain, "rules", rules));
	outcome_for_machines(result);
	json_array_foreach(rules, i, rule) {
		const char *name =
			json_get_string(rule, "name") ?: json_get_string(rule, "pattern");

		say("Enabled %s%s%s in %s channel %s.", json_get_string(rule, "kind"),
		    *name ? " " : "", name, domain, json_get_string(result, "channel"));
	}
	return 0;
}

static int disable_event(const char **arguments)
{
	const char *kind = counters	? "counters" :
			   syscalls	? "syscall" :
			   any_probe	? "kprobe" :
			   any_function ? "function" :
			   tracepoints	? "tracepoint" :
					  NULL;
	const char *domain = choose_domain(), *list = arguments[0];
	json_auto_t *names = json_array(), *result = NULL;
	int error;

	if (!domain)
		return -EINVAL;
	all |= !!counters;
	if (!all && !list)
		return fail(-EINVAL,
			    "name the rules, or say --all-events; 'wisp status' shows them");
	/* The commas of a probe's arguments do not part rules. */
	if (list && strchr(list, '('))
		json_array_append_new(names, json_string(list));
	else
		split_commas(names, list);
	error = ask_session("disable-event", subject.session,
			    json_pack("{ss,ss*,ss*,sb,sO}", "domain", domain, "channel",
				      subject.channel, "kind", kind, "all", all, "names", names),
			    &result);
	if (error)
		return error;
	json_object_update_new(result, json_pack("{ss,ss,sO}", "domain", domain, "channel",
						 subject.channel ?: "channel0", "names", names));
	outcome_for_machines(result);
	say("Disabled %s in session %s.", list ?: "every rule", json_get_string(result, "session"));
	return 0;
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
		    "  wisp enable-event -k --syscall openat,read\n",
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
