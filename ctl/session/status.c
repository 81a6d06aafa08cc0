// SPDX-License-Identifier: MIT
#include "ctl/session/status.h"

#include <wisp/probe-abi.h>

#include "ctl/current.h"
#include "ctl/session/subject.h"
#include "ctl/stream/delivery.h"

static void add_list(struct text *line, const char *before, const json_t *list)
{
	const json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		text_add_string(line, i ? ", " : before);
		if (json_is_string(item))
			text_add_string(line, json_string_value(item));
		else
			text_printf(line, "%lld", json_integer_value(item));
	}
}

char *rule_shown(const json_t *rule)
{
	const json_t *highest = json_object_get(rule, "level_max");
	int level = highest ? json_integer_value(highest) : WISP_DEBUG;
	struct text line = {};

	text_printf(&line, "%s %s", json_get_string(rule, "kind"),
		    json_get_string(rule, "pattern"));
	if (json_get_string(rule, "name"))
		text_printf(&line, " as %s", json_get_string(rule, "name"));
	add_list(&line, " but not ", json_object_get(rule, "exclusions"));
	if (json_get_integer(rule, "level_min") == level)
		text_printf(&line, " at level %s", level_name(level));
	else if (level < WISP_DEBUG)
		text_printf(&line, " at level %s or worse", level_name(level));
	if (json_get_string(rule, "filter"))
		text_printf(&line, " if %s", json_get_string(rule, "filter"));
	return line.bytes;
}

static const char *off_mark(const json_t *thing)
{
	return json_get_bool(thing, "enabled") ? "" : " [disabled]";
}

static void show_channel(const json_t *channel)
{
	autotext struct text contexts = {};
	const json_t *rule;
	size_t i;

	say("  %s channel %s%s: %lld sub-buffers of %s for each CPU, %s; %s events, %s lost",
	    json_get_string(channel, "domain"), json_get_string(channel, "name"), off_mark(channel),
	    json_get_integer(channel, "subbuf_count"),
	    show_size(json_get_integer(channel, "subbuf_size")).text,
	    json_get_bool(channel, "overwrite")		     ? "overwrite" :
	    json_get_integer(channel, "blocking_timeout_ns") ? "blocking" :
							       "discard",
	    show_count(json_get_integer(channel, "events")).text,
	    show_count(json_get_integer(channel, "lost")).text);
	add_list(&contexts, "    contexts ", json_object_get(channel, "contexts"));
	if (contexts.length)
		say("%s", contexts.bytes);
	json_array_foreach(json_object_get(channel, "rules"), i, rule) {
		autofree char *line = rule_shown(rule);

		say("    %s%s", line, off_mark(rule));
	}
}

static void show_rotation(const json_t *session)
{
	static const struct {
		const char *key, *words;
		struct shown (*show)(u64);
	} settings[] = {
		{ "timer_ns", "rotates every", show_duration },
		{ "size", "rotates at", show_size },
		{ "keep_size", "keeps chunks up to", show_size },
		{ "keep_age_ns", "keeps chunks for", show_duration },
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		s64 value = json_get_integer(json_object_get(session, "rotation"), settings[i].key);

		if (value)
			say("  %s %s", settings[i].words, settings[i].show(value).text);
	}
}

static void show_resources(const json_t *session)
{
	if (json_get_integer(session, "memory"))
		say("  rings take up to %s, of %s allowed",
		    show_size(json_get_integer(session, "ring_bytes")).text,
		    show_size(json_get_integer(session, "memory")).text);
	if (json_get_string(session, "consumer_cpus"))
		say("  the daemon keeps to CPUs %s", json_get_string(session, "consumer_cpus"));
}

static void show(const json_t *session)
{
	autofree char *totals = outcome_totals(session);
	const json_t *item;
	size_t i;

	say("Session %s: %s%s", json_get_string(session, "name"),
	    json_get_bool(session, "active") ? "recording" : "stopped",
	    string_is(json_get_string(session, "mode"), "snapshot") ? ", as a flight recorder" :
								      "");
	say("  output %s", session_url(session) ?: "none");
	say("  %s so far; clock %s", totals, json_get_string(session, "clock"));
	show_resources(session);
	delivery_show(session);
	show_rotation(session);
	json_array_foreach(json_object_get(session, "trackers"), i, item) {
		autotext struct text ids = {};

		add_list(&ids, "", json_object_get(item, "ids"));
		say("  tracks %s %s: %s", json_get_string(item, "domain"),
		    json_get_string(item, "attribute"), ids.bytes ?: "none");
	}
	json_array_foreach(json_object_get(session, "channels"), i, item)
		show_channel(item);
}

static int narrow(json_t *session)
{
	json_t *channels = json_object_get(session, "channels");
	const char *domain = subject.kernel == subject.user ? NULL : subject_domain(NULL);

	for (size_t i = json_array_size(channels); i--;) {
		const json_t *channel = json_array_get(channels, i);

		if ((domain && !string_is(domain, json_get_string(channel, "domain"))) ||
		    (subject.channel &&
		     !string_is(subject.channel, json_get_string(channel, "name"))))
			json_array_remove(channels, i);
	}
	if (subject.channel && !json_array_size(channels))
		return fail(-ENOENT, "session '%s' has no channel '%s'",
			    json_get_string(session, "name"), subject.channel);
	return 0;
}

int status_show(const char *name)
{
	json_auto_t *session = NULL;
	int error = ask_session("status", name, NULL, &session) ?: narrow(session);

	if (error)
		return error;
	if (!outcome_for_machines(session))
		show(session);
	outcome_warn(session);
	return 0;
}

static int status(const char **arguments)
{
	return status_show(arguments[0]);
}

TABLE_ROW(command, status) = {
	.name = "status",
	.group = GROUP_SESSION,
	.summary =
		"Show the current session: its rules, what it has recorded and what it has lost.",
	.usage = "[SESSION]",
	.examples = "  wisp status\n  wisp status --json demo\n",
	.page = "sessions.md",
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = status,
};
