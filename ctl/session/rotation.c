// SPDX-License-Identifier: MIT
/* enable-rotation and disable-rotation. */
#include "ctl/session/subject.h"

static char *timer, *size, *keep_size, *keep_age;
static int off[4];
static const char *const keys[ARRAY_SIZE(off)] = { "timer_ns", "size", "keep_size", "keep_age_ns" };

static const struct poptOption enable_options[] = {
	OPTION_TABLE(session_option),
	OPTION_TEXT("timer", 0, &timer, "DURATION", "rotate this often"),
	OPTION_TEXT("size", 0, &size, "SIZE", "rotate when the chunk is this large"),
	OPTION_TEXT("keep-size", 0, &keep_size, "SIZE",
		    "delete the oldest chunks beyond this total"),
	OPTION_TEXT("keep-age", 0, &keep_age, "DURATION",
		    "delete chunks that finished this long ago"),
	POPT_TABLEEND,
};

static const struct poptOption disable_options[] = {
	OPTION_TABLE(session_option),
	OPTION_FLAG("timer", 0, &off[0], "no longer rotate by time"),
	OPTION_FLAG("size", 0, &off[1], "no longer rotate by size"),
	OPTION_FLAG("keep-size", 0, &off[2], "no longer delete chunks by size"),
	OPTION_FLAG("keep-age", 0, &off[3], "no longer delete chunks by age"),
	POPT_TABLEEND,
};

static int apply(json_t *settings)
{
	json_auto_t *result = NULL;
	int error = json_object_size(settings) ?
			    ask_session("set-rotation", subject.session, json_deep_copy(settings),
					&result) :
			    fail(-EINVAL, "say --timer, --size, --keep-size or --keep-age");

	if (error)
		return error;
	json_object_set(result, "changes", settings);
	outcome_for_machines(result);
	say("Changed the rotation of session %s.", json_get_string(result, "session"));
	return 0;
}

static int enable_rotation(const char **arguments)
{
	json_auto_t *settings = json_object();
	int error = set_duration(settings, keys[0], timer)	   ?:
			    set_size(settings, keys[1], size)	   ?:
			    set_size(settings, keys[2], keep_size) ?:
			    set_duration(settings, keys[3], keep_age);
	const json_t *value;
	const char *key;

	json_object_foreach(settings, key, value)
		if (!json_integer_value(value))
			return fail(-EINVAL, "a period or size of 0 has no meaning; "
					     "use 'wisp disable-rotation'");
	return error ?: apply(settings);
}

static int disable_rotation(const char **arguments)
{
	json_auto_t *settings = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(off); i++)
		if (off[i])
			json_object_set_new(settings, keys[i], json_integer(0));
	return apply(settings);
}

TABLE_ROW(command, enable_rotation) = {
	.name = "enable-rotation",
	.group = GROUP_SESSION,
	.summary = "Rotate by time or size, and delete old chunks.",
	.usage = "[--timer DURATION] [--size SIZE] [--keep-size SIZE] [--keep-age DURATION]",
	.details = "Only chunks that this session made are deleted, and never the newest for its "
		   "size alone.",
	.examples = "  wisp enable-rotation --size 100M --keep-size 2G\n"
		    "  wisp enable-rotation --timer 10m --keep-age 24h\n",
	.page = "sessions.md",
	.options = enable_options,
	.run = enable_rotation,
};

TABLE_ROW(command, disable_rotation) = {
	.name = "disable-rotation",
	.group = GROUP_SESSION,
	.summary = "Stop rotating by time or size, or stop deleting old chunks.",
	.usage = "[--timer] [--size] [--keep-size] [--keep-age]",
	.examples = "  wisp disable-rotation --timer\n",
	.page = "sessions.md",
	.options = disable_options,
	.run = disable_rotation,
};
