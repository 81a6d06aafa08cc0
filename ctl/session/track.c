// SPDX-License-Identifier: MIT
/* track and untrack. */
#include "ctl/session/subject.h"

static char **values[6];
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

static int add_change(json_t *changes, const char *attribute, char **lists, bool remove)
{
	json_t *change = json_pack("{ss,sb,sb,s[]}", "attribute", attribute, "remove", remove,
				   "all", all, "ids");
	json_auto_t *words = json_array();
	const json_t *word;
	int error = 0;
	size_t i;

	json_array_append_new(changes, change);
	while (*lists)
		split_commas(words, *lists++);
	if (all == !!json_array_size(words))
		return fail(-EINVAL, "--%s needs either a list or --all", attribute);
	json_array_foreach(words, i, word)
		error = error ?:
				add_tracked_id(json_object_get(change, "ids"), attribute,
					       json_string_value(word));
	return error;
}

static int change_tracking(bool remove)
{
	json_auto_t *changes = json_array(), *result = NULL;
	const char *domain = subject_domain(NULL);
	int error = domain ? 0 : -EINVAL;

	for (size_t i = 0; i < ARRAY_SIZE(values) && !error; i++)
		if (values[i])
			error = add_change(changes, options[i].longName, values[i], remove);
	if (!error && !json_array_size(changes))
		error = fail(-EINVAL, "say what to %strack, as in --pid=1234 or --uid=USER",
			     remove ? "un" : "");
	error = error ?:
			ask_session("track", subject.session,
				    json_pack("{ss,sO}", "domain", domain, "changes", changes),
				    &result);
	if (error)
		return error;
	json_object_set(result, "changes", changes);
	outcome_for_machines(result);
	say("Changed what session %s tracks; 'wisp status' shows it.",
	    json_get_string(result, "session"));
	return 0;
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
