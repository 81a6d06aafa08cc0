// SPDX-License-Identifier: MIT
#include "ctl/xml/mi.h"

#include "common/model/message.h"
#include "ctl/command.h"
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

static xmlNode *add_session(xmlNode *parent, const struct session_spec *session, const char *name)
{
	xmlNode *node = xml_add(parent, "session", NULL);

	xml_add(node, "name", session->name ?: name);
	xml_add(node, "path", session->output ? session->output->url : NULL);
	xml_add_bool(node, "enabled", session->active);
	xml_add_number(node, "snapshot_mode", session->mode == MODE_SNAPSHOT);
	xml_add_number(node, "live_timer_interval", session->live_ns / MICROSECOND);
	return node;
}

static void one_session(xmlNode *output, const struct message *result)
{
	add_session(output, &result->spec, NULL);
}

static void sessions(xmlNode *output, const struct message *result)
{
	const json_t *many = json_object_get(result->json, "sessions");
	xmlNode *list = xml_add(output, "sessions", NULL);

	if (!many)
		add_session(list, &result->spec, result->session);
	for (size_t i = 0; i < result->sessions.count; i++)
		add_session(list, result->sessions.items[i],
			    json_get_string(json_array_get(many, i), "session"));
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
			struct rule rule = { RULE_KIND(TRACEPOINT),
					     (char *)json_get_string(event, "name"),
					     .enabled = true };

			rule.level_min = rule.level_max = json_get_integer(event, "level");
			xml_add_event(events, &rule, DIALECT_MI);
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

static void listing(xmlNode *output, const struct message *result)
{
	const json_t *processes = json_object_get(result->json, "processes");
	const json_t *rows = json_object_get(result->json, "events");
	xmlNode *session;

	rows = json_is_array(rows) ? rows : json_object_get(result->json, "probes");
	if (rows) {
		kernel_events(output, rows);
	} else if (processes) {
		programs(output, processes);
	} else if (result->name) {
		session = add_session(xml_add(output, "sessions", NULL), &result->spec, NULL);
		xml_add_schedules(session, "rotation_schedules", &result->rotation);
		xml_add_domains(session, &result->spec, DIALECT_MI);
	} else {
		sessions(output, result);
	}
}

static void channels(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "channels", NULL);

	vector_for_each(channel, &result->channels)
		succeed(xml_add_channel(list, *channel, DIALECT_MI));
}

static void enabled_events(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "events", NULL);

	vector_for_each(rule, &result->rules)
		succeed(xml_add_event(list, *rule, DIALECT_MI));
}

static void disabled_events(xmlNode *output, const struct message *result)
{
	xmlNode *channel = xml_add(output, "channel", NULL), *list;

	xml_add(channel, "name", result->channel);
	list = xml_add(channel, "events", NULL);
	vector_for_each(name, &result->names) {
		xmlNode *event = xml_add(list, "event", NULL);

		xml_add(event, "name", *name);
		xml_add_bool(event, "enabled", false);
		succeed(event);
	}
}

static void contexts(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "contexts", NULL);

	vector_for_each(name, &result->contexts) {
		xmlNode *context = xml_add_context(list, *name);

		xml_add(context, "symbol", *name);
		succeed(context);
	}
}

static void trackers(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "process_attr_trackers", NULL);

	vector_for_each(change, &result->changes)
		xml_add_tracker(list, *change, DIALECT_MI);
}

static void rotation(xmlNode *output, const struct message *result)
{
	xmlNode *node = xml_add(output, "rotation", NULL);

	xml_add(node, "session_name", result->session);
	xml_add(node, "state", "COMPLETED");
	xml_add(xml_add_path(node, "location/local"), "absolute_path", result->chunk);
}

static void schedules(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "rotation_schedule_results", NULL), *node;

	xml_add(list, "session_name", result->session);
	model_for_each(member, &rotation_model) {
		struct rotation_schedule change = {};

		model_parse(&rotation_model, &change, json_object_get(result->json, "changes"),
			    AS_RESULT, member->key);
		if (model_is_default(&rotation_model, &change))
			continue;
		node = xml_add(list, "rotation_schedule_result", NULL);
		xml_add_schedules(node, "rotation_schedule", &change);
		succeed(node);
	}
}

static void snapshots(xmlNode *output, const struct message *result)
{
	xmlNode *action = xml_add(output, "snapshot_action", NULL), *list;

	xml_add(action, "name", result->action);
	list = xml_add(action, "output", NULL);
	/* The result of list-output is a whole session. */
	if (result->name) {
		list = xml_add(list, "session", NULL);
		xml_add(list, "name", result->name);
		list = xml_add(list, "snapshots", NULL);
	}
	if (result->destination.id)
		xml_add_number(xml_add(list, "snapshot", NULL), "id", result->destination.id);
	vector_for_each(taken, &result->snapshots)
		xml_add(xml_add(list, "snapshot", NULL), "ctrl_url", (*taken)->path);
	vector_for_each(each, &result->snapshot_outputs) {
		xmlNode *snapshot = xml_add(list, "snapshot", NULL);

		xml_add_number(snapshot, "id", (*each)->id);
		xml_add(snapshot, "name", (*each)->name);
		xml_add(snapshot, "ctrl_url", (*each)->url);
		xml_add_number(snapshot, "max_size", (*each)->max_size);
	}
}

static void files(xmlNode *output, const struct message *result)
{
	xmlNode *node = xml_add(output, command_running()->name, NULL);

	vector_for_each(session, &result->sessions)
		xml_add(xml_add(node, "session", NULL), "name", (*session)->name);
	xml_add(node, "path", result->path);
}

static void one_trigger(xmlNode *output, const struct message *result)
{
	as_it_is(xml_add(output, "trigger", NULL), result->json);
}

static void triggers(xmlNode *output, const struct message *result)
{
	xmlNode *list = xml_add(output, "triggers", NULL);

	vector_for_each(trigger, &result->triggers) {
		json_auto_t *members = model_result(&trigger_model, *trigger);

		as_it_is(xml_add(list, "trigger", NULL), members);
	}
}

static void version(xmlNode *output, const struct message *result)
{
	xmlNode *node = xml_add(output, "version", NULL);
	char *rest = (char *)json_get_string(result->json, "version");

	xml_add(node, "string", rest);
	xml_add_number(node, "major", strtol(rest, &rest, 10));
	xml_add_number(node, "minor", strtol(rest + 1, &rest, 10));
	xml_add_number(node, "patchLevel", strtol(rest + 1, &rest, 10));
	xml_add(node, "name", "wisp");
}

static const struct {
	const char *commands;
	void (*write)(xmlNode *output, const struct message *result);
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
	{ " add-trigger remove-trigger ", one_trigger },
	{ " list-triggers ", triggers },
	{ " version ", version },
};

void mi_print(const char *command, const json_t *result)
{
	void (*write)(xmlNode *, const struct message *) = NULL;
	automessage struct message message = {};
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
	message_parse_result(&message, json_incref((json_t *)result));
	if (result && write)
		write(output, &message);
	else
		as_it_is(output, result);
	xml_add_bool(root, "success", result);
	xml_finish(root, false, &out);
	fputs(out.bytes, stdout);
}
