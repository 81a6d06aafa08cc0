// SPDX-License-Identifier: MIT
#include "ctl/xml/mi.h"

#include "ctl/current.h"
#include "ctl/session/subject.h"
#include "ctl/xml/write.h"

#define NAMESPACE "https://lttng.org/xml/ns/lttng-mi"

static void succeed(xmlNode *node)
{
	xml_add_bool(node, "success", true);
}

/* An object or an array is left empty. */
static xmlNode *add_value(xmlNode *parent, const char *name, const json_t *value)
{
	bool plain = json_is_number(value) || json_is_boolean(value);
	autofree char *text = plain ? json_dumps(value, JSON_ENCODE_ANY) : NULL;

	return xml_add(parent, name, text ?: json_string_value(value));
}

/* Where LTTng has no form for a result: an element for each member, and `item` for each item. */
static void as_it_is(xmlNode *parent, const json_t *value)
{
	const json_t *member;
	const char *key;
	size_t i;

	json_object_foreach((json_t *)value, key, member)
		as_it_is(add_value(parent, xmlValidateNCName(BAD_CAST key, 0) ? "item" : key,
				   member),
			 member);
	json_array_foreach(value, i, member)
		as_it_is(add_value(parent, "item", member), member);
}

static xmlNode *add_session(xmlNode *parent, const json_t *json)
{
	xmlNode *session = xml_add(parent, "session", NULL);

	xml_add(session, "name", json_get_string(json, "name") ?: json_get_string(json, "session"));
	xml_add(session, "path", json_get_string(json_object_get(json, "output"), "url"));
	xml_add_bool(session, "enabled", json_get_bool(json, "active"));
	xml_add_number(session, "snapshot_mode",
		       string_is(json_get_string(json, "mode"), "snapshot"));
	xml_add_number(session, "live_timer_interval",
		       json_get_integer(json, "live_timer_ns") / MICROSECOND);
	return session;
}

static void one_session(xmlNode *output, const json_t *result)
{
	add_session(output, result);
}

static void sessions(xmlNode *output, const json_t *result)
{
	const json_t *many = json_object_get(result, "sessions"), *session;
	xmlNode *list = xml_add(output, "sessions", NULL);
	size_t i;

	if (!many)
		add_session(list, result);
	json_array_foreach(many, i, session)
		add_session(list, session);
}

static void programs(xmlNode *output, const json_t *processes)
{
	xmlNode *domain = xml_add_path(output, "domains/domain"), *pids;
	const json_t *process, *event;
	size_t i, j;

	xml_add(domain, "type", "UST");
	pids = xml_add(domain, "pids", NULL);
	json_array_foreach(processes, i, process) {
		xmlNode *pid = xml_add(pids, "pid", NULL), *events;

		xml_add_number(pid, "id", json_get_integer(process, "pid"));
		xml_add(pid, "name", json_get_string(process, "name"));
		events = xml_add(pid, "events", NULL);
		json_array_foreach(json_object_get(process, "events"), j, event) {
			json_auto_t *rule = json_pack("{ss,sO,sO,sO}", "kind", "tracepoint",
						      "pattern", json_object_get(event, "name"),
						      "level_min", json_object_get(event, "level"),
						      "level_max", json_object_get(event, "level"));

			xml_add_event(events, rule, MACHINE_INTERFACE);
		}
	}
}

static void kernel_events(xmlNode *output, const json_t *rows)
{
	xmlNode *domain = xml_add_path(output, "domains/domain"), *events;
	const json_t *row;
	size_t i;

	xml_add(domain, "type", "KERNEL");
	events = xml_add(domain, "events", NULL);
	json_array_foreach(rows, i, row)
		xml_add(xml_add(events, "event", NULL), "name",
			json_get_string(row, "probe") ?: json_get_string(row, "name"));
}

static void listing(xmlNode *output, const json_t *result)
{
	const json_t *rotation = json_object_get(result, "rotation");
	const json_t *rows = json_object_get(result, "events");
	xmlNode *session;

	rows = json_is_array(rows) ? rows : json_object_get(result, "probes");
	if (rows) {
		kernel_events(output, rows);
	} else if (json_object_get(result, "processes")) {
		programs(output, json_object_get(result, "processes"));
	} else if (rotation) {
		session = add_session(xml_add(output, "sessions", NULL), result);
		if (json_object_size(rotation))
			xml_add_schedules(xml_add(session, "rotation_schedules", NULL), rotation);
		xml_add_domains(session, result, MACHINE_INTERFACE);
	} else {
		sessions(output, result);
	}
}

static void channels(xmlNode *output, const json_t *result)
{
	xmlNode *list = xml_add(output, "channels", NULL);
	const json_t *channel;
	size_t i;

	json_array_foreach(json_object_get(result, "channels"), i, channel)
		succeed(xml_add_channel(list, channel, MACHINE_INTERFACE));
}

static void enabled_events(xmlNode *output, const json_t *result)
{
	xmlNode *list = xml_add(output, "events", NULL);
	const json_t *rule;
	size_t i;

	json_array_foreach(json_object_get(result, "rules"), i, rule)
		succeed(xml_add_event(list, rule, MACHINE_INTERFACE));
}

static void disabled_events(xmlNode *output, const json_t *result)
{
	xmlNode *channel = xml_add(output, "channel", NULL), *list;
	const json_t *name;
	size_t i;

	xml_add(channel, "name", json_get_string(result, "channel"));
	list = xml_add(channel, "events", NULL);
	json_array_foreach(json_object_get(result, "names"), i, name) {
		xmlNode *event = xml_add(list, "event", NULL);

		xml_add(event, "name", json_string_value(name));
		xml_add_bool(event, "enabled", false);
		succeed(event);
	}
}

static void contexts(xmlNode *output, const json_t *result)
{
	xmlNode *list = xml_add(output, "contexts", NULL);
	const json_t *name;
	size_t i;

	json_array_foreach(json_object_get(result, "contexts"), i, name) {
		xmlNode *context = xml_add_context(list, json_string_value(name) ?: "");

		xml_add(context, "symbol", json_string_value(name));
		succeed(context);
	}
}

static void trackers(xmlNode *output, const json_t *result)
{
	xmlNode *list = xml_add(output, "process_attr_trackers", NULL);
	const json_t *change;
	size_t i;

	json_array_foreach(json_object_get(result, "changes"), i, change)
		xml_add_tracker(list, change, MACHINE_INTERFACE);
}

static void rotation(xmlNode *output, const json_t *result)
{
	xmlNode *node = xml_add(output, "rotation", NULL);

	xml_add(node, "session_name", json_get_string(result, "session"));
	xml_add(node, "state", "COMPLETED");
	xml_add(xml_add_path(node, "location/local"), "absolute_path",
		json_get_string(result, "chunk"));
}

static void schedules(xmlNode *output, const json_t *result)
{
	xmlNode *list = xml_add(output, "rotation_schedule_results", NULL);
	const char *key;
	json_t *value;

	xml_add(list, "session_name", json_get_string(result, "session"));
	json_object_foreach(json_object_get(result, "changes"), key, value) {
		xmlNode *node = xml_add(list, "rotation_schedule_result", NULL);
		json_auto_t *change = json_pack("{sO}", key, value);

		xml_add_schedules(xml_add(node, "rotation_schedule", NULL), change);
		succeed(node);
	}
}

static void snapshots(xmlNode *output, const json_t *result)
{
	xmlNode *action = xml_add(output, "snapshot_action", NULL), *list;
	const json_t *outputs = json_object_get(result, "snapshot_outputs"), *item;
	size_t i;

	xml_add(action, "name", json_get_string(result, "action"));
	list = xml_add(action, "output", NULL);
	if (outputs) {
		list = xml_add(list, "session", NULL);
		xml_add(list, "name", json_get_string(result, "session"));
		list = xml_add(list, "snapshots", NULL);
	}
	if (json_object_get(result, "id"))
		xml_add_number(xml_add(list, "snapshot", NULL), "id",
			       json_get_integer(result, "id"));
	json_array_foreach(json_object_get(result, "snapshots"), i, item)
		xml_add(xml_add(list, "snapshot", NULL), "ctrl_url", json_get_string(item, "path"));
	json_array_foreach(outputs, i, item) {
		xmlNode *snapshot = xml_add(list, "snapshot", NULL);

		xml_add_number(snapshot, "id", json_get_integer(item, "id"));
		xml_add(snapshot, "name", json_get_string(item, "name"));
		xml_add(snapshot, "ctrl_url", json_get_string(item, "url"));
		xml_add_number(snapshot, "max_size", json_get_integer(item, "max_size"));
	}
}

static void files(xmlNode *output, const json_t *result)
{
	xmlNode *node = xml_add(output, command_running()->name, NULL);
	const json_t *session;
	size_t i;

	json_array_foreach(json_object_get(result, "sessions"), i, session)
		xml_add(xml_add(node, "session", NULL), "name", json_get_string(session, "name"));
	xml_add(node, "path", json_get_string(result, "path"));
}

static void triggers(xmlNode *output, const json_t *result)
{
	const json_t *many = json_object_get(result, "triggers"), *trigger;
	xmlNode *list = many ? xml_add(output, "triggers", NULL) : output;
	size_t i;

	if (!many)
		as_it_is(xml_add(list, "trigger", NULL), result);
	json_array_foreach(many, i, trigger)
		as_it_is(xml_add(list, "trigger", NULL), trigger);
}

static void version(xmlNode *output, const json_t *result)
{
	xmlNode *node = xml_add(output, "version", NULL);
	char *rest = (char *)json_get_string(result, "version");

	xml_add(node, "string", rest);
	xml_add_number(node, "major", strtol(rest, &rest, 10));
	xml_add_number(node, "minor", strtol(rest + 1, &rest, 10));
	xml_add_number(node, "patchLevel", strtol(rest + 1, &rest, 10));
	xml_add(node, "name", "wisp");
}

static const struct {
	const char *commands;
	void (*write)(xmlNode *output, const json_t *result);
} forms[] = {
	{ " create ", one_session },
	{ " start stop destroy clear set-session ", sessions },
	{ " list status ", listing },
	{ " enable-channel disable-channel ", channels },
	{ " enable-event ", enabled_events },
	{ " disable-event ", disabled_events },
	{ " add-context ", contexts },
	{ " track untrack ", trackers },
	{ " rotate ", rotation },
	{ " enable-rotation disable-rotation ", schedules },
	{ " snapshot ", snapshots },
	{ " save load ", files },
	{ " add-trigger list-triggers remove-trigger ", triggers },
	{ " version ", version },
};

void machine_print(const char *command, const json_t *result)
{
	void (*write)(xmlNode *, const json_t *) = as_it_is;
	autofree char *word = string_printf(" %s ", command);
	xmlNode *root = xml_new("command"), *output;
	autotext struct text out = {};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (strstr(forms[i].commands, word))
			write = forms[i].write;
	xmlSetNs(root, xmlNewNs(root, BAD_CAST NAMESPACE, NULL));
	xmlSetProp(root, BAD_CAST "schemaVersion", BAD_CAST "4.1");
	xml_add(root, "name", command);
	output = xml_add(root, "output", NULL);
	if (result)
		write(output, result);
	xml_add_bool(root, "success", result);
	xml_finish(root, false, &out);
	fputs(out.bytes, stdout);
}
