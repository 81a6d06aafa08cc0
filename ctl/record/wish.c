// SPDX-License-Identifier: MIT
#include "ctl/record/wish.h"

#include <unistd.h>

#include "analyze/report.h"
#include "common/base/file.h"
#include "common/base/suggest.h"
#include "ctl/probes/path.h"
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
static bool kernel_needed; /* otherwise its events are a bonus, and may be refused */
static bool library_typed; /* the user named a helper that needs a command */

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

int wish_complete(const struct command *record, bool has_command)
{
	json_auto_t *report_names = words_of(reports), *helper_names = NULL, *rest = json_array();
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
	json_array_foreach(report_names, i, name) {
		const struct report *report = report_find(json_string_value(name));

		if (!report)
			return -EINVAL;
		if (!error && report->record)
			error = options_parse(record, wish_options, (const char **)report->record,
					      rest);
		if (!error && report->record_running && !has_command)
			error = options_parse(record, wish_options,
					      (const char **)report->record_running, rest);
		kernel_needed |= report->needs[0] != NULL;
	}
	helper_names = words_of(with);
	json_array_foreach(helper_names, i, name)
		error = error ?: want_helper(json_string_value(name), i < typed_with);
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

	/* One that needs events named cannot be run as printed; the summary lists their names. */
	if (report)
		return report->only_asked ? "summary" : report->name;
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
	bool filtered = typed || !(typed_user || typed_kernel || typed_syscalls || typed_probes);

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

static json_t *user_rules(void)
{
	json_t *rules = json_array();

	for (size_t i = 0; i < length_of(user); i++)
		add_rules(rules, "tracepoint", user[i], i < typed_user);
	for (size_t i = 0; user && i < ARRAY_SIZE(helpers); i++)
		if (helper_wanted[i])
			add_rule(rules, "tracepoint", helpers[i].events, false);
	if (!user && (with || asks_for_nothing()))
		add_rule(rules, "tracepoint", "*", filter);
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

/* Takes @rules. */
static int add_channel(const char *session, const char *domain, const char *own_contexts,
		       json_t *rules)
{
	json_auto_t *settings = json_pack("{so}", "rules", rules);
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
	return ask_session(
		"set-channel", session,
		json_pack("{ss,sb,sO}", "domain", domain, "enabled", true, "settings", settings),
		NULL);
}

/* Stacks take breakpoints, which take privileges. Without those, the events alone are of use. */
static int add_user_channel(const char *session)
{
	int error = add_channel(session, "user", stacks ? "vpid,vtid,callstack-user" : "vpid,vtid",
				user_rules());

	if (!stacks || (error != -EPERM && error != -EACCES))
		return error;
	complain("leaving out programs' stacks: %s", failure());
	return add_channel(session, "user", "vpid,vtid", user_rules());
}

int wish_enable(const char *session, bool has_command)
{
	const char *kernel_contexts =
		stacks ? "pid,tid,procname,callstack-kernel,callstack-user" : "pid,tid,procname";
	json_t *counter_rules = json_array();
	int error;

	if (library_typed && !has_command)
		return fail(-EINVAL, "--with needs a command to start: a running process cannot be "
				     "given a helper");
	if (counters)
		json_array_append_new(counter_rules, json_pack("{ss,ss}", "kind", "counters",
							       "pattern", counters));
	error = add_channel(session, "counters", NULL, counter_rules) ?: add_user_channel(session);
	if (error)
		return error;
	error = add_channel(session, "kernel", kernel_contexts,
			    asks_for_nothing() ? default_kernel_rules() : kernel_rules());
	if (error && !kernel_needed)
		complain("leaving out the kernel's events: %s", failure());
	return kernel_needed ? error : 0;
}

static int add_preload(struct text *list, const char *relative)
{
	autofree char *path = installed_path(relative);

	if (access(path, R_OK))
		return fail_errno("cannot preload '%s'", path);
	if (strpbrk(path, " :"))
		return fail(-EINVAL,
			    "cannot preload '%s': the dynamic linker allows no space or colon; "
			    "install wisp elsewhere",
			    path);
	text_printf(list, "%s%s", list->length ? ":" : "", path);
	return check_utf8(path);
}

int wish_preload(json_t *environment)
{
	json_auto_t *rules = user_rules();
	const char *earlier = getenv("LD_PRELOAD");
	autotext struct text list = {};
	int error = 0;

	if (!json_array_size(rules))
		return 0;
	/* Helpers go before the user's own preloads, so as to stand in front of an allocator. */
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
		autofree char *relative = string_printf("lib/wisp/with-%s.so", helpers[i].name);

		if (!error && helper_wanted[i] && helpers[i].events &&
		    !strstr(earlier ?: "", relative))
			error = add_preload(&list, relative);
	}
	if (earlier && *earlier)
		text_printf(&list, "%s%s", list.length ? ":" : "", earlier);
	error = error ?: add_preload(&list, "lib/libwisp.so.1") ?: check_utf8(list.bytes);
	return error ?: json_object_set_new(environment, "LD_PRELOAD", json_string(list.bytes));
}
