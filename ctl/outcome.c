// SPDX-License-Identifier: MIT
#include "ctl/outcome.h"

#include "ctl/xml/mi.h"

int want_quiet;
int want_xml;

bool outcome_for_machines(const json_t *result)
{
	if (want_xml)
		machine_print(command_running()->name, result);
	else if (want_json && result)
		json_print(result);
	return want_json || want_xml;
}

void say(const char *format, ...)
{
	autotext struct text raw = {}, safe = {};
	va_list arguments;

	if (want_quiet || want_json || want_xml)
		return;
	va_start(arguments, format);
	text_vprintf(&raw, format, arguments);
	va_end(arguments);
	text_add_printable(&safe, raw.bytes, raw.length);
	puts(text_string(&safe));
}

void outcome_warn(const json_t *session)
{
	bool explained = json_get_string(session, "loss_cause");
	const json_t *line;
	size_t i;

	fflush(stdout);
	json_array_foreach(json_object_get(session, "notes"), i, line)
		complain("%s", json_string_value(line));
	json_array_foreach(json_object_get(session, "problems"), i, line)
		complain("warning: %s", json_string_value(line));
	if (json_get_integer(session, "lost"))
		complain("warning: %s events were lost%s",
			 show_count(json_get_integer(session, "lost")).text,
			 explained ? "" :
				     "; larger rings (--subbuf-size, --num-subbuf) or fewer events "
				     "would help");
}

char *outcome_totals(const json_t *session)
{
	s64 events = json_get_integer(session, "events"), gaps = json_get_integer(session, "gaps");
	autofree char *unknown =
		gaps ? string_printf(" and %s gap%s", show_count(gaps).text, gaps == 1 ? "" : "s") :
		       NULL;

	return string_printf("%s event%s, %s lost%s, %s", show_count(events).text,
			     events == 1 ? "" : "s",
			     show_count(json_get_integer(session, "lost")).text, unknown ?: "",
			     show_size(json_get_integer(session, "bytes")).text);
}
