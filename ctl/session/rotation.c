// SPDX-License-Identifier: MIT
/* enable-rotation and disable-rotation. */
#include "ctl/session/subject.h"

static char *values[ROTATION_SETTINGS];
static int off[ROTATION_SETTINGS];

static const struct poptOption enable_options[] = {
	OPTION_TABLE(session_option),
	OPTION_TEXT("timer", 0, &values[ROTATE_TIMER], "DURATION", "rotate this often"),
	OPTION_TEXT("size", 0, &values[ROTATE_SIZE], "SIZE", "rotate when the chunk is this large"),
	OPTION_TEXT("keep-size", 0, &values[ROTATE_KEEP_SIZE], "SIZE",
		    "delete the oldest chunks beyond this total"),
	OPTION_TEXT("keep-age", 0, &values[ROTATE_KEEP_AGE], "DURATION",
		    "delete chunks that finished this long ago"),
	POPT_TABLEEND,
};

static const struct poptOption disable_options[] = {
	OPTION_TABLE(session_option),
	OPTION_FLAG("timer", 0, &off[ROTATE_TIMER], "no longer rotate by time"),
	OPTION_FLAG("size", 0, &off[ROTATE_SIZE], "no longer rotate by size"),
	OPTION_FLAG("keep-size", 0, &off[ROTATE_KEEP_SIZE], "no longer delete chunks by size"),
	OPTION_FLAG("keep-age", 0, &off[ROTATE_KEEP_AGE], "no longer delete chunks by age"),
	POPT_TABLEEND,
};

/* For both commands: each sets only its own options. */
static int change_rotation(const char **arguments)
{
	automessage struct message message = {};
	int error;

	for (int i = 0; i < ROTATION_SETTINGS; i++) {
		u64 *value = &message.schedule.settings[i].value;
		bool is_duration = rotation_model.members[i].is_duration;

		error = is_duration ? option_duration(values[i], value) :
				      option_size(values[i], value);
		if (error)
			return error;
		if (values[i] && !*value)
			return fail(-EINVAL, "a period or size of 0 has no meaning; "
					     "use 'wisp disable-rotation'");
		message.schedule.settings[i].given = values[i] || off[i];
	}
	if (model_is_default(&rotation_model, &message.schedule))
		return fail(-EINVAL, "say --timer, --size, --keep-size or --keep-age");
	error = ask_session("set-rotation", subject.session, &message);
	if (error)
		return error;
	json_object_set_new(message.json, "changes",
			    model_result(&rotation_model, &message.schedule));
	outcome_print(message.json);
	say("Changed the rotation of session %s.", message.session);
	return 0;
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
	.run = change_rotation,
};

TABLE_ROW(command, disable_rotation) = {
	.name = "disable-rotation",
	.group = GROUP_SESSION,
	.summary = "Stop rotating by time or size, or stop deleting old chunks.",
	.usage = "[--timer] [--size] [--keep-size] [--keep-age]",
	.examples = "  wisp disable-rotation --timer\n",
	.page = "sessions.md",
	.options = disable_options,
	.run = change_rotation,
};
