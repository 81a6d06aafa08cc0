// SPDX-License-Identifier: MIT
/*
 * As in LTTng, the command line is in parts: the trigger's own options, then --condition with
 * its options, then each --action with its own. Each part is parsed alone.
 */
#include <unistd.h>

#include "ctl/destination.h"
#include "ctl/probes/path.h"
#include "ctl/session/counts.h"
#include "ctl/session/subject.h"

static char *name, *owner, *type, *rule_type, *filter, *level, *location, *event_name, *capture;
static char *session, *channel, *threshold_size, *threshold_ratio, *rate, *max_size, *url;
static char **exclusions, *when;

static const struct poptOption trigger_options[] = {
	OPTION_TEXT("name", 0, &name, "NAME",
		    "of the trigger; later, of the events or the snapshot"),
	OPTION_TEXT("owner-uid", 0, &owner, "UID", NULL),
	OPTION_FLAG("json", 0, &want_json, NULL),
	POPT_TABLEEND,
};

static const struct poptOption condition_options[] = {
	OPTION_TEXT("condition", 0, &type, "CONDITION", "one of those above"),
	OPTION_TEXT("when", 'e', &when, "EVENT|'CALL > TIME'|'FROM..TO > TIME'",
		    "in place of --condition, with events as -e takes them"),
	OPTION_TEXT("type", 't', &rule_type, "user|kernel|syscall|kprobe|uprobe|counters",
		    "whose events"),
	OPTION_TEXT("name", 'n', &name, "PATTERN", NULL),
	OPTION_LIST("exclude-name", 'x', &exclusions, "PATTERN", "but not these events"),
	OPTION_TEXT("filter", 'f', &filter, "EXPR", "only events for which this holds"),
	OPTION_TEXT("log-level", 'l', &level, "LEVEL", "this level, or as LEVEL.. also worse"),
	OPTION_TEXT("location", 'L', &location, "PLACE", "of a kprobe or uprobe"),
	OPTION_TEXT("event-name", 'E', &event_name, "NAME", NULL),
	OPTION_TEXT("capture", 0, &capture, "FIELD", NULL),
	OPTION_TEXT("session", 's', &session, "SESSION", "the session to watch"),
	OPTION_TEXT("channel", 'c', &channel, "CHANNEL", "the channel to watch"),
	OPTION_TEXT("threshold-size", 0, &threshold_size, "SIZE", "of the trace, or in a ring"),
	OPTION_TEXT("threshold-ratio", 0, &threshold_ratio, "0..1", "of a ring"),
	OPTION_FLAG("json", 0, &want_json, NULL),
	POPT_TABLEEND,
};

static const struct poptOption action_options[] = {
	OPTION_TEXT("action", 0, &type, "ACTION", "one of those above; repeat for more"),
	OPTION_TEXT("rate-policy", 0, &rate, "POLICY", "every:N, once-after:N or at-most:N"),
	OPTION_TEXT("name", 'n', &name, "NAME", NULL),
	OPTION_TEXT("max-size", 'm', &max_size, "SIZE", "of the snapshot"),
	OPTION_TEXT("path", 0, &url, "DIR", "where the snapshot goes"),
	OPTION_TEXT("url", 0, &url, "URL", NULL),
	OPTION_FLAG("json", 0, &want_json, NULL),
	POPT_TABLEEND,
};

static const struct poptOption all_options[] = {
	OPTION_TABLE(trigger_options),
	OPTION_TABLE(condition_options),
	OPTION_TABLE(action_options),
	POPT_TABLEEND,
};

static const struct rule_type {
	const char *names;
	enum domain domain;
	enum builtin_rule_kind kind;
	const char *prefix; /* of its events' names, or NULL */
} rule_types[] = {
	{ " user user:tracepoint ", DOMAIN_USER, RULE_TRACEPOINT },
	{ " kernel kernel:tracepoint ", DOMAIN_KERNEL, RULE_TRACEPOINT },
	{ " syscall syscall:entry+exit kernel:syscall kernel:syscall:entry+exit ", DOMAIN_KERNEL,
	  RULE_SYSCALL },
	{ " syscall:entry kernel:syscall:entry ", DOMAIN_KERNEL, RULE_TRACEPOINT,
	  "syscall_entry_" },
	{ " syscall:exit kernel:syscall:exit ", DOMAIN_KERNEL, RULE_TRACEPOINT, "syscall_exit_" },
	{ " kprobe kernel:kprobe ", DOMAIN_KERNEL, RULE_KPROBE },
	{ " uprobe kernel:uprobe ", DOMAIN_KERNEL, RULE_USERSPACE_PROBE },
	{ " counters ", DOMAIN_COUNTERS, RULE_COUNTERS },
};

static const struct rule_type *find_rule_type(void)
{
	autofree char *word = string_printf(" %s ", rule_type ?: "user");

	for (size_t i = 0; i < ARRAY_SIZE(rule_types); i++)
		if (strstr(rule_types[i].names, word))
			return &rule_types[i];
	failure_set(0,
		    "'--type %s' is not supported; there are user, kernel, syscall[:entry|:exit], "
		    "kprobe, uprobe and counters",
		    rule_type);
	return NULL;
}

static int read_rule(const struct rule_type *found, struct rule **result)
{
	const char *prefix = found->prefix ?: "";
	bool in_program = found->kind == RULE_USERSPACE_PROBE;
	autofree char *place =
		location && in_program ? place_with_whole_path(location) : string_copy(location);
	autofree char *pattern = string_printf("%s%s", prefix, place ?: name ?: "*");
	struct rule *rule = *result = rule_new(&builtin_rule_kinds[found->kind], pattern);
	char *dots = level ? strstr(level, "..") : NULL;
	autostrings string_list excluded = {};

	if (capture)
		return fail(-ENOTSUP, "--capture is not supported: a notification has no fields; "
				      "take a snapshot to see the event");
	if (!location && (in_program || found->kind == RULE_KPROBE))
		return fail(-EINVAL, "'--type %s' needs --location", rule_type);
	rule->name = location ? string_copy(event_name ?: "probe") : NULL;
	rule->filter = string_copy(filter);
	strings_split_all(&excluded, exclusions, ",");
	vector_for_each(exclusion, &excluded)
		*vector_add(&rule->exclusions) = string_printf("%s%s", prefix, *exclusion);
	if (dots)
		*dots = '\0';
	return dots == level ? 0 : rule_set_level(rule, level, !dots);
}

static int read_condition(struct trigger_spec *trigger, string_list *rest)
{
	const struct rule_type *found = find_rule_type();
	int number = !found	   ? -EINVAL :
		     when && !type ? CONDITION_EVENT :
				     enum_parse(&condition_types, type);
	struct condition_spec *condition;
	char *end;

	if (number < 0)
		return number;
	if (trigger->condition)
		return fail(-EINVAL, "a trigger has one --condition");
	condition = trigger->condition = model_new(&condition_model);
	*condition = (struct condition_spec){
		number, { found->domain, true }, string_copy(session), string_copy(channel)
	};
	if (when && (condition->type != CONDITION_EVENT || name || location || rule_type))
		return fail(-EINVAL,
			    "'%s' names the events; leave out --type, --name and --location", when);
	if (when)
		return condition_parse(when, filter, condition);
	if (condition->type == CONDITION_EVENT)
		return read_rule(found, &condition->rule);
	condition->threshold_ratio.given = threshold_ratio;
	condition->threshold_size.given = threshold_size;
	if (threshold_ratio) {
		condition->threshold_ratio.value = strtod(threshold_ratio, &end);
		if (*end || end == threshold_ratio)
			return fail(-EINVAL, "'%s' is not a ratio from 0 to 1", threshold_ratio);
	}
	return option_size(threshold_size, &condition->threshold_size.value);
}

static int read_rate(struct action_spec *action)
{
	const char *every = string_after(rate, "every:"), *once = string_after(rate, "once-after:");
	const char *number = every ?: once ?: string_after(rate, "at-most:");
	u64 *count = every ? &action->every : once ? &action->once_after : &action->at_most;

	if (!number || parse_number(number, INT64_MAX, count) || !*count)
		return fail(-EINVAL,
			    "'%s' is not a rate policy; write every:N, once-after:N or at-most:N, "
			    "from 1 up",
			    rate);
	return 0;
}

static int read_action(struct trigger_spec *trigger, string_list *rest)
{
	struct action_spec *action = *vector_add(&trigger->actions) = model_new(&action_model);
	int number = enum_parse(&action_types, type), error;

	if (number < 0)
		return number;
	action->type = number;
	action->snapshot.name = string_copy(name);
	if (action->type != ACTION_NOTIFY && rest->count) {
		action->session = rest->items[0];
		vector_remove(rest, rest->items);
	}
	error = url ? destination_parse(url, NULL, &action->snapshot) : 0;
	error = error ?: option_size(max_size, &action->snapshot.max_size);
	return error ?: rate ? read_rate(action) : 0;
}

static int read_own(struct trigger_spec *trigger, string_list *rest)
{
	trigger->name = string_copy(name);
	if (owner && strtoul(owner, NULL, 10) != geteuid())
		return fail(-ENOTSUP, "--owner-uid is not supported; add the trigger as that user");
	return 0;
}

static const struct part {
	const char *opener;
	const struct poptOption *options;
	int (*read)(struct trigger_spec *trigger, string_list *rest);
} parts[] = {
	{ NULL, trigger_options, read_own },
	{ "--condition", condition_options, read_condition },
	{ "--when", condition_options, read_condition },
	{ "-e", condition_options, read_condition },
	{ "--action", action_options, read_action },
};

/* After --condition, --when is one of its options. */
static const struct part *part_opened_by(const char *word, const struct part *current)
{
	for (size_t i = 1; word && i < ARRAY_SIZE(parts); i++) {
		const char *after = string_after(word, parts[i].opener);

		if (after && (!*after || *after == '=') &&
		    (current != &parts[1] || i == 1 || parts[i].read != read_condition))
			return &parts[i];
	}
	return NULL;
}

static int read_part(const struct part *part, const char **words, size_t count,
		     struct trigger_spec *trigger)
{
	autofree const char **own =
		memcpy(zalloc((count + 1) * sizeof(*own)), words, count * sizeof(*own));
	autostrings string_list rest = {};
	int error;

	free(steal(type));
	free(steal(name));
	free(steal(rate));
	free(steal(max_size));
	free(steal(url));
	error = options_parse(command_running(), part->options, own, &rest) ?:
			part->read(trigger, &rest);
	if (!error && rest.count)
		return fail(-EINVAL, "'%s' has no place here; see 'wisp add-trigger --help'",
			    rest.items[0]);
	return error;
}

static int add_trigger(const char **words)
{
	automessage struct message message = { .trigger = model_new(&trigger_model) };
	int error = 0;

	for (size_t count; *words && !error; words += count) {
		const struct part *part = part_opened_by(*words, NULL) ?: parts;

		for (count = 1; words[count] && !part_opened_by(words[count], part); count++)
			;
		error = read_part(part, words, count, message.trigger);
	}
	if (!error && !message.trigger->condition)
		error = fail(-EINVAL,
			     "a trigger needs a --condition; see 'wisp add-trigger --help'");
	error = error ?: client_connect(WISP_CTL_START_DAEMON, NULL);
	error = error ?: ask("add-trigger", &message);
	if (!error && !outcome_print(message.json))
		say("Added trigger `%s`.", message.name);
	return error;
}

static void each_condition(void (*show)(const char *name, const char *meaning))
{
	show("event-rule-matches", "an event of this --type and --name comes");
	show("channel-buffer-usage-ge", "a channel's fullest ring rises to a threshold");
	show("channel-buffer-usage-le", "or falls to it");
	show("session-consumed-size-ge", "a session's trace reaches a size");
	show("session-rotation-starts", "a rotation starts");
	show("session-rotation-finishes", "a chunk is finished");
}

static void each_action(void (*show)(const char *name, const char *meaning))
{
	show("notify", "tell 'wisp listen' and other subscribers");
	show("start-session", "as 'wisp start' does");
	show("stop-session", "as 'wisp stop' does");
	show("rotate-session", "as 'wisp rotate' does");
	show("snapshot-session", "as 'wisp snapshot record' does");
}

static void print_choices(void)
{
	puts("\nConditions:");
	each_condition(help_print_item);
	puts("\nActions:");
	each_action(help_print_item);
}

static void offer_conditions(void)
{
	each_condition(offer);
}

static void offer_actions(void)
{
	each_action(offer);
}

TABLE_ROW(completer, conditions) = { "CONDITION", offer_conditions };
TABLE_ROW(completer, actions) = { "ACTION", offer_actions };

TABLE_ROW(command, add_trigger) = {
	.name = "add-trigger",
	.group = GROUP_SESSION,
	.summary = "When something happens, start, stop, rotate or snapshot a session, or notify.",
	.usage = "[--name NAME] --condition CONDITION [OPTION]... --action ACTION [SESSION] "
		 "[OPTION]...",
	.details = "Each option belongs to the --condition or --action before it, or to the "
		   "trigger if it comes first. Every action but 'notify' names a session.",
	.examples =
		"  wisp add-trigger --when 'web:start..web:done > 50ms' --action "
		"snapshot-session flight\n"
		"  wisp add-trigger --condition event-rule-matches --type user --name web:done \\\n"
		"      --filter 'micros > 50000' --action snapshot-session flight\n"
		"  wisp add-trigger --condition session-consumed-size-ge -s demo \\\n"
		"      --threshold-size 1G --action stop-session demo --action notify\n",
	.print_more = print_choices,
	.page = "sessions.md",
	.options = all_options,
	.arguments = "SESSION",
	.max_arguments = ANY_NUMBER,
	.raw = true,
	.run = add_trigger,
};
