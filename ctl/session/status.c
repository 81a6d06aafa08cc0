// SPDX-License-Identifier: MIT
#include "ctl/session/status.h"

#include <wisp/probe-abi.h>

#include "ctl/current.h"
#include "ctl/session/subject.h"
#include "ctl/stream/delivery.h"

char *rule_shown(const struct rule *rule)
{
	struct text line = {};

	text_printf(&line, "%s %s", rule->kind->name, rule->pattern);
	if (rule->name)
		text_printf(&line, " as %s", rule->name);
	vector_for_each(each, &rule->exclusions)
		text_printf(&line, each == rule->exclusions.items ? " but not %s" : ", %s", *each);
	if (rule->level_min == rule->level_max)
		text_printf(&line, " at level %s", level_name(rule->level_max));
	else if (rule->level_max < WISP_DEBUG)
		text_printf(&line, " at level %s or worse", level_name(rule->level_max));
	if (rule->filter)
		text_printf(&line, " if %s", rule->filter);
	if (rule->count) {
		autofree char *count = count_describe(rule->count);

		text_printf(&line, ": %s", count);
	}
	return line.bytes;
}

static void show_contents(const struct channel_spec *channel)
{
	if (channel->status.held_ns)
		say("    holds %s events; all of the last %s",
		    show_count(channel->status.held_events).text,
		    show_duration(channel->status.held_ns).text);
	else
		say("    holds %s events; none has been overwritten",
		    show_count(channel->status.held_events).text);
}

static void show_channel(const struct channel_spec *channel, enum session_mode mode)
{
	const char *when_full = channel->blocking_timeout_ns ? "blocking" : "discard";
	autotext struct text contexts = {};

	say("  %s channel %s%s: %lld sub-buffers of %s for each CPU, %s; %s events, %s lost",
	    domain_names[channel->domain], channel->name, channel->enabled ? "" : " [disabled]",
	    channel->subbuf_count, show_size(channel->subbuf_size).text,
	    channel->overwrite.value ? "overwrite" : when_full,
	    show_count(channel->status.events).text, show_count(channel->status.lost).text);
	if (mode == MODE_SNAPSHOT)
		show_contents(channel);
	vector_for_each(context, &channel->contexts)
		text_printf(&contexts, contexts.length ? ", %s" : "    contexts %s",
			    (*context)->name);
	if (contexts.length)
		say("%s", contexts.bytes);
	vector_for_each(rule, &channel->rules) {
		autofree char *line = rule_shown(*rule);

		say("    %s%s", line, (*rule)->enabled ? "" : " [disabled]");
	}
}

static void show_rotation(const struct rotation_schedule *rotation)
{
	static const char *const words[ROTATION_SETTINGS] = { "rotates every", "rotates at",
							      "keeps chunks up to",
							      "keeps chunks for" };

	for (int i = 0; i < ROTATION_SETTINGS; i++) {
		struct shown (*show)(u64) =
			rotation_model.members[i].is_duration ? show_duration : show_size;

		if (rotation->settings[i].value)
			say("  %s %s", words[i], show(rotation->settings[i].value).text);
	}
}

static void show_tracker(const struct tracker_spec *tracker)
{
	autotext struct text ids = {};

	vector_for_each(id, &tracker->ids)
		text_printf(&ids, ids.length ? ", %lld" : "%lld", *id);
	say("  tracks %s %s: %s", domain_names[tracker->domain],
	    tracked_attributes.names[tracker->attribute], ids.bytes ?: "none");
}

static void show(const struct message *session)
{
	autofree char *totals = outcome_totals(&session->counts);

	say("Session %s: %s%s", session->name, session->active ? "recording" : "stopped",
	    session->mode == MODE_SNAPSHOT ? ", as a flight recorder" : "");
	say("  output %s", session_url(&session->spec) ?: "none");
	say("  %s so far; clock %s", totals, clock_sources.names[session->clock_source.value]);
	if (session->memory)
		say("  rings take up to %s, of %s allowed", show_size(session->ring_bytes).text,
		    show_size(session->memory).text);
	if (session->cpu_list)
		say("  the daemon keeps to CPUs %s", session->cpu_list);
	vector_for_each(path, &session->snapshots_taken)
		say("  snapshot %s", *path);
	delivery_show(session->json);
	show_rotation(&session->rotation);
	vector_for_each(tracker, &session->trackers)
		show_tracker(*tracker);
	vector_for_each(channel, &session->channels)
		show_channel(*channel, session->mode);
}

/* Drops the channels that the options leave out. */
static int narrow(struct message *session)
{
	bool any_domain = subject_domain(DOMAINS, &session->domain);
	size_t kept = 0;

	vector_for_each(channel, &session->channels) {
		if ((any_domain || (*channel)->domain == session->domain) &&
		    (!subject.channel || string_is(subject.channel, (*channel)->name)))
			session->channels.items[kept++] = *channel;
		else
			model_delete(&channel_model, *channel);
	}
	session->channels.count = kept;
	model_write(&session_model, &session->spec, session->json, AS_RESULT, "channels");
	if (subject.channel && !kept)
		return fail(-ENOENT, "session '%s' has no channel '%s'", session->name,
			    subject.channel);
	return 0;
}

int status_show(const char *name)
{
	automessage struct message session = {};
	int error = ask_session("status", name, &session) ?: narrow(&session);

	if (error)
		return error;
	if (!outcome_print(session.json))
		show(&session);
	outcome_warn(&session.spec);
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
