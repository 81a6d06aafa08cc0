// SPDX-License-Identifier: MIT
#include "ctl/outcome.h"

#include "ctl/xml/mi.h"

int want_quiet;
int want_xml;

bool outcome_print(const json_t *result)
{
	if (want_xml)
		mi_print(command_running()->name, result);
	else if (want_json && result)
		json_print(result);
	return want_json || want_xml;
}

bool outcome_print_with(struct message *message, const char *keys)
{
	message->json = message->json ?: json_object();
	message_write_result(message, keys, message->json);
	return outcome_print(message->json);
}

void say(const char *format, ...)
{
	autotext struct text raw = {}, safe = {};

	if (want_quiet || want_json || want_xml)
		return;
	text_add_arguments(&raw, format);
	text_add_printable(&safe, raw.bytes, raw.length);
	puts(text_string(&safe));
}

void outcome_warn(const struct session_spec *session)
{
	const char *advice =
		"; larger rings (--subbuf-size, --num-subbuf) or fewer events would help";

	fflush(stdout);
	vector_for_each(note, &session->notes)
		complain("%s", *note);
	vector_for_each(problem, &session->problems)
		complain("warning: %s", *problem);
	if (session->lost)
		complain("warning: %s events were lost%s", show_count(session->lost).text,
			 session->loss_cause ? "" : advice);
}

char *outcome_totals(const struct event_counts *counts)
{
	struct text line = {};

	text_printf(&line, "%s event%s, %s lost", show_count(counts->events).text,
		    counts->events == 1 ? "" : "s", show_count(counts->lost).text);
	if (counts->gaps)
		text_printf(&line, " and %s gap%s", show_count(counts->gaps).text,
			    counts->gaps == 1 ? "" : "s");
	text_printf(&line, ", %s", show_size(counts->bytes).text);
	return line.bytes;
}
