// SPDX-License-Identifier: MIT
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

static void add_name(string_list *names, const char *name)
{
	const char *counter = string_after(name, "perf_thread_");
	autofree char *spelled = string_printf(counter ? "perf:thread:%s" : "%s", counter ?: name);

	for (char *at = spelled; counter && (at = strchr(at, '_'));)
		*at = '-';
	strings_add(names, spelled);
}

/* With no domain named, those of both. */
static void context_names(string_list *names)
{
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
}

static int list_contexts(void)
{
	automessage struct message message = {};

	context_names(&message.contexts);
	vector_for_each(name, &message.contexts)
		say("%s", *name);
	outcome_print_with(&message, "contexts");
	return 0;
}

static void offer_contexts(void)
{
	autostrings string_list names = {};

	context_names(&names);
	vector_for_each(name, &names)
		offer(*name, NULL);
}

TABLE_ROW(completer, contexts) = { "CONTEXT", offer_contexts };

static int add_context(const char **arguments)
{
	automessage struct message message = { .channel = string_copy(subject.channel) };
	int error = subject_domain(DOMAINS, &message.domain);

	if (list)
		return list_contexts();
	strings_split_all(&message.contexts, types, ",");
	if (!error && !message.contexts.count)
		return fail(-EINVAL, "name a context with --type; --list shows them");
	error = error ?: ask_session("add-context", subject.session, &message);
	if (error || outcome_print_with(&message, "contexts"))
		return error;
	vector_for_each(context, &message.contexts)
		say("Added the context %s to %s %s channel%s.", *context, subject.channel ?: "all",
		    domain_names[message.domain], subject.channel ? "" : "s");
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
