// SPDX-License-Identifier: MIT
#include "ctl/record/flight.h"

#include "ctl/session/counts.h"
#include "ctl/session/subject.h"

#define SNAPSHOTS_DEFAULT "10" /* a limit that is too low must not fill the disk */

static int snapshot;
static char **conditions, *most_text;
static u64 most;

const struct poptOption flight_options[] = {
	OPTION_FLAG("snapshot", 0, &snapshot, "keep only the latest events, until a snapshot"),
	OPTION_LIST("when", 0, &conditions, "'CALL > TIME'|'FROM..TO > TIME'|EVENT",
		    "take one then, and not at the end"),
	OPTION_TEXT("max-snapshots", 0, &most_text, "N", "for each --when (" SNAPSHOTS_DEFAULT ")"),
	POPT_TABLEEND,
};

bool flight_wanted(void)
{
	return snapshot;
}

int flight_check(void)
{
	int error = option_count(most_text ?: SNAPSHOTS_DEFAULT, &most);

	if (conditions && !snapshot)
		return fail(-EINVAL, "--when '%s' goes with --snapshot", *conditions);
	if (!error && (!most || (most_text && !conditions)))
		return fail(-EINVAL,
			    "--max-snapshots takes a number from 1 up, and goes with --when");
	for (char **text = conditions; text && *text && !error; text++) {
		struct condition_spec condition = {};

		error = check_utf8(*text) ?: condition_parse(*text, NULL, &condition);
		model_release(&condition_model, &condition);
	}
	return error;
}

static int add_trigger(const char *session, const char *text, size_t number)
{
	automessage struct message message = { .trigger = model_new(&trigger_model) };
	struct trigger_spec *trigger = message.trigger;

	trigger->name = string_printf("%s-%zu", session, number);
	trigger->condition =
		model_clone(&condition_model, &(struct condition_spec){ .session = (char *)session,
									.in_session = true });
	*vector_add(&trigger->actions) =
		model_clone(&action_model, &(struct action_spec){ ACTION_SNAPSHOT, (char *)session,
								  .at_most = most });
	return condition_parse(text, NULL, trigger->condition) ?: ask("add-trigger", &message);
}

int flight_arm(const char *session)
{
	int error = 0;

	for (size_t i = 0; conditions && conditions[i] && !error; i++)
		error = add_trigger(session, conditions[i], i);
	return error;
}

int flight_land(const char *session)
{
	automessage struct message message = {};

	return snapshot && !conditions ? ask_session("snapshot", session, &message) : 0;
}

const char *flight_summarise(const struct message *session)
{
	const string_list *paths = &session->snapshots_taken;

	vector_for_each(path, paths)
		if (!want_quiet)
			complain("snapshot in %s", *path);
	if (conditions && !paths->count && !want_quiet)
		complain("no snapshot was taken: '%s' never held%s", *conditions,
			 conditions[1] ? ", nor any other condition" : "");
	return paths->count ? paths->items[paths->count - 1] : NULL;
}
