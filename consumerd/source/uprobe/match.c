// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/match.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "consumerd/capture/absence.h"
#include "consumerd/source/uprobe/runtime.h"
#include "core/description.h"

void match_free(struct rule_match *match)
{
	probe_free(&match->probe);
	free(match->uncountable);
	free(match->images.items);
	free(match->uprobes.items);
}

static bool is_for_own_probes(const struct rule_match *match)
{
	return match->channel->domain == DOMAIN_USER;
}

/* LTTng's [elf:]PATH:SYMBOL and sdt:PATH:PROVIDER:NAME have no fields. */
static char *text_of(const struct rule_match *match)
{
	const char *place = match->rule->pattern, *sdt = string_after(place, "sdt:");

	if (is_for_own_probes(match))
		return string_copy("usdt::*:*");
	if (rule_is(match->rule, RULE_PROBE))
		return string_copy(place);
	return sdt ? string_printf("usdt:%s()", sdt) :
		     string_printf("uprobe:%s()", string_after(place, "elf:") ?: place);
}

static bool selects(const struct rule_match *match, const struct site *site)
{
	const struct wisp_description_header *description;

	if (!is_for_own_probes(match))
		return true;
	description = rule_selects(match->rule, site->name) ? uprobe_event_description(site) : NULL;
	return description && description->level >= match->rule->level_min &&
	       description->level <= match->rule->level_max;
}

static int add_site(struct rule_match *match, struct uprobe_set *set, const struct site *site)
{
	autouprobeevent struct uprobe_event event = {};
	struct site prop = { site->image };
	int error = uprobe_event_make(&match->probe, site, match->rule->name,
				      uprobes_are_confined(match->channel), &event);
	struct uprobe *uprobe;

	if (!error && event.omission)
		session_note(match->channel->session, "a field is left out: %s", event.omission);
	error = error ?: uprobes_get(set, site, &event, &uprobe);
	if (error)
		return error;
	*vector_add(&match->uprobes) = uprobe;
	match->rule->served = true;
	runtime_prepare_site(match->channel->session, site);
	if (!runtime_needs_semaphore(site, &prop.offset, &prop.semaphore))
		return 0;
	error = uprobes_get(set, &prop, &(struct uprobe_event){}, &uprobe);
	if (!error)
		*vector_add(&match->uprobes) = uprobe;
	return error;
}

static int add_sites(struct rule_match *match, struct uprobe_set *set, const struct sites *sites)
{
	int error = 0;

	vector_for_each(site, &sites->all) {
		runtime_relocate(site);
		if (!error && selects(match, site))
			error = add_site(match, set, site);
	}
	if (sites->refused && sites->all.count && !is_for_own_probes(match)) {
		autofree char *line = sites_left_out(sites, match->rule->pattern);

		session_note(match->channel->session, "%s", line);
	}
	return error;
}

int match_extend(struct rule_match *match, struct uprobe_set *set, struct image *image)
{
	ACT_AS(&match->channel->session->owner);
	autosites struct sites sites = {};

	vector_for_each(known, &match->images)
		if (*known == image)
			return 0;
	*vector_add(&match->images) = image;
	return sites_find(image, &match->probe, &sites) ? 0 : add_sites(match, set, &sites);
}

static void add_helpers(struct binaries *binaries, image_list *own)
{
	autofree char *path = installed_path("lib/wisp");
	autoclosedir DIR *folder = folder_open(AT_FDCWD, path);

	for (const char *name; (name = folder_next(folder));) {
		autofree char *helper = string_printf("%s/%s", path, name);

		binaries_add_program(binaries, helper, own);
	}
}

/* The files that the target is made of, or will be. */
static int find_own(const struct rule_match *match, const struct uprobe_set *set,
		    struct binaries *binaries, image_list *own)
{
	const struct target *target = match->channel->session->target;
	autofree pid_list family = {};

	if (target->launched) {
		binaries_add_program(binaries, target->program ?: "", own);
		if (set->is_fallback && !absence_foreseen(own, &match->channel->session->owner))
			own->count = 0;
		else if (is_for_own_probes(match) && !set->is_fallback)
			add_helpers(binaries, own);
		return 0;
	}
	if (target_is_host(&target->spec) && !match_is_open(match))
		return 0;
	if (target_is_host(&target->spec) && !is_for_own_probes(match) && !match->rule->implied)
		return fail(
			-EINVAL,
			"'%s' names no file; give a path, or 'wisp record' with -p or a command",
			match->rule->pattern);
	target_processes(target, &family);
	vector_for_each(pid, &family) {
		bool records = set->is_fallback && tasks_library_serves(&target->spec, *pid);
		int error = records ? 0 : binaries_add_process(binaries, *pid, own);

		if (error && *pid == target->pid)
			return set->is_fallback ? 0 : error;
	}
	return 0;
}

/* A cgroup's processes may be in several containers, each with its own file at that path. */
static int find_in_cgroup(struct rule_match *match, struct binaries *binaries)
{
	autofree pid_list processes = {};
	automap struct map members = {};
	int error = 0;

	target_processes(match->channel->session->target, &processes);
	vector_for_each(pid, &processes)
		map_get(&members, *pid, bool);
	vector_for_each(pid, &processes) {
		pid_t parent = process_parent(*pid);

		if (!map_look(&members, parent))
			error = binaries_named(binaries, match->probe.path, *pid, NULL,
					       &match->images);
	}
	if (!processes.count)
		return binaries_named(binaries, match->probe.path, 0, NULL, &match->images);
	return match->images.count ? 0 : error;
}

static int find_images(struct rule_match *match, const struct uprobe_set *set,
		       struct binaries *binaries)
{
	const struct target *target = match->channel->session->target;
	const char *path = match->probe.path;
	autofree image_list own = {};
	int error = strchr(path, '/') ? 0 : find_own(match, set, binaries, &own);

	if (target->cgroup && strchr(path, '/'))
		return find_in_cgroup(match, binaries);
	return error ?:
		       binaries_named(binaries, path, target->launched ? 0 : target->pid, &own,
				      &match->images);
}

static void advise(const struct rule_match *match)
{
	const struct target *target = match->channel->session->target;

	vector_for_each(uprobe, &match->uprobes) {
		const char *name = (*uprobe)->schema ? (*uprobe)->schema->name : "";
		const char *advice = runtime_advice(name, target->pid);

		if (advice && target_is_attached(target)) {
			warn_user("'%s' may stay silent: %s", name, advice);
			return;
		}
	}
}

/* A command or a cgroup may yet load the file, unless the name looks like a slip. */
static bool may_match_later(const struct rule_match *match, const struct sites *sites)
{
	const struct target *target = match->channel->session->target;

	return match_is_open(match) && (target->launched || target->cgroup) && !sites->refusal &&
	       !*sites->suggestion.hint;
}

int match_make(struct rule_match *match, struct uprobe_set *set, struct binaries *binaries)
{
	struct session *session = match->channel->session;
	const struct target *target = session->target;
	ACT_AS(&session->owner);
	autofree char *text = text_of(match), *where = NULL;
	autosites struct sites sites = {};
	struct probe *probe = &match->probe;
	int error = probe_parse(text, probe);

	if (!error && string_is(probe->path, "*"))
		*probe->path = '\0';
	error = error ?: find_images(match, set, binaries);
	vector_for_each(image, &match->images)
		if (!error && (error = sites_find(*image, probe, &sites)) && match_is_open(match))
			error = 0;
	error = error ?: add_sites(match, set, &sites);
	if (error)
		return error;
	if (match_is_open(match) && !is_for_own_probes(match))
		runtime_prepare(session, probe);
	if (sites.all.count || match->rule->implied || is_for_own_probes(match) ||
	    may_match_later(match, &sites)) {
		advise(match);
		return 0;
	}
	if (*probe->path || target->launched)
		where = string_printf("'%s'", *probe->path ? probe->path : target->program);
	else if (target->cgroup)
		where = string_printf("the cgroup '%s'", target->cgroup);
	else
		where = string_printf("process %d", target->pid);
	return sites_explain(&sites, probe, where);
}

void match_want(struct rule_match *match)
{
	autofree struct wisp_filter *filter = NULL;
	size_t refused = 0;

	if (recorder_filter(match->channel, match->rule, &filter))
		return;
	vector_for_each(uprobe, &match->uprobes)
		refused += !!recorder_filters_add(&(*uprobe)->wanted, match->channel, match->rule,
						  filter, (*uprobe)->schema);
	free(match->uncountable);
	match->uncountable =
		refused && refused == match->uprobes.count ? string_copy(failure()) : NULL;
}

int match_check_attached(const struct rule_match *match)
{
	const char *refusal = NULL;
	size_t refused = 0;

	vector_for_each(uprobe, &match->uprobes) {
		refusal = (*uprobe)->refusal ?: refusal;
		refused += !!(*uprobe)->refusal;
	}
	if (match->uncountable && !match->rule->implied && match->channel->domain == DOMAIN_KERNEL)
		return fail(-ENOENT, "'%s' counts nothing: %s", match->rule->pattern,
			    match->uncountable);
	if (refusal && refused == match->uprobes.count && !match->rule->implied)
		return fail(-ENOTSUP, "%s", refusal);
	if (refusal)
		session_note(match->channel->session, "'%s' leaves out %zu places; for one, %s",
			     match->rule->pattern, refused, refusal);
	return 0;
}

static void note_tail_calls(const struct rule_match *match)
{
	vector_for_each(uprobe, &match->uprobes) {
		if (!(*uprobe)->hits || (*uprobe)->event.action.kind != BREAKPOINT_TAIL_CALL)
			continue;
		session_note(
			match->channel->session,
			"some calls ended in a jump to code that is not known, for one at '%s'; "
			"those events have 'tail_call' in place of a result",
			(*uprobe)->schema->name);
		return;
	}
}

void match_review(const struct rule_match *match, const struct uprobe_set *set)
{
	const struct session *session = match->channel->session;
	struct rule *rule = match->rule;
	const char *advice = NULL;
	u64 hits = 0;

	vector_for_each(uprobe, &match->uprobes) {
		hits += (*uprobe)->hits + uprobe_was_refused(set, *uprobe);
		if ((*uprobe)->schema && !advice && !session->target->launched)
			advice = runtime_advice((*uprobe)->schema->name, session->target->pid);
	}
	note_tail_calls(match);
	if (hits || !session->was_started)
		rule_diagnose(rule, PROBLEM_NONE, NULL, NULL);
	else if (!match->uprobes.count)
		rule_diagnose(rule, PROBLEM_NOT_LOADED, NULL, NULL);
	else
		rule_diagnose(rule, PROBLEM_NOT_FIRED, advice, NULL);
}
