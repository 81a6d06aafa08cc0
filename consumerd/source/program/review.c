// SPDX-License-Identifier: MIT
#include "consumerd/source/program/review.h"

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/elf/events.h"
#include "common/proc/presence.h"
#include "consumerd/capture/absence.h"
#include "consumerd/source/program/ring_file.h"
#include "consumerd/source/program/slot.h"
#include "core/description.h"
#include "core/glob.h"

static int check_counter(const struct context *context, int number)
{
	autoclose int fd = perf_counter_open(context->counter, 0);

	if (fd == -EOPNOTSUPP)
		return fd;
	if (number < 0)
		return fail(-ENOTSUP,
			    "programs cannot record '%s'; 'wisp add-context -u --list' shows "
			    "the counters that they can",
			    context->name);
	return number;
}

int context_number(const struct context *context)
{
	const char *name = context->name;
	struct suggestion suggestion = { .typed = name };
	int number = context_from(context, WISP_FROM_PROGRAM);

	if (number >= 0 && number < WISP_FIRST_MAPPED_CONTEXT)
		return number;
	if (context->counter)
		return check_counter(context, number);
	for (number = 0; number < WISP_PROGRAM_CONTEXTS; number++)
		suggest(&suggestion, wisp_context(number)->name);
	return fail(-EINVAL,
		    "programs have no context '%s'%s; 'wisp add-context --list' shows them", name,
		    suggestion.hint);
}

static void add_registered(u32 id, const void *bytes, size_t size, void *events)
{
	program_events_add(events, bytes, size);
}

static void add_seen(const struct user_folder *user, void *events)
{
	autoclose int fd = user_open(user, "page", sizeof(struct wisp_page));

	if (fd >= 0)
		registry_read(&(struct registry_reader){ fd, offsetof(struct wisp_page, seen) },
			      add_registered, events);
}

static void add_process(pid_t pid, void *events)
{
	program_events_of_process(events, pid);
}

static bool level_fits(const struct rule *rule, const struct wisp_description *event)
{
	return event->header.level >= rule->level_min && event->header.level <= rule->level_max;
}

static bool has_field(struct wisp_description event, struct suggestion *wanted)
{
	if (wisp_description_locate(event, wanted->typed, &(struct wisp_located_field){}))
		return true;
	for (u32 i = 0; i < event.header.fields; i++)
		suggest(wanted, wisp_field_next(&event).name);
	return false;
}

/* Leaves in @missing the first field of the filter that the event lacks. */
static bool has_fields(const struct wisp_description *event, const struct wisp_filter *filter,
		       struct suggestion *missing)
{
	wisp_for_each_operand(operand, filter) {
		struct suggestion wanted = { .typed = operand.name };

		if (!operand.context && !has_field(*event, &wanted)) {
			if (!missing->hint[0])
				*missing = wanted;
			return false;
		}
	}
	return true;
}

/* The same for what a rule counts by. */
static bool has_counted_fields(const struct wisp_description *event, const struct count_spec *count,
			       struct suggestion *missing)
{
	autofree VECTOR(const char *) names = {};

	if (!count)
		return true;
	vector_for_each(key, &count->by)
		if (count_key_context(count, *key, WISP_FROM_PROGRAM) == KEY_MISSING)
			*vector_add(&names) = *key;
	vector_for_each(field, &count->pair)
		*vector_add(&names) = *field;
	if (count->of)
		*vector_add(&names) = count->of;
	vector_for_each(name, &names) {
		struct suggestion wanted = { .typed = *name };

		if (!has_field(*event, &wanted)) {
			if (!missing->hint[0])
				*missing = wanted;
			return false;
		}
	}
	return true;
}

static void diagnose_count(struct rule *rule, const struct suggestion *field)
{
	autofree char *why =
		string_printf("none of its events has the field '%s'%s", field->typed, field->hint);

	rule_diagnose(rule, PROBLEM_NOT_COUNTABLE, why, NULL);
}

/* Whether any of @events could satisfy the rule. If not, sets its problem. */
static bool could_match(struct rule *rule, const struct program_events *events, const char *advice)
{
	struct suggestion name = { .typed = rule->pattern }, field = {}, key = {};
	autofree struct wisp_filter *filter = NULL;
	bool named = false, excluded = false;

	filter_compile(rule->filter, NULL, 0, &filter);
	vector_for_each(bytes, &events->descriptions) {
		struct wisp_description event = wisp_description_at(*bytes);
		autofree char *family = NULL;

		if (rule_selects(rule, event.name)) {
			named = true;
			if (level_fits(rule, &event) && has_fields(&event, filter, &field) &&
			    has_counted_fields(&event, rule->count, &key))
				return true;
			continue;
		}
		excluded |= wisp_glob(rule->pattern, event.name);
		family = string_printf("%.*s:*", (int)strcspn(event.name, ":"), event.name);
		suggest(&name, event.name);
		suggest(&name, family);
	}
	if (key.typed)
		diagnose_count(rule, &key);
	else if (field.typed)
		rule_diagnose(rule, PROBLEM_NO_SUCH_FIELD, field.typed, field.hint);
	else if (named)
		rule_diagnose(rule, PROBLEM_NO_SUCH_LEVEL, NULL, NULL);
	else if (excluded)
		rule_diagnose(rule, PROBLEM_KNOWN_EVENTS_EXCLUDED, NULL, NULL);
	else
		rule_diagnose(rule, PROBLEM_UNKNOWN_EVENT, NULL, *name.hint ? name.hint : advice);
	return false;
}

static void add_known(struct program_events *known, const struct session *session)
{
	for_each_user(add_seen, known);
	if (session->target->program) {
		ACT_AS(&session->owner);

		program_events_of_file(known, session->target->program);
	}
	if (!session->target->launched)
		program_for_each_traced(add_process, known);
}

static void note_versions(struct session *session, const struct program_events *events)
{
	if (events->probe_version > WISP_ABI_VERSION)
		session_note(session,
			     "a program's probes have format %u, but wisp %s knows only up to %u; "
			     "upgrade wisp",
			     events->probe_version, WISP_VERSION, WISP_ABI_VERSION);
	if (events->shm_version)
		session_note(session,
			     "a program's libwisp has rings of format %u, but wisp %s has %u; "
			     "relink or restart it with this release's",
			     events->shm_version, WISP_VERSION, WISP_SHM_VERSION);
}

/* A library of another version cannot reach this daemon, so read the versions from the files. */
static void review_target(struct session *session)
{
	autoevents struct program_events events = {};
	ACT_AS(&session->owner);

	if (session->target->launched)
		program_events_of_file(&events, session->target->program ?: "");
	else
		program_events_of_process(&events, session->target->pid);
	note_versions(session, &events);
}

void review_rules(struct feed *feed)
{
	autoevents struct program_events recorded = {}, known = {};
	struct session *session = feed->channel->session;
	const struct slot *slot = feed->state;
	const char *advice =
		session->target->pid ? "" : "; a program must link or preload libwisp.so.1";
	bool looked = false;

	if (!slot)
		return;
	vector_for_each(file, &slot->files)
		registry_read(&(struct registry_reader){ (*file)->fd, (*file)->registry.offset },
			      add_registered, &recorded);
	vector_for_each(each, &feed->channel->rules) {
		struct rule *rule = *each;

		if (!feed_wants(feed, rule))
			continue;
		if (rule->served || rule->implied || could_match(rule, &recorded, "")) {
			rule_diagnose(rule, PROBLEM_NONE, NULL, NULL);
			continue;
		}
		if (!looked)
			add_known(&known, session);
		looked = true;
		if (!could_match(rule, &known, advice))
			continue;
		if (session->was_started && !session_loss(session).cause)
			rule_diagnose(rule, PROBLEM_NOT_RECORDED, NULL, advice);
		else
			rule_diagnose(rule, PROBLEM_NONE, NULL, NULL);
	}
	note_versions(session, &known);
	if (session->target->pid && !recorded.descriptions.count)
		review_target(session);
	if (looked && session->was_started && target_is_host(&session->target_spec))
		absence_report_running(feed);
}
