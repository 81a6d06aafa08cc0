// SPDX-License-Identifier: MIT
/* track and untrack. */
#include "ctl/session/subject.h"

static char *values[6];
static int all;

static const struct poptOption options[] = {
	OPTION_MAYBE(STRING, "pid", 'p', &values[0], "ID,...", "these processes"),
	OPTION_MAYBE(STRING, "vpid", 0, &values[1], "ID,...",
		     "the same, as their namespace sees it"),
	OPTION_MAYBE(STRING, "uid", 0, &values[2], "USER,...", "these users' processes"),
	OPTION_MAYBE(STRING, "vuid", 0, &values[3], "USER,...",
		     "the same, as their namespace sees it"),
	OPTION_MAYBE(STRING, "gid", 0, &values[4], "GROUP,...", "these groups' processes"),
	OPTION_MAYBE(STRING, "vgid", 0, &values[5], "GROUP,...",
		     "the same, as their namespace sees it"),
	OPTION_FLAG("all", 'a', &all, "every value of the attributes named"),
	OPTION_TABLE(domain_options),
	OPTION_TABLE(session_option),
	POPT_TABLEEND,
};

static int add_change(json_t *changes, const char *attribute, const char *list, bool remove)
{
	json_t *change = json_pack("{ss,sb,sb,s[]}", "attribute", attribute, "remove", remove,
				   "all", all, "ids");
	json_auto_t *words = json_array();
	const json_t *word;
	int error = 0;
	size_t i;

	json_array_append_new(changes, change);
	split_commas(words, list);
	if (all == !!json_array_size(words))
		return fail(-EINVAL, "--%s needs either a list or --all", attribute);
	json_array_foreach(words, i, word)
		error = error ?:
				add_tracked_id(json_object_get(change, "ids"), attribute,
					       json_string_value(word));
	return error;
}

static int change_tracking(const char **arguments, bool remove)
{
	json_auto_t *changes = json_array(), *result = NULL;
	const char *domain = subject_domain(NULL);
	int error = domain ? 0 : -EINVAL;

	/* A list may also stand as a word of its own, as in `--pid 12,13`. */
	for (size_t i = 0; i < ARRAY_SIZE(values) && !error; i++)
		if (values[i])
			error = add_change(changes, options[i].longName,
					   *values[i] || !*arguments ? values[i] : *arguments++,
					   remove);
	if (!error && (*arguments || !json_array_size(changes)))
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
	return change_tracking(arguments, false);
}

static int untrack(const char **arguments)
{
	return change_tracking(arguments, true);
}

TABLE_ROW(command, track) = {
	.name = "track",
	.group = GROUP_SESSION,
	.summary = "Record only these processes, users or groups.",
	.usage = "(-u | -k) --pid=ID,... | --uid=USER,... | --gid=GROUP,... | --all --pid",
	.examples = "  wisp track -u --pid=1234,1240\n  wisp track -u --all --pid\n",
	.options = options,
	.max_arguments = ARRAY_SIZE(values),
	.run = track,
};

TABLE_ROW(command, untrack) = {
	.name = "untrack",
	.group = GROUP_SESSION,
	.summary = "Take processes, users or groups out of what is tracked.",
	.usage = "(-u | -k) --pid=ID,... | --uid=USER,... | --gid=GROUP,... | --all --pid",
	.examples = "  wisp untrack -u --pid=1234\n  wisp untrack -u --all --pid\n",
	.options = options,
	.max_arguments = ARRAY_SIZE(values),
	.run = untrack,
};
