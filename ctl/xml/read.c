// SPDX-License-Identifier: MIT
#include "ctl/xml/read.h"

#include <ctype.h>
#include <strings.h>

#include <wisp/probe-abi.h>

#include "common/base/path.h"
#include "common/base/suggest.h"
#include "common/filter/compile.h"
#include "ctl/session/subject.h"
#include "ctl/xml/document.h"
#include "ctl/xml/words.h"

/* The child of that name, which must hold only such items. */
static xmlNode *list_named(struct document *document, const xmlNode *parent, const char *name,
			   const char *items)
{
	document_expect(document, child_named(parent, name), items);
	return child_named(parent, name);
}

static const char *child_word(struct document *document, const xmlNode *parent, const char *name,
			      const struct word *words)
{
	struct suggestion suggestion = { .typed = child_text(document, parent, name) };
	const char *word = suggestion.typed ? word_for_json(words, suggestion.typed) : words->json;

	if (word)
		return word;
	for (const struct word *known = words; known->xml; known++)
		suggest(&suggestion, known->xml);
	document_refuse(document, child_named(parent, name), "<%s> cannot be '%.40s'%s", name,
			suggestion.typed, suggestion.hint);
	return words->json;
}

static void read_number(struct document *document, const xmlNode *parent, const struct word *word,
			json_t *object)
{
	s64 value = child_number(document, parent, word->xml, 0);

	if (value < -1 || value > INT64_MAX / word->scale)
		document_refuse(document, child_named(parent, word->xml), "<%s> is too large",
				word->xml);
	else if (value)
		json_object_set_new(object, word->json,
				    json_integer(value < 0 ? value : value * word->scale));
}

static char *read_place(struct document *document, const xmlNode *event, bool in_program)
{
	xmlNode *place = xmlFirstElementChild(
		list_named(document, event, "attributes",
			   in_program ? "userspace_probe_function_attributes "
					"userspace_probe_tracepoint_attributes" :
					"probe_attributes function_attributes"));
	const char *symbol = child_text(document, place, "symbol_name");
	u64 offset = child_number(document, place, "offset", 0);

	document_expect(
		document, place,
		"symbol_name address offset lookup_method binary_path function_name probe_name "
		"provider_name");
	if (!place)
		document_refuse(document, event, "this type of <event> needs <attributes>");
	if (in_program && !child_named(place, "probe_name"))
		return string_printf("elf:%s:%s", child_required(document, place, "binary_path"),
				     child_required(document, place, "function_name"));
	if (in_program)
		return string_printf("sdt:%s:%s:%s", child_required(document, place, "binary_path"),
				     child_required(document, place, "provider_name"),
				     child_required(document, place, "probe_name"));
	if (symbol)
		return string_printf(offset ? "%s+%#llx" : "%s", symbol, offset);
	child_required(document, place, "address");
	return string_printf("%#llx", (u64)child_number(document, place, "address", 0));
}

static void read_level(struct document *document, const xmlNode *event, json_t *rule)
{
	static const struct word types[] = {
		{ "ALL", "all" }, { "RANGE", "range" }, { "SINGLE", "single" }, {}
	};
	const char *type = child_word(document, event, "loglevel_type", types);
	int level;

	if (string_is(type, "all") || document->error)
		return;
	level = level_parse(child_text(document, event, "loglevel") ?: "");
	if (level < 0)
		document_refuse(document, child_named(event, "loglevel") ?: event, "%s", failure());
	json_object_update_new(rule, json_pack("{si,si}", "level_min",
					       string_is(type, "single") ? level : 0, "level_max",
					       level));
}

static json_t *read_event(struct document *document, const xmlNode *event)
{
	const char *kind = child_word(document, event, "type", kind_words);
	const char *name = child_text(document, event, "name");
	const char *filter = child_text(document, event, "filter");
	bool placed = string_is(kind, "kprobe") || string_is(kind, "function") ||
		      string_is(kind, "userspace-probe");
	autofree char *place =
		placed ? read_place(document, event, string_is(kind, "userspace-probe")) : NULL;
	autofree struct wisp_filter *compiled = NULL;
	json_t *rule;

	document_expect(document, event,
			"name enabled type loglevel_type loglevel filter exclusions attributes");
	if (!document->error && filter_compile(filter, NULL, 0, &compiled))
		document_refuse(document, child_named(event, "filter"), "%s", failure());
	if (string_is(kind, "tracepoint"))
		name = child_required(document, event, "name");
	if (string_is(kind, "counters") || string_is(kind, "profile"))
		name = name ?: ""; /* the usual rate */
	rule = json_pack("{ss,ss,ss*,sb,ss*}", "kind", kind, "pattern",
			 place	      ?:
				 name ?:
					"*",
			 "name", placed ? name : NULL, "enabled",
			 child_bool(document, event, "enabled", true), "filter", filter);
	read_level(document, event, rule);
	element_for_each(exclusion, list_named(document, event, "exclusions", "exclusion*"))
		json_array_append_new(json_get_array(rule, "exclusions"),
				      json_string(document_text(document, exclusion)));
	return rule;
}

static json_t *read_context(struct document *document, const xmlNode *context)
{
	xmlNode *perf = list_named(document, context, "perf", "type config name");
	autofree char *name = NULL;

	if (child_named(context, "app"))
		document_refuse(document, context,
				"an application context needs LTTng's Java agent");
	document_expect(document, context, "type perf");
	name = string_copy(child_required(document, perf ?: context, perf ? "name" : "type"));
	for (char *at = name; *at; at++)
		*at = tolower((u8)*at);
	return json_string(name);
}

static json_t *read_channel(struct document *document, const xmlNode *node, const char *domain)
{
	static const struct word modes[] = { { "DISCARD", "" }, { "OVERWRITE", "overwrite" }, {} };
	json_t *channel = json_pack(
		"{ss,ss,sb,sb,s[],s[]}", "name", child_required(document, node, "name"), "domain",
		domain, "enabled", child_bool(document, node, "enabled", true), "overwrite",
		*child_word(document, node, "overwrite_mode", modes), "rules", "contexts");

	document_expect(
		document, node,
		"name enabled overwrite_mode subbuffer_size subbuffer_count switch_timer_interval "
		"read_timer_interval blocking_timeout output_type tracefile_size tracefile_count "
		"live_timer_interval monitor_timer_interval events contexts");
	for (const struct word *word = channel_numbers; word->xml; word++)
		read_number(document, node, word, channel);
	element_for_each(event, list_named(document, node, "events", "event*"))
		json_array_append_new(json_object_get(channel, "rules"),
				      read_event(document, event));
	element_for_each(context, list_named(document, node, "contexts", "context*"))
		json_array_append_new(json_object_get(channel, "contexts"),
				      read_context(document, context));
	return channel;
}

static json_t *new_tracker(json_t *session, const char *domain, const char *attribute)
{
	json_t *tracker = json_pack("{ss,ss,s[]}", "domain", domain, "attribute", attribute, "ids");

	json_array_append_new(json_get_array(session, "trackers"), tracker);
	return json_object_get(tracker, "ids");
}

static void read_trackers(struct document *document, const xmlNode *node, const char *domain,
			  json_t *session)
{
	xmlNode *old =
		child_named(list_named(document, node, "trackers", "pid_tracker"), "pid_tracker");
	json_t *ids = old ? new_tracker(session, domain, "pid") : NULL;

	/* As LTTng wrote it before 2.12. */
	element_for_each(target, list_named(document, old, "targets", "pid_target*"))
		json_array_append_new(ids, json_integer(child_number(document, target, "pid", 0)));
	element_for_each(tracker,
			 list_named(document, node, "process_attr_trackers",
				    "pid_process_attr_tracker vpid_process_attr_tracker "
				    "uid_process_attr_tracker vuid_process_attr_tracker "
				    "gid_process_attr_tracker vgid_process_attr_tracker")) {
		const char *name = (const char *)tracker->name;
		autofree char *attribute = strndup(name, strcspn(name, "_"));
		autofree char *items = string_printf("%s*", attribute);

		ids = new_tracker(session, domain, attribute);
		document_expect(document, tracker, "process_attr_values");
		element_for_each(value,
				 list_named(document, tracker, "process_attr_values", items)) {
			document_expect(document, value, "id name");
			if (!document->error &&
			    add_tracked_id(ids, attribute,
					   document_text(document, xmlFirstElementChild(value)) ?:
												  ""))
				document_refuse(document, value, "%s", failure());
		}
	}
}

static void read_domain(struct document *document, const xmlNode *node, json_t *session)
{
	const char *type = child_required(document, node, "type"), *domain;
	xmlNode *channels = list_named(document, node, "channels", "channel*");

	document_expect(document, node, "type buffer_type channels process_attr_trackers trackers");
	/* `lttng save` writes these even when they are unused. */
	if (!strcasecmp(type, "JUL") || !strcasecmp(type, "LOG4J") || !strcasecmp(type, "PYTHON")) {
		if (xmlFirstElementChild(channels))
			document_refuse(document, node,
					"the %s domain needs LTTng's agent, which wisp "
					"lacks; remove it",
					type);
		return;
	}
	domain = child_word(document, node, "type", domain_words);
	element_for_each(channel, channels)
		json_array_append_new(json_get_array(session, "channels"),
				      read_channel(document, channel, domain));
	read_trackers(document, node, domain, session);
}

/* NULL for an output that is missing or off. */
static json_t *read_destination(struct document *document, const xmlNode *parent)
{
	xmlNode *consumer =
		list_named(document, parent, "consumer_output", "enabled destination wisp_options");
	xmlNode *destination = list_named(document, consumer, "destination", "path net_output");
	xmlNode *network = list_named(document, destination, "net_output", "control_uri data_uri");
	const char *path =
		child_text(document, network ?: destination, network ? "control_uri" : "path");
	json_auto_t *options =
		json_loads(child_text(document, consumer, "wisp_options") ?: "{}", 0, NULL);

	if (!json_is_object(options))
		document_refuse(document, consumer, "<wisp_options> must be a JSON object");
	if (!path || !child_bool(document, consumer, "enabled", true))
		return NULL;
	return json_pack("{ss,sO*}", "url", path, "options", options);
}

static void read_outputs(struct document *document, const xmlNode *node, json_t *session)
{
	xmlNode *outputs = list_named(document, node, "output", "consumer_output snapshot_outputs");

	json_object_set_new(session, "output", read_destination(document, outputs));
	element_for_each(each, list_named(document, outputs, "snapshot_outputs", "output*")) {
		json_t *output = read_destination(document, each);

		document_expect(document, each, "name max_size consumer_output");
		json_object_set_new(output, "name",
				    json_string(child_text(document, each, "name")));
		json_object_set_new(
			output, "max_size",
			json_integer(max(child_number(document, each, "max_size", 0), 0)));
		json_array_append_new(json_get_array(session, "snapshot_outputs"), output);
	}
}

static void read_attributes(struct document *document, const xmlNode *node, json_t *session)
{
	xmlNode *attributes =
		list_named(document, node, "attributes",
			   "snapshot_mode live_timer_interval rotation_schedules wisp_clock "
			   "wisp_memory wisp_consumer_cpus");
	xmlNode *schedules = list_named(document, attributes, "rotation_schedules",
					"periodic size_threshold wisp_keep_bytes wisp_keep_us");
	json_t *rotation = json_object();

	json_object_update_new(
		session,
		json_pack("{ss,ss*,ss*,so}", "mode",
			  child_bool(document, attributes, "snapshot_mode", false) ? "snapshot" :
										     "normal",
			  "clock", child_text(document, attributes, "wisp_clock"), "consumer_cpus",
			  child_text(document, attributes, "wisp_consumer_cpus"), "rotation",
			  rotation));
	read_number(document, attributes,
		    &(struct word){ "live_timer_interval", "live_timer_ns", MICROSECOND }, session);
	read_number(document, attributes, &(struct word){ "wisp_memory", "memory", 1 }, session);
	read_number(document, list_named(document, schedules, "periodic", "time_us"),
		    &(struct word){ "time_us", "timer_ns", MICROSECOND }, rotation);
	read_number(document, list_named(document, schedules, "size_threshold", "bytes"),
		    &(struct word){ "bytes", "size", 1 }, rotation);
	for (const struct word *word = retention_numbers; word->xml; word++)
		read_number(document, schedules, word, rotation);
}

static json_t *read_session(struct document *document, const xmlNode *node)
{
	autofree char *source =
		string_printf("%s:%ld", document->path, document_line(document, node));
	json_t *session;

	document_expect(document, node,
			"name shared_memory_path domains started attributes output");
	session = json_pack("{ss,so,sb}", "name", child_required(document, node, "name"), "source",
			    json_text(source), "active",
			    child_bool(document, node, "started", false));
	element_for_each(domain, list_named(document, node, "domains", "domain*"))
		read_domain(document, domain, session);
	read_attributes(document, node, session);
	read_outputs(document, node, session);
	return session;
}

int xml_read_sessions(const char *path, json_t *sessions)
{
	__attribute__((cleanup(document_close))) struct document document;
	xmlNode *root;

	if (document_open(&document, path))
		return document.error;
	root = xmlDocGetRootElement(document.xml);
	if (!string_is((const char *)root->name, "sessions"))
		document_refuse(&document, root, "a session file starts with <sessions>, not <%s>",
				root->name);
	document_expect(&document, root, "session*");
	element_for_each(session, root)
		json_array_append_new(sessions, read_session(&document, session));
	return document.error;
}
