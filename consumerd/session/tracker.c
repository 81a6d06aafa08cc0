// SPDX-License-Identifier: MIT
#include "consumerd/session/tracker.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/proc/namespace.h"
#include "common/proc/process.h"
#include "common/proc/status.h"

static s64 *find_id(const struct filter_set *set, s64 wanted)
{
	vector_for_each(id, &set->ids)
		if (*id == wanted)
			return id;
	return NULL;
}

static int change_ids(struct filter_set *set, const number_list *ids, bool remove)
{
	vector_for_each(item, ids) {
		s64 id = *item, *known = find_id(set, id);

		if (remove && !known)
			return fail(-ENOENT, "%s %lld is not tracked", set->context, id);
		if (!remove && !known && set->ids.count == TRACKER_IDS_MAX)
			return fail(-E2BIG, "at most %d of %s can be tracked", TRACKER_IDS_MAX,
				    set->context);
		if (remove)
			*known = set->ids.items[--set->ids.count];
		else if (!known)
			*vector_add(&set->ids) = id;
	}
	return 0;
}

int trackers_change(struct trackers *trackers, enum domain domain,
		    const struct tracker_spec *change)
{
	/* Programs know only the ids of their own namespaces, so for them pid means vpid. */
	int known = domain == DOMAIN_USER ? TRACK_PID : TRACKED_ATTRIBUTES;
	const char *attribute = tracked_attributes.names[change->attribute % known];
	bool remove = change->remove, all = change->all;
	struct filter_set *set = trackers->sets;

	while (set < trackers->sets + trackers->count && set->context != attribute)
		set++;
	if (set == trackers->sets + trackers->count) {
		if (remove && !all)
			return fail(-ENOENT,
				    "every %s is tracked; first untrack --all, then track "
				    "those that you want",
				    attribute);
		*set = (struct filter_set){ attribute };
		trackers->count++;
	}
	if (!all)
		return change_ids(set, &change->ids, remove);
	free(set->ids.items);
	*set = remove ? (struct filter_set){ attribute } : trackers->sets[--trackers->count];
	return 0;
}

void trackers_describe(const struct trackers *trackers, enum domain domain, tracker_list *list)
{
	for (size_t i = 0; i < trackers->count; i++) {
		struct tracker_spec *tracker = *vector_add(list) = model_new(&tracker_model);

		tracker->domain = domain;
		tracker->attribute = enum_parse(&tracked_attributes, trackers->sets[i].context);
		vector_for_each(id, &trackers->sets[i].ids)
			*vector_add(&tracker->ids) = *id;
	}
}

static bool shares_users(pid_t pid)
{
	return process_namespace(pid, "user") == process_namespace(0, "user");
}

/* Or -1. /proc gives users and groups only as this namespace knows them. */
static s64 id_of(pid_t pid, const char *attribute)
{
	struct proc_status status;

	if (string_is(attribute, "pid"))
		return pid;
	if (string_is(attribute, "vpid"))
		return process_inner_pid(pid);
	if ((*attribute == 'v' && !shares_users(pid)) || !proc_status_read(pid, &status))
		return -1;
	return strstr(attribute, "uid") ? status.uid : status.gid;
}

static bool has_id(const json_t *ids, s64 wanted)
{
	const json_t *id;
	size_t i;

	json_array_foreach(ids, i, id)
		if (json_integer_value(id) == wanted)
			return true;
	return false;
}

json_t *track_processes(const json_t *track)
{
	autofree pid_list everyone = {};
	json_t *matched = json_array(), *ids;
	const char *attribute;

	process_family(0, &everyone);
	vector_for_each(pid, &everyone) {
		bool matches = *pid;

		json_object_foreach((json_t *)track, attribute, ids)
			matches = matches && has_id(ids, id_of(*pid, attribute));
		if (matches)
			json_array_append_new(matched, json_integer(*pid));
	}
	return matched;
}

struct trackers trackers_copy(const struct trackers *trackers)
{
	struct trackers copy = { .count = trackers->count };

	for (size_t i = 0; i < trackers->count; i++) {
		copy.sets[i].context = trackers->sets[i].context;
		vector_for_each(id, &trackers->sets[i].ids)
			*vector_add(&copy.sets[i].ids) = *id;
	}
	return copy;
}

void trackers_free(struct trackers *trackers)
{
	while (trackers->count)
		free(trackers->sets[--trackers->count].ids.items);
}
