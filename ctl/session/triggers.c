// SPDX-License-Identifier: MIT
/* list-triggers, remove-trigger and listen. */
#include "common/base/suggest.h"
#include "ctl/session/status.h"
#include "ctl/session/subject.h"

static char *owner, *count_text;

static const struct poptOption remove_options[] = {
	OPTION_TEXT("owner-uid", 0, &owner, "UID", NULL),
	POPT_TABLEEND,
};

static const struct poptOption listen_options[] = {
	OPTION_TEXT("count", 'n', &count_text, "N", "end after this many notifications"),
	POPT_TABLEEND,
};

/* A condition or an action: its type, and then each member that it has. */
static void show_part(const char *label, const struct model *model, const void *part,
		      const struct condition_spec *rules)
{
	json_auto_t *members = model_result(model, part);
	autotext struct text line = {};
	const json_t *value;
	const char *key;

	json_object_foreach(members, key, value) {
		autofree char *shown = string_is(key, "rule")  ? rule_shown(rules->rule) :
				       string_is(key, "since") ? rule_shown(rules->since) :
								 json_dumps(value, JSON_ENCODE_ANY);

		if (!string_is(key, "type") && !string_is(key, "options"))
			text_printf(&line, ", %s %s", key, json_string_value(value) ?: shown);
	}
	say("  %s %s%s", label, json_get_string(members, "type"), text_string(&line));
}

static int list_triggers(const char **arguments)
{
	automessage struct message result = {};
	int error = ask("list-triggers", &result);

	if (error && error != -ENOTCONN)
		return error;
	outcome_print_with(&result, "triggers");
	vector_for_each(each, &result.triggers) {
		const struct trigger_spec *trigger = *each;

		say("%s, of user %u, has fired %s times", trigger->name, trigger->owner_uid,
		    show_count(trigger->fired.value).text);
		show_part("when", &condition_model, trigger->condition, trigger->condition);
		vector_for_each(action, &trigger->actions)
			show_part("then", &action_model, *action, NULL);
	}
	return 0;
}

static int remove_trigger(const char **arguments)
{
	automessage struct message message = { .object_name = string_copy(arguments[0]) };
	int error = ask("remove-trigger", &message);

	if (!error && !outcome_print_with(&message, "name"))
		say("Removed trigger `%s`.", arguments[0]);
	return error;
}

/* It may yet be added, so this is no error. */
static void warn_if_unknown(const char *name)
{
	struct suggestion suggestion = { .typed = name };
	automessage struct message result = {};

	ask("list-triggers", &result);
	vector_for_each(trigger, &result.triggers)
		if (suggest(&suggestion, (*trigger)->name))
			return;
	complain("warning: there is no trigger '%s' yet%s", name, suggestion.hint);
}

static int listen_to(const char **arguments)
{
	struct wisp_ctl *ctl;
	u64 left = UINT64_MAX;
	int error = (count_text ? parse_number(count_text, UINT64_MAX, &left) : 0) ?:
			    client_connect(0, &ctl);

	if (!error && *arguments)
		warn_if_unknown(*arguments);
	error = error ?: ask_json("subscribe", NULL, NULL);
	if (!error)
		complain("listening");
	while (!error && left && !fflush(stdout)) {
		json_auto_t *notification = NULL;
		const char *text, *chunk;

		error = wisp_ctl_next_notification(ctl, -1, &text);
		notification = error ? NULL : json_loads(text, 0, NULL);
		if (error || (*arguments &&
			      !string_is(*arguments, json_get_string(notification, "trigger"))))
			continue;
		chunk = json_get_string(notification, "chunk");
		outcome_print(notification);
		say("%s %lld%s%s", json_get_string(notification, "trigger"),
		    json_get_integer(notification, "times"), chunk ? " " : "", chunk ?: "");
		left--;
	}
	return error;
}

TABLE_ROW(command, list_triggers) = {
	.name = "list-triggers",
	.group = GROUP_SESSION,
	.summary = "Show the triggers, and how often each has fired.",
	.examples = "  wisp list-triggers --json\n",
	.page = "sessions.md",
	.run = list_triggers,
};

TABLE_ROW(command, remove_trigger) = {
	.name = "remove-trigger",
	.group = GROUP_SESSION,
	.summary = "Remove a trigger.",
	.usage = "TRIGGER",
	.examples = "  wisp remove-trigger trigger0\n",
	.page = "sessions.md",
	.options = remove_options,
	.arguments = "TRIGGER",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = remove_trigger,
};

TABLE_ROW(command, listen) = {
	.name = "listen",
	.group = GROUP_SESSION,
	.summary = "Print a line for each notification of a trigger: its name, and how many times.",
	.usage = "[TRIGGER] [-n COUNT]",
	.details = "Only triggers with the action 'notify' are heard. Without a TRIGGER, all of "
		   "those are.",
	.examples = "  wisp listen slow -n 1 && echo 'a slow request'\n",
	.page = "sessions.md",
	.options = listen_options,
	.arguments = "TRIGGER",
	.max_arguments = 1,
	.run = listen_to,
};
