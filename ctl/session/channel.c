// SPDX-License-Identifier: MIT
/* enable-channel and disable-channel. */
#include "ctl/session/subject.h"

static char *size, *count, *switch_timer, *read_timer, *blocking, *file_size, *file_count,
	*unneeded;
static int discard, overwrite, any_ownership;

static const struct poptOption disable_options[] = {
	OPTION_TABLE(domain_options),
	OPTION_TABLE(session_option),
	POPT_TABLEEND,
};

static const struct poptOption enable_options[] = {
	OPTION_TABLE(disable_options),
	OPTION_TEXT("subbuf-size", 0, &size, "SIZE", "of each sub-buffer"),
	OPTION_TEXT("num-subbuf", 0, &count, "N", "sub-buffers in each CPU's ring"),
	OPTION_FLAG("discard", 0, &discard, "a full ring loses new events (the default)"),
	OPTION_FLAG("overwrite", 0, &overwrite, "a full ring loses the oldest"),
	OPTION_TEXT("blocking-timeout", 0, &blocking, "DURATION|inf",
		    "programs with WISP_ALLOW_BLOCKING=1 wait for room"),
	OPTION_TEXT("switch-timer", 0, &switch_timer, "DURATION", "flush this often (1s)"),
	OPTION_TEXT("read-timer", 0, &read_timer, "DURATION",
		    "also look for full sub-buffers this often"),
	OPTION_TEXT("tracefile-size", 'C', &file_size, "SIZE", "cut each stream into files"),
	OPTION_TEXT("tracefile-count", 'W', &file_count, "N", "and keep only the latest"),
	/* Their intent is met as things are; doc/lttng.md says how. */
	OPTION_FLAG("buffers-uid", 0, &any_ownership, NULL),
	OPTION_FLAG("buffers-pid", 0, &any_ownership, NULL),
	OPTION_FLAG("buffers-global", 0, &any_ownership, NULL),
	OPTION_TEXT("output", 0, &unneeded, "TYPE", NULL),
	OPTION_TEXT("monitor-timer", 0, &unneeded, "DURATION", NULL),
	POPT_TABLEEND,
};

static int read_settings(struct channel_spec *channel)
{
	bool forever = string_is(blocking, "inf");
	int error;

	if (discard && overwrite)
		return fail(-EINVAL, "--discard and --overwrite do not go together");
	channel->overwrite.value = overwrite;
	channel->overwrite.given = discard || overwrite;
	channel->blocking_timeout_ns = forever ? BLOCK_FOREVER : 0;
	error = option_size(size, (u64 *)&channel->subbuf_size);
	error = error ?: option_count(count, (u64 *)&channel->subbuf_count);
	error = error ?: option_duration(switch_timer, &channel->switch_timer_ns);
	error = error ?: option_duration(read_timer, &channel->read_timer_ns);
	error = error ?:
			option_duration(forever ? NULL : blocking,
					(u64 *)&channel->blocking_timeout_ns);
	error = error ?: option_size(file_size, &channel->files.size);
	return error ?: option_count(file_count, &channel->files.count);
}

static int set_channels(const char *list, bool enabled)
{
	automessage struct message message = { .enabled = enabled,
					       .channel_settings = model_new(&channel_model) };
	int error =
		subject_domain(DOMAINS, &message.domain) ?: read_settings(message.channel_settings);
	json_auto_t *outcome =
		json_pack("{ss,s[]}", "domain", domain_names[message.domain], "channels");
	autostrings string_list names = {};

	if (error)
		return error;
	strings_split(&names, list, ",");
	vector_for_each(name, &names) {
		free(message.channel);
		message.channel = string_copy(*name);
		error = ask_session("set-channel", subject.session, &message);
		if (error)
			return error;
		say("%s %s channel %s in session %s.", enabled ? "Enabled" : "Disabled",
		    domain_names[message.domain], *name, message.session);
		json_array_append(json_object_get(outcome, "channels"), message.json);
	}
	outcome_print(outcome);
	return 0;
}

static int enable_channel(const char **arguments)
{
	return set_channels(arguments[0], true);
}

static int disable_channel(const char **arguments)
{
	return set_channels(arguments[0], false);
}

TABLE_ROW(command, enable_channel) = {
	.name = "enable-channel",
	.group = GROUP_SESSION,
	.summary = "Make a channel, which is a set of rings, or turn one back on.",
	.usage = "(-u | -k) NAME,... [OPTION]...",
	.details = "A channel has a ring of sub-buffers for each CPU. Sizes are rounded up to a "
		   "power of two, and a duration without a unit is in microseconds.",
	.examples = "  wisp enable-channel -u big --subbuf-size 4M --num-subbuf 8\n"
		    "  wisp enable-channel -u careful --blocking-timeout 100ms\n",
	.page = "sessions.md",
	.options = enable_options,
	.arguments = "CHANNEL,...",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = enable_channel,
};

TABLE_ROW(command, disable_channel) = {
	.name = "disable-channel",
	.group = GROUP_SESSION,
	.summary = "Turn a channel off.",
	.usage = "(-u | -k) NAME,... [-s SESSION]",
	.examples = "  wisp disable-channel -u big\n",
	.page = "sessions.md",
	.options = disable_options,
	.arguments = "CHANNEL,...",
	.min_arguments = 1,
	.max_arguments = 1,
	.run = disable_channel,
};
