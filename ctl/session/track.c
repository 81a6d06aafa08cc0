// SPDX-License-Identifier: MIT
/* track and untrack. */
#include "ctl/session/subject.h"

static char **values[TRACKED_ATTRIBUTES];
static int all;

static const struct poptOption options[] = {
	OPTION_MAYBE(ARGV, "pid", 'p', &values[0], "PID,...", "these processes"),
	OPTION_MAYBE(ARGV, "vpid", 0, &values[1], "PID,...",
		     "the same, as their namespace sees it"),
	OPTION_MAYBE(ARGV, "uid", 0, &values[2], "USER,...", "these users' processes"),
	OPTION_MAYBE(ARGV, "vuid", 0, &values[3], "USER,...",
		     "the same, as their namespace sees it"),
	OPTION_MAYBE(ARGV, "gid", 0, &values[4], "GROUP,...", "these groups' processes"),
	OPTION_MAYBE(ARGV, "vgid", 0, &values[5], "GROUP,...",
		     "the same, as their namespace sees it"),
	OPTION_FLAG("all", 'a', &all, "every value of the attributes named"),
	OPTION_TABLE(domain_options),
	OPTION_TABLE(session_option),
	POPT_TABLEEND,
};

static int add_change(tracker_list *changes, const char *attribute, char **lists, bool remove)
{
	struct tracker_spec *change = *vector_add(changes) = model_new(&tracker_model);
	autostrings string_list words = {};
	int error = 0;

	change->attribute = enum_parse(&tracked_attributes, attribute);
	change->remove = remove;
	change->all = all;
	strings_split_all(&words, lists, ",");
	if (all == !!words.count)
		return fail(-EINVAL, "--%s needs either a list or --all", attribute);
	vector_for_each(word, &words)
		error = error ?: tracker_add_id(change, *word);
	return error;
}

static int change_tracking(bool remove)
{
	automessage struct message message = {};
	int error = subject_domain(DOMAINS, &message.domain);

	for (size_t i = 0; i < ARRAY_SIZE(values) && !error; i++)
		if (values[i])
			error = add_change(&message.changes, options[i].longName, values[i],
					   remove);
	if (!error && !message.changes.count)
		error = fail(-EINVAL, "say what to %strack, as in --pid=1234 or --uid=USER",
			     remove ? "un" : "");
	error = error ?: ask_session("track", subject.session, &message);
	if (!error && !outcome_print_with(&message, "changes"))
		say("Changed what session %s tracks; 'wisp status' shows it.", message.session);
	return error;
}

static int track(const char **arguments)
{
	return change_tracking(false);
}

static int untrack(const char **arguments)
{
	return change_tracking(true);
}

TABLE_ROW(command, track) = {
	.name = "track",
	.group = GROUP_SESSION,
	.summary = "Record only these processes, users or groups.",
	.usage = "(-u | -k) --pid=PID,... | --uid=USER,... | --gid=GROUP,... | --all --pid",
	.details = "At first every process is tracked. The first ids of a kind narrow that to "
		   "them, and later ones are added.",
	.examples = "  wisp track -u --pid=1234,1240\n  wisp track -u --all --pid\n",
	.page = "sessions.md",
	.options = options,
	.run = track,
};

TABLE_ROW(command, untrack) = {
	.name = "untrack",
	.group = GROUP_SESSION,
	.summary = "Take processes, users or groups out of what is tracked.",
	.usage = "(-u | -k) --pid=PID,... | --uid=USER,... | --gid=GROUP,... | --all --pid",
	.examples = "  wisp untrack -u --pid=1234\n  wisp untrack -u --all --pid\n",
	.page = "sessions.md",
	.options = options,
	.run = untrack,
};
