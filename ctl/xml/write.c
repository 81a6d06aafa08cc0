// SPDX-License-Identifier: MIT
#include "ctl/xml/write.h"

#include <ctype.h>

#include <wisp/probe-abi.h>

#include "common/base/error.h"
#include "common/base/units.h"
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

/* Adds each member that has an `xml` name, or only that with @key. Defaults are added if @all. */
static void add_numbers(xmlNode *parent, const struct model *model, const void *object,
			const char *key, bool all)
{
	model_for_each(member, model) {
		s64 value, scale = member->is_duration ? MICROSECOND : 1;
		autofree char *text = NULL;

		if (!member->xml || (key && !string_is(key, member->key)) ||
		    (!all && member_is_default(model, member, object)))
			continue;
		value = member_get(member, object);
		text = string_printf("%lld", value < 0 ? value : value / scale);
		xmlNodeAddContent(xml_add_path(parent, member->xml), BAD_CAST text);
	}
}

static void add_level(xmlNode *event, const struct rule *rule, enum dialect dialect)
{
	enum level_type type = rule->level_max < WISP_DEBUG ? LEVELS_RANGE : LEVELS_ALL;
	autofree char *name = string_printf("TRACE_%s", level_name(rule->level_max));

	if (rule->level_min == rule->level_max)
		type = LEVELS_SINGLE;
	xml_add(event, "loglevel_type", word_of(level_words, type));
	if (dialect == DIALECT_MI)
		xml_add(event, "loglevel", name);
	else if (type != LEVELS_ALL)
		xml_add_number(event, "loglevel", rule->level_max);
}

/* LTTng has no such thing, so it is as in requests. */
static void add_count(xmlNode *event, const struct count_spec *count)
{
	json_auto_t *json = model_result(&count_model, count);
	autofree char *text = json_dumps(json, 0);

	xml_add(event, "wisp_count", text);
}

xmlNode *xml_add_event(xmlNode *events, const struct rule *rule, enum dialect dialect)
{
	xmlNode *event = xml_add(events, "event", NULL), *list = NULL;
	const struct xml_word *kind = kind_words;

	while (kind->text && !rule_is(rule, kind->value))
		kind++;
	xml_add(event, "name", rule_title(rule));
	xml_add(event, kind->text ? "type" : "wisp_kind", kind->text ?: rule->kind->name);
	xml_add_bool(event, "enabled", rule->enabled);
	if (rule_is(rule, RULE_TRACEPOINT))
		add_level(event, rule, dialect);
	if (rule->filter)
		xml_add(event, dialect == DIALECT_FILE ? "filter" : "filter_expression",
			rule->filter);
	vector_for_each(exclusion, &rule->exclusions) {
		list = list ?: xml_add(event, "exclusions", NULL);
		xml_add(list, "exclusion", *exclusion);
	}
	if (rule->count)
		add_count(event, rule->count);
	if (rule_is(rule, RULE_KPROBE) || rule_is(rule, RULE_FUNCTION))
		add_kernel_place(xml_add_path(event, "attributes/probe_attributes"), rule->pattern);
	if (rule_is(rule, RULE_USERSPACE_PROBE))
		add_user_place(xml_add(event, "attributes", NULL), rule->pattern);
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

xmlNode *xml_add_channel(xmlNode *channels, const struct channel_spec *channel,
			 enum dialect dialect)
{
	xmlNode *node = xml_add(channels, "channel", NULL), *settings = node, *list;
	struct channel_spec numbers = *channel;

	/* Shares of --memory are not final before the first start, and suit only this host. */
	if (dialect == DIALECT_FILE && channel->status.shares_memory)
		numbers.subbuf_size = numbers.subbuf_count = 0;
	xml_add(node, "name", channel->name);
	xml_add_bool(node, "enabled", channel->enabled);
	if (dialect == DIALECT_MI)
		settings = xml_add(node, "attributes", NULL);
	xml_add(settings, "overwrite_mode", word_of(overwrite_words, channel->overwrite.value));
	add_numbers(settings, &channel_model, &numbers, NULL, true);
	xml_add(settings, "output_type", "MMAP");
	list = xml_add(node, "events", NULL);
	vector_for_each(rule, &channel->rules)
		xml_add_event(list, *rule, dialect);
	if (dialect == DIALECT_MI) {
		xml_add_number(settings, "discarded_events", channel->status.lost);
		xml_add_number(settings, "lost_packets", channel->status.lost_packets);
		return node;
	}
	list = xml_add(node, "contexts", NULL);
	vector_for_each(context, &channel->contexts)
		xml_add_context(list, (*context)->name);
	return node;
}

void xml_add_tracker(xmlNode *trackers, const struct tracker_spec *tracker, enum dialect dialect)
{
	const char *attribute = tracked_attributes.names[tracker->attribute];
	autofree char *path =
		string_printf("%s_process_attr_tracker/process_attr_values", attribute);
	autofree char *typed = string_printf("%s/type", attribute);
	xmlNode *values = xml_add_path(trackers, path);

	if (tracker->all)
		xml_add_bool(xml_add_path(values, typed), "all", true);
	vector_for_each(id, &tracker->ids)
		xml_add_number(xml_add_path(values, dialect == DIALECT_FILE ? attribute : typed),
			       "id", *id);
}

void xml_add_schedules(xmlNode *parent, const char *name, const struct rotation_schedule *rotation)
{
	if (!model_is_default(&rotation_model, rotation))
		add_numbers(xml_add(parent, name, NULL), &rotation_model, rotation, NULL, false);
}

void xml_add_domains(xmlNode *parent, const struct session_spec *session, enum dialect dialect)
{
	xmlNode *list = xml_add(parent, "domains", NULL);

	for (const struct xml_word *word = domain_words; word->text; word++) {
		xmlNode *node = xml_add(list, "domain", NULL), *channels, *trackers;
		enum domain domain = word->value;

		xml_add(node, "type", word->text);
		xml_add(node, "buffer_type", domain == DOMAIN_USER ? "PER_UID" : "GLOBAL");
		channels = xml_add(node, "channels", NULL);
		trackers = xml_add(node, "process_attr_trackers", NULL);
		vector_for_each(channel, &session->channels)
			if ((*channel)->domain == domain)
				xml_add_channel(channels, *channel, dialect);
		vector_for_each(tracker, &session->trackers)
			if ((*tracker)->domain == domain)
				xml_add_tracker(trackers, *tracker, dialect);
		if (!channels->children && !trackers->children) {
			xmlUnlinkNode(node);
			xmlFreeNode(node);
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

static void add_destination(xmlNode *parent, const struct output_spec *output)
{
	xmlNode *consumer = xml_add(parent, "consumer_output", NULL);
	autofree char *options = json_dumps(output->options, 0);

	xml_add_bool(consumer, "enabled", true);
	xml_add(xml_add(consumer, "destination", NULL), "path", output->url);
	if (json_object_size(output->options))
		xml_add(consumer, "wisp_options", options);
}

static void add_outputs(xmlNode *parent, const struct session_spec *session)
{
	xmlNode *list = session->mode == MODE_SNAPSHOT ?
				xml_add_path(parent, "output/snapshot_outputs") :
				NULL;

	if (session->output)
		add_destination(xml_add(parent, "output", NULL), session->output);
	vector_for_each(output, &session->snapshot_outputs) {
		xmlNode *node = xml_add(list, "output", NULL);

		xml_add(node, "name", (*output)->name);
		xml_add_number(node, "max_size", (*output)->max_size);
		add_destination(node, *output);
	}
}

static void add_attributes(xmlNode *attributes, const struct session_spec *session)
{
	if (session->mode == MODE_SNAPSHOT)
		xml_add_bool(attributes, "snapshot_mode", true);
	add_numbers(attributes, &session_settings_model, &session->settings, "live_timer_ns",
		    false);
	xml_add_schedules(attributes, "rotation_schedules", &session->rotation);
	if (session->clock_chosen)
		xml_add(attributes, "wisp_clock", clock_sources.names[session->clock_source.value]);
	add_numbers(attributes, &session_settings_model, &session->settings, "memory", false);
	if (session->cpu_list)
		xml_add(attributes, "wisp_consumer_cpus", session->cpu_list);
}

int xml_session_file(const struct session_spec *session, struct text *out)
{
	xmlNode *root = xml_new("sessions"), *node = xml_add(root, "session", NULL);
	autofree char *format = string_printf("format=\"%d\"", SESSION_FORMAT);
	const xmlNode *changed;
	int error;

	xmlAddPrevSibling(root,
			  xmlNewDocPI(root->doc, BAD_CAST FORMAT_INSTRUCTION, BAD_CAST format));
	xml_add(node, "name", session->name);
	xml_add_domains(node, session, DIALECT_FILE);
	xml_add_bool(node, "started", session->active);
	add_attributes(xml_add(node, "attributes", NULL), session);
	add_outputs(node, session);
	changed = root->doc->_private;
	error = changed ? fail(-EILSEQ,
			       "the <%s> '%s' has a character, shown as ?, that XML cannot hold; "
			       "make the session without it",
			       changed->name, changed->children->content) :
			  0;
	xml_finish(root, true, out);
	return error;
}
