// SPDX-License-Identifier: MIT
#include "ctl/xml/write.h"

#include <ctype.h>

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "ctl/session/subject.h"
#include "ctl/xml/document.h"
#include "ctl/xml/words.h"

/* XML cannot hold these characters, even escaped. Gives the size of one, or 0. */
static size_t illegal_at(const char *at)
{
	if (string_after(at, "\xef\xbf\xbe") || string_after(at, "\xef\xbf\xbf"))
		return strlen("\xef\xbf\xbf");
	return (u8)*at < ' ' && !strchr("\t\n\r", *at);
}

/* A document's _private is an element whose text had to be changed. */
xmlNode *xml_add(xmlNode *parent, const char *name, const char *text)
{
	autofree char *legal = string_copy(text);
	xmlNode *child;

	for (char *at = legal; at && *at; at++)
		memset(at, '?', illegal_at(at));
	child = xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST legal);
	if (child && !string_is(legal, text))
		child->doc->_private = child;
	if (text && *text && (isspace((u8)*text) || isspace((u8)text[strlen(text) - 1])))
		xmlNodeSetSpacePreserve(child, true);
	return child;
}

xmlNode *xml_add_number(xmlNode *parent, const char *name, s64 number)
{
	autofree char *text = string_printf("%lld", number);

	return xml_add(parent, name, text);
}

xmlNode *xml_add_bool(xmlNode *parent, const char *name, bool value)
{
	return xml_add(parent, name, value ? "true" : "false");
}

xmlNode *xml_add_path(xmlNode *parent, const char *path)
{
	autofree char *names = string_copy(path);

	for (char *rest = names; rest;)
		parent = xml_add(parent, strsep(&rest, "/"), NULL);
	return parent;
}

/* SYMBOL, SYMBOL+OFFSET or ADDRESS. */
static void add_kernel_place(xmlNode *place, const char *pattern)
{
	autofree char *symbol = strndup(pattern, strcspn(pattern, "+"));

	if (isdigit((u8)*pattern)) {
		autofree char *address = string_printf("%llu", strtoull(pattern, NULL, 0));

		xml_add(place, "address", address);
		return;
	}
	xml_add(place, "symbol_name", symbol);
	if (pattern[strlen(symbol)])
		xml_add_number(place, "offset", strtoull(pattern + strlen(symbol) + 1, NULL, 0));
}

static char *cut_last(char *text)
{
	char *colon = strrchr(text, ':');

	if (colon)
		*colon = '\0';
	return colon ? colon + 1 : NULL;
}

/* [elf:]PATH:SYMBOL or sdt:PATH:PROVIDER:NAME. */
static void add_user_place(xmlNode *attributes, const char *pattern)
{
	const char *sdt = string_after(pattern, "sdt:");
	autofree char *path = string_copy(sdt ?: string_after(pattern, "elf:") ?: pattern);
	xmlNode *place = xml_add(attributes,
				 sdt ? "userspace_probe_tracepoint_attributes" :
				       "userspace_probe_function_attributes",
				 NULL);

	xml_add(place, "lookup_method", sdt ? "SDT" : "ELF");
	xml_add(place, sdt ? "probe_name" : "function_name", cut_last(path));
	if (sdt)
		xml_add(place, "provider_name", cut_last(path));
	xml_add(place, "binary_path", path);
}

static void add_level(xmlNode *event, const json_t *rule, enum dialect dialect)
{
	const json_t *highest = json_object_get(rule, "level_max");
	int level = highest ? json_integer_value(highest) : WISP_DEBUG;
	bool single = json_get_integer(rule, "level_min") == level;
	autofree char *name = string_printf("TRACE_%s", level_name(level));

	xml_add(event, "loglevel_type", single ? "SINGLE" : level < WISP_DEBUG ? "RANGE" : "ALL");
	if (dialect == MACHINE_INTERFACE)
		xml_add(event, "loglevel", name);
	else if (single || level < WISP_DEBUG)
		xml_add_number(event, "loglevel", level);
}

xmlNode *xml_add_event(xmlNode *events, const json_t *rule, enum dialect dialect)
{
	const char *kind = json_get_string(rule, "kind"),
		   *pattern = json_get_string(rule, "pattern");
	const json_t *exclusions = json_object_get(rule, "exclusions"), *exclusion;
	xmlNode *event = xml_add(events, "event", NULL), *list = NULL;
	size_t i;

	xml_add(event, "name", json_get_string(rule, "name") ?: pattern);
	xml_add(event, "type", word_for_xml(kind_words, kind));
	xml_add_bool(event, "enabled", !json_is_false(json_object_get(rule, "enabled")));
	if (string_is(kind, "tracepoint"))
		add_level(event, rule, dialect);
	if (json_get_string(rule, "filter"))
		xml_add(event, dialect == SESSION_FILE ? "filter" : "filter_expression",
			json_get_string(rule, "filter"));
	json_array_foreach(exclusions, i, exclusion) {
		list = list ?: xml_add(event, "exclusions", NULL);
		xml_add(list, "exclusion", json_string_value(exclusion));
	}
	if (string_is(kind, "kprobe") || string_is(kind, "function"))
		add_kernel_place(xml_add_path(event, "attributes/probe_attributes"), pattern);
	if (string_is(kind, "userspace-probe"))
		add_user_place(xml_add(event, "attributes", NULL), pattern);
	return event;
}

xmlNode *xml_add_context(xmlNode *contexts, const char *name)
{
	xmlNode *context = xml_add(contexts, "context", NULL);
	autofree char *upper = string_copy(name);

	for (char *at = upper; *at; at++)
		*at = *at == '-' ? '_' : toupper((u8)*at);
	if (string_after(name, "perf"))
		xml_add(xml_add(context, "perf", NULL), "name", name);
	else
		xml_add(context, "type", upper);
	return context;
}

xmlNode *xml_add_channel(xmlNode *channels, const json_t *json, enum dialect dialect)
{
	xmlNode *channel = xml_add(channels, "channel", NULL), *settings = channel, *list;
	const json_t *item;
	size_t i;

	xml_add(channel, "name", json_get_string(json, "name"));
	xml_add_bool(channel, "enabled", json_get_bool(json, "enabled"));
	if (dialect == MACHINE_INTERFACE)
		settings = xml_add(channel, "attributes", NULL);
	xml_add(settings, "overwrite_mode",
		json_get_bool(json, "overwrite") ? "OVERWRITE" : "DISCARD");
	for (const struct word *word = channel_numbers; word->xml; word++) {
		s64 value = json_get_integer(json, word->json);

		xml_add_number(settings, word->xml, value < 0 ? value : value / word->scale);
	}
	xml_add(settings, "output_type", "MMAP");
	if (dialect == MACHINE_INTERFACE) {
		xml_add_number(settings, "discarded_events", json_get_integer(json, "lost"));
		xml_add_number(settings, "lost_packets", 0);
	}
	list = xml_add(channel, "events", NULL);
	json_array_foreach(json_object_get(json, "rules"), i, item)
		xml_add_event(list, item, dialect);
	list = dialect == SESSION_FILE ? xml_add(channel, "contexts", NULL) : NULL;
	json_array_foreach(list ? json_object_get(json, "contexts") : NULL, i, item)
		xml_add_context(list, json_string_value(item));
	return channel;
}

void xml_add_tracker(xmlNode *trackers, const json_t *tracker, enum dialect dialect)
{
	const char *attribute = json_get_string(tracker, "attribute");
	autofree char *path =
		string_printf("%s_process_attr_tracker/process_attr_values", attribute);
	autofree char *typed = string_printf("%s/type", attribute);
	xmlNode *values = xml_add_path(trackers, path);
	const json_t *id;
	size_t i;

	if (json_get_bool(tracker, "all"))
		xml_add_bool(xml_add_path(values, typed), "all", true);
	json_array_foreach(json_object_get(tracker, "ids"), i, id)
		xml_add_number(xml_add_path(values, dialect == SESSION_FILE ? attribute : typed),
			       "id", json_integer_value(id));
}

void xml_add_schedules(xmlNode *parent, const json_t *rotation)
{
	if (json_object_get(rotation, "timer_ns"))
		xml_add_number(xml_add(parent, "periodic", NULL), "time_us",
			       json_get_integer(rotation, "timer_ns") / MICROSECOND);
	if (json_object_get(rotation, "size"))
		xml_add_number(xml_add(parent, "size_threshold", NULL), "bytes",
			       json_get_integer(rotation, "size"));
	for (const struct word *word = retention_numbers; word->xml; word++)
		if (json_object_get(rotation, word->json))
			xml_add_number(parent, word->xml,
				       json_get_integer(rotation, word->json) / word->scale);
}

void xml_add_domains(xmlNode *parent, const json_t *session, enum dialect dialect)
{
	xmlNode *domains = xml_add(parent, "domains", NULL);

	for (const struct word *word = domain_words; word->xml; word++) {
		xmlNode *domain = xml_add(domains, "domain", NULL), *channels, *trackers;
		const json_t *item;
		size_t i;

		xml_add(domain, "type", word->xml);
		xml_add(domain, "buffer_type",
			string_is(word->json, "user") ? "PER_UID" : "GLOBAL");
		channels = xml_add(domain, "channels", NULL);
		trackers = xml_add(domain, "process_attr_trackers", NULL);
		json_array_foreach(json_object_get(session, "channels"), i, item)
			if (string_is(json_get_string(item, "domain"), word->json))
				xml_add_channel(channels, item, dialect);
		json_array_foreach(json_object_get(session, "trackers"), i, item)
			if (string_is(json_get_string(item, "domain"), word->json))
				xml_add_tracker(trackers, item, dialect);
		if (!channels->children && !trackers->children) {
			xmlUnlinkNode(domain);
			xmlFreeNode(domain);
		}
	}
}

xmlNode *xml_new(const char *root)
{
	xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");

	xmlDocSetRootElement(document, xmlNewDocNode(document, NULL, BAD_CAST root, NULL));
	return xmlDocGetRootElement(document);
}

void xml_finish(xmlNode *root, bool indented, struct text *out)
{
	xmlChar *bytes;
	int size;

	xmlDocDumpFormatMemoryEnc(root->doc, &bytes, &size, "UTF-8", indented);
	text_add(out, bytes, size);
	xmlFree(bytes);
	xmlFreeDoc(root->doc);
}

static void add_destination(xmlNode *parent, const json_t *output)
{
	xmlNode *consumer = xml_add(parent, "consumer_output", NULL);
	const json_t *options = json_object_get(output, "options");
	autofree char *text = json_dumps(options, 0);

	xml_add_bool(consumer, "enabled", true);
	xml_add(xml_add(consumer, "destination", NULL), "path", json_get_string(output, "url"));
	if (json_object_size(options))
		xml_add(consumer, "wisp_options", text);
}

static void add_outputs(xmlNode *parent, const json_t *session, bool snapshot)
{
	const json_t *output = json_object_get(session, "output");
	xmlNode *list = snapshot ? xml_add_path(parent, "output/snapshot_outputs") : NULL;
	size_t i;

	if (json_is_object(output))
		add_destination(xml_add(parent, "output", NULL), output);
	json_array_foreach(json_object_get(session, "snapshot_outputs"), i, output) {
		xmlNode *node = xml_add(list, "output", NULL);

		xml_add(node, "name", json_get_string(output, "name"));
		xml_add_number(node, "max_size", json_get_integer(output, "max_size"));
		add_destination(node, output);
	}
}

/* Shares of --memory are not final before the first start, and would not fit another machine. */
static json_t *without_shares(const json_t *session)
{
	json_t *copy = json_deep_copy(session), *channel;
	size_t i;

	json_array_foreach(json_object_get(copy, "channels"), i, channel) {
		if (!json_get_bool(channel, "shares_memory"))
			continue;
		json_object_del(channel, "subbuf_size");
		json_object_del(channel, "subbuf_count");
	}
	return copy;
}

int xml_session_file(const json_t *status, struct text *out)
{
	json_auto_t *json = without_shares(status);
	bool snapshot = string_is(json_get_string(json, "mode"), "snapshot");
	xmlNode *root = xml_new("sessions"), *session = xml_add(root, "session", NULL), *attributes;
	const xmlNode *changed;
	int error;
	autofree char *format = string_printf("format=\"%d\"", SESSION_FORMAT);

	xmlAddPrevSibling(root,
			  xmlNewDocPI(root->doc, BAD_CAST FORMAT_INSTRUCTION, BAD_CAST format));
	xml_add(session, "name", json_get_string(json, "name"));
	xml_add_domains(session, json, SESSION_FILE);
	xml_add_bool(session, "started", json_get_bool(json, "active"));
	attributes = xml_add(session, "attributes", NULL);
	if (snapshot)
		xml_add_bool(attributes, "snapshot_mode", true);
	if (json_get_integer(json, "live_timer_ns"))
		xml_add_number(attributes, "live_timer_interval",
			       json_get_integer(json, "live_timer_ns") / MICROSECOND);
	if (json_object_size(json_object_get(json, "rotation")))
		xml_add_schedules(xml_add(attributes, "rotation_schedules", NULL),
				  json_object_get(json, "rotation"));
	if (json_get_bool(json, "clock_chosen"))
		xml_add(attributes, "wisp_clock", json_get_string(json, "clock"));
	if (json_get_integer(json, "memory"))
		xml_add_number(attributes, "wisp_memory", json_get_integer(json, "memory"));
	if (json_get_string(json, "consumer_cpus"))
		xml_add(attributes, "wisp_consumer_cpus", json_get_string(json, "consumer_cpus"));
	add_outputs(session, json, snapshot);
	changed = root->doc->_private;
	error = changed ? fail(-EILSEQ,
			       "the <%s> '%s' has a character, shown as ?, that XML cannot hold; "
			       "make the session without it",
			       changed->name, changed->children->content) :
			  0;
	xml_finish(root, true, out);
	return error;
}
