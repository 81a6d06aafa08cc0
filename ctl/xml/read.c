// SPDX-License-Identifier: MIT
#include "ctl/xml/read.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "common/filter/compile.h"
#include "ctl/xml/document.h"
#include "ctl/xml/words.h"

/* The child of that name, which must hold only such items. */
static xmlNode *list_named(struct document *document, const xmlNode *parent, const char *name,
			   const char *items)
{
	document_expect(document, child_named(parent, name), items);
	return child_named(parent, name);
}

/* Words match in either case. A child that is missing has the first value. */
static int child_word(struct document *document, const xmlNode *parent, const char *name,
		      const struct xml_word *words)
{
	struct suggestion suggestion = { .typed = child_text(document, parent, name) ?:
										       words->text };

	for (const struct xml_word *word = words; word->text; word++) {
		if (!strcasecmp(word->text, suggestion.typed))
			return word->value;
		suggest(&suggestion, word->text);
	}
	document_refuse(document, child_named(parent, name), "<%s> cannot be '%.40s'%s", name,
			suggestion.typed, suggestion.hint);
	return words->value;
}

/* Reads each member that has an `xml` name. LTTng writes -1 for "for ever", and for "not set". */
static void read_numbers(struct document *document, const xmlNode *node, const struct model *model,
			 void *object)
{
	model_for_each(member, model) {
		autofree char *outer = string_copy(member->xml);
		char *inner = outer;
		const xmlNode *parent = node;
		s64 scale = member->is_duration ? MICROSECOND : 1, value;

		if (!outer)
			continue;
		strsep(&inner, "/");
		if (inner)
			parent = list_named(document, node, outer, inner);
		value = child_number(document, parent, inner ?: outer, 0);
		if (value < -1 || value > INT64_MAX / scale)
			document_refuse(document, child_named(parent, inner ?: outer),
					"<%s> is too large", inner ?: outer);
		else if (value > 0 || (value && member->type == MEMBER_SIGNED))
			member_set(member, object, value < 0 ? value : value * scale);
	}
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

static char *read_pattern(struct document *document, const xmlNode *event, struct rule *rule)
{
	const char *name = child_text(document, event, "name");
	bool in_program = rule_is(rule, RULE_USERSPACE_PROBE);

	if (in_program || rule_is(rule, RULE_KPROBE) || rule_is(rule, RULE_FUNCTION)) {
		rule->name = string_copy(name);
		return read_place(document, event, in_program);
	}
	if (rule_is(rule, RULE_TRACEPOINT))
		return string_copy(child_required(document, event, "name"));
	return string_copy(name								    ?:
				   rule_is(rule, RULE_SYSCALL) || rule_is(rule, RULE_PROBE) ? "*" :
											      "");
}

static void read_count(struct document *document, const xmlNode *event, struct rule *rule)
{
	const char *text = child_text(document, event, "wisp_count");
	json_auto_t *json = text ? json_loads(text, 0, NULL) : NULL;

	if (!text)
		return;
	rule->count = model_new(&count_model);
	if (!json_is_object(json))
		document_refuse(document, child_named(event, "wisp_count"),
				"this is not a JSON object");
	else if (model_parse(&count_model, rule->count, json, AS_REQUEST, NULL))
		document_refuse(document, child_named(event, "wisp_count"), "%s", failure());
}

static void read_event(struct document *document, const xmlNode *event, rule_list *rules)
{
	int kind = child_word(document, event, "type", kind_words);
	const char *added = child_text(document, event, "wisp_kind");
	struct rule *rule =
		rules_add(rules, added ? rule_kind_named(added) : &builtin_rule_kinds[kind], NULL);
	autofree struct wisp_filter *compiled = NULL;
	enum level_type levels;

	document_expect(
		document, event,
		"name enabled type wisp_kind wisp_count loglevel_type loglevel filter exclusions "
		"attributes");
	read_count(document, event, rule);
	rule->pattern = read_pattern(document, event, rule);
	rule->filter = string_copy(child_text(document, event, "filter"));
	if (!document->error && filter_compile(rule->filter, NULL, 0, &compiled))
		document_refuse(document, child_named(event, "filter"), "%s", failure());
	rule->enabled = child_bool(document, event, "enabled", true);
	levels = child_word(document, event, "loglevel_type", level_words);
	if (levels != LEVELS_ALL && !document->error &&
	    rule_set_level(rule, child_text(document, event, "loglevel") ?: "",
			   levels == LEVELS_SINGLE))
		document_refuse(document, child_named(event, "loglevel") ?: event, "%s", failure());
	element_for_each(exclusion, list_named(document, event, "exclusions", "exclusion*"))
		strings_add(&rule->exclusions, document_text(document, exclusion));
}

static void read_context(struct document *document, const xmlNode *context, context_list *contexts)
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
	if (!document->error && contexts_add(contexts, name))
		document_refuse(document, context, "%s", failure());
}

static struct channel_spec *read_channel(struct document *document, const xmlNode *node,
					 enum domain domain)
{
	struct channel_spec *channel = model_new(&channel_model);

	channel->name = string_copy(child_required(document, node, "name"));
	channel->domain = domain;
	channel->enabled = child_bool(document, node, "enabled", true);
	channel->overwrite.value = child_word(document, node, "overwrite_mode", overwrite_words);
	channel->overwrite.given = true;
	document_expect(
		document, node,
		"name enabled overwrite_mode subbuffer_size subbuffer_count switch_timer_interval "
		"read_timer_interval blocking_timeout output_type tracefile_size tracefile_count "
		"live_timer_interval monitor_timer_interval events contexts");
	read_numbers(document, node, &channel_model, channel);
	element_for_each(event, list_named(document, node, "events", "event*"))
		read_event(document, event, &channel->rules);
	element_for_each(context, list_named(document, node, "contexts", "context*"))
		read_context(document, context, &channel->contexts);
	return channel;
}

static struct tracker_spec *add_tracker(tracker_list *trackers, enum domain domain,
					enum tracked_attribute attribute)
{
	struct tracker_spec tracker = { domain, attribute };

	return *vector_add(trackers) = model_clone(&tracker_model, &tracker);
}

static void read_trackers(struct document *document, const xmlNode *node, enum domain domain,
			  tracker_list *trackers)
{
	xmlNode *old =
		child_named(list_named(document, node, "trackers", "pid_tracker"), "pid_tracker");
	struct tracker_spec *tracker = old ? add_tracker(trackers, domain, TRACK_PID) : NULL;

	/* As LTTng wrote it before 2.12. */
	element_for_each(target, list_named(document, old, "targets", "pid_target*"))
		*vector_add(&tracker->ids) = child_number(document, target, "pid", 0);
	element_for_each(each, list_named(document, node, "process_attr_trackers",
					  "pid_process_attr_tracker vpid_process_attr_tracker "
					  "uid_process_attr_tracker vuid_process_attr_tracker "
					  "gid_process_attr_tracker vgid_process_attr_tracker")) {
		const char *name = (const char *)each->name;
		autofree char *attribute = strndup(name, strcspn(name, "_"));
		autofree char *items = string_printf("%s*", attribute);

		if (document->error)
			return;
		tracker = add_tracker(trackers, domain, enum_parse(&tracked_attributes, attribute));
		document_expect(document, each, "process_attr_values");
		element_for_each(value, list_named(document, each, "process_attr_values", items)) {
			const char *id = document_text(document, xmlFirstElementChild(value));

			document_expect(document, value, "id name");
			if (!document->error && tracker_add_id(tracker, id ?: ""))
				document_refuse(document, value, "%s", failure());
		}
	}
}

static void read_domain(struct document *document, const xmlNode *node,
			struct session_spec *session)
{
	const char *type = child_required(document, node, "type");
	xmlNode *channels = list_named(document, node, "channels", "channel*");
	enum domain domain;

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
		*vector_add(&session->channels) = read_channel(document, channel, domain);
	read_trackers(document, node, domain, &session->trackers);
}

/* NULL for an output that is missing or off. */
static struct output_spec *read_destination(struct document *document, const xmlNode *parent)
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
	return model_clone(&output_model,
			   &(struct output_spec){ .url = (char *)path, .options = options });
}

static void read_outputs(struct document *document, const xmlNode *node,
			 struct session_spec *session)
{
	xmlNode *outputs = list_named(document, node, "output", "consumer_output snapshot_outputs");

	session->output = read_destination(document, outputs);
	element_for_each(each, list_named(document, outputs, "snapshot_outputs", "output*")) {
		struct output_spec *output = read_destination(document, each);

		document_expect(document, each, "name max_size consumer_output");
		if (!output)
			continue;
		output->name = string_copy(child_text(document, each, "name"));
		output->max_size = max(child_number(document, each, "max_size", 0), 0);
		*vector_add(&session->snapshot_outputs) = output;
	}
}

static void read_attributes(struct document *document, const xmlNode *node,
			    struct session_spec *session)
{
	xmlNode *attributes =
		list_named(document, node, "attributes",
			   "snapshot_mode live_timer_interval rotation_schedules wisp_clock "
			   "wisp_memory wisp_consumer_cpus");
	xmlNode *schedules = list_named(document, attributes, "rotation_schedules",
					"periodic size_threshold wisp_keep_bytes wisp_keep_us");
	const char *clock = child_text(document, attributes, "wisp_clock");
	int source = clock && !document->error ? enum_parse(&clock_sources, clock) : 0;

	if (source < 0)
		document_refuse(document, node, "%s", failure());
	session->clock_source.value = max(source, 0);
	session->clock_source.given = session->clock_chosen = clock;
	if (child_bool(document, attributes, "snapshot_mode", false))
		session->mode = MODE_SNAPSHOT;
	session->cpu_list = string_copy(child_text(document, attributes, "wisp_consumer_cpus"));
	read_numbers(document, attributes, &session_settings_model, &session->settings);
	read_numbers(document, schedules, &rotation_model, &session->rotation);
}

static struct session_spec *read_session(struct document *document, const xmlNode *node)
{
	struct session_spec *session = model_new(&session_model);

	document_expect(document, node,
			"name shared_memory_path domains started attributes output");
	session->name = string_copy(child_required(document, node, "name"));
	session->source = string_printf("%s:%ld", document->path, document_line(document, node));
	session->active = child_bool(document, node, "started", false);
	element_for_each(domain, list_named(document, node, "domains", "domain*"))
		read_domain(document, domain, session);
	read_attributes(document, node, session);
	read_outputs(document, node, session);
	return session;
}

int xml_read_sessions(const char *path, session_list *sessions)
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
		*vector_add(sessions) = read_session(&document, session);
	return document.error;
}
