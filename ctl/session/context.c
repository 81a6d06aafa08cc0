// SPDX-License-Identifier: MIT
#include "common/model/perf_counter.h"
#include "common/tracefs/event.h"
#include "core/context.h"
#include "ctl/session/subject.h"

static char **types;
static int list;

static const struct poptOption options[] = {
	OPTION_TABLE(domain_options),
	OPTION_TABLE(session_option),
	OPTION_TABLE(channel_option),
	OPTION_LIST("type", 't', &types, "CONTEXT", "the context to add; repeat for more"),
	OPTION_FLAG("list", 0, &list, "show the contexts that there are"),
	POPT_TABLEEND,
};

static void add_name(json_t *names, const char *name)
{
	const char *counter = string_after(name, "perf_thread_");
	autofree char *spelled = string_printf(counter ? "perf:thread:%s" : "%s", counter ?: name);

	for (char *at = spelled; counter && (at = strchr(at, '_'));)
		*at = '-';
	json_array_append_new(names, json_string(spelled));
}

/* With no domain named, those of both. */
static json_t *context_names(void)
{
	json_t *names = json_array();
	bool user = subject.user || !subject.kernel, kernel = subject.kernel || !subject.user;

	for (u32 number = 0; user && number < WISP_PROGRAM_CONTEXTS; number++)
		add_name(names, wisp_context(number)->name);
	for (u32 number = user ? WISP_PROGRAM_CONTEXTS : 0; kernel && number < WISP_ALL_CONTEXTS;
	     number++)
		if (wisp_context(number)->sources & WISP_FROM_KERNEL)
			add_name(names, wisp_context(number)->name);
	for (u32 number = 0; kernel && number < PERF_COUNTERS; number++) {
		autofree char *counter = string_printf("perf:cpu:%s", perf_counters[number].name);

		add_name(names, counter);
	}
	return names;
}

static int list_contexts(void)
{
	json_auto_t *result = json_pack("{so}", "contexts", context_names());
	const json_t *name;
	size_t i;

	json_array_foreach(json_object_get(result, "contexts"), i, name)
		say("%s", json_string_value(name));
	outcome_for_machines(result);
	return 0;
}

static void offer_contexts(void)
{
	json_auto_t *names = context_names();
	const json_t *name;
	size_t i;

	json_array_foreach(names, i, name)
		offer(json_string_value(name), NULL);
}

TABLE_ROW(completer, contexts) = { "CONTEXT", offer_contexts };

static int add_context(const char **arguments)
{
	json_auto_t *contexts = json_array(), *result = NULL;
	const char *domain = subject_domain(NULL);
	const json_t *context;
	size_t i;
	int error;

	if (list)
		return list_contexts();
	if (!domain)
		return -EINVAL;
	for (i = 0; types && types[i]; i++)
		split_commas(contexts, types[i]);
	if (!json_array_size(contexts))
		return fail(-EINVAL, "name a context with --type; --list shows them");
	error = ask_session("add-context", subject.session,
			    json_pack("{ss,ss*,sO}", "domain", domain, "channel", subject.channel,
				      "contexts", contexts),
			    &result);
	if (error)
		return error;
	json_object_set(result, "contexts", contexts);
	outcome_for_machines(result);
	json_array_foreach(contexts, i, context)
		say("Added the context %s to %s %s channel%s.", json_string_value(context),
		    subject.channel ?: "all", domain, subject.channel ? "" : "s");
	return 0;
}

TABLE_ROW(command, add_context) = {
	.name = "add-context",
	.group = GROUP_SESSION,
	.summary = "Record facts about the thread with every event of a channel.",
	.usage = "(-u | -k) -t CONTEXT... [-c CHANNEL] | --list",
	.details = "Without --channel, every channel of the domain gets the context.",
	.examples = "  wisp add-context -u -t vpid -t vtid -t procname\n",
	.page = "sessions.md",
	.options = options,
	.run = add_context,
};
