// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/claim.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/proc/presence.h"
#include "consumerd/capture/absence.h"
#include "consumerd/source/uprobe/runtime.h"
#include "core/description.h"

void claim_free(struct claim *claim)
{
	probe_free(&claim->probe);
	free(claim->images.items);
	free(claim->taps.items);
}

static bool is_for_own_probes(const struct claim *claim)
{
	return claim->channel->domain == DOMAIN_USER;
}

/* LTTng's [elf:]PATH:SYMBOL and sdt:PATH:PROVIDER:NAME have no fields. */
static char *text_of(const struct claim *claim)
{
	const char *place = claim->rule->pattern, *sdt = string_after(place, "sdt:");

	if (is_for_own_probes(claim))
		return string_copy("usdt::*:*");
	if (rule_is(claim->rule, RULE_PROBE))
		return string_copy(place);
	return sdt ? string_printf("usdt:%s()", sdt) :
		     string_printf("uprobe:%s()", string_after(place, "elf:") ?: place);
}

static bool selects(const struct claim *claim, const struct site *site)
{
	const struct wisp_description_header *description;

	if (!is_for_own_probes(claim))
		return true;
	description = rule_selects(claim->rule, site->name) ? uprobe_event_description(site) : NULL;
	return description && description->level >= claim->rule->level_min &&
	       description->level <= claim->rule->level_max;
}

static int add_site(struct claim *claim, struct taps *taps, const struct site *site)
{
	autouprobeevent struct uprobe_event event = {};
	struct site prop = { site->image };
	int error = uprobe_event_make(&claim->probe, site, claim->rule->name,
				      taps_are_confined(claim->channel), &event);
	struct tap *tap;

	if (!error && event.omission)
		session_note(claim->channel->session, "a field is left out: %s", event.omission);
	error = error ?: taps_get(taps, site, &event, &tap);
	if (error)
		return error;
	*vector_add(&claim->taps) = tap;
	claim->rule->served = true;
	runtime_prepare_site(claim->channel->session, site);
	if (!runtime_needs_semaphore(site, &prop.offset, &prop.semaphore))
		return 0;
	error = taps_get(taps, &prop, &(struct uprobe_event){}, &tap);
	if (!error)
		*vector_add(&claim->taps) = tap;
	return error;
}

static int add_sites(struct claim *claim, struct taps *taps, const struct sites *sites)
{
	int error = 0;

	vector_for_each(site, &sites->all) {
		runtime_relocate(site);
		if (!error && selects(claim, site))
			error = add_site(claim, taps, site);
	}
	if (sites->refused && sites->all.count && !is_for_own_probes(claim)) {
		autofree char *line = sites_left_out(sites, claim->rule->pattern);

		session_note(claim->channel->session, "%s", line);
	}
	return error;
}

int claim_extend(struct claim *claim, struct taps *taps, struct image *image)
{
	ACT_AS(&claim->channel->session->owner);
	autosites struct sites sites = {};

	vector_for_each(known, &claim->images)
		if (*known == image)
			return 0;
	*vector_add(&claim->images) = image;
	return sites_find(image, &claim->probe, &sites) ? 0 : add_sites(claim, taps, &sites);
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
static int find_own(const struct claim *claim, const struct taps *taps, struct binaries *binaries,
		    image_list *own)
{
	const struct target *target = &claim->channel->session->target;
	autofree pid_list family = {};

	if (target->launched) {
		binaries_add_program(binaries, target->program ?: "", own);
		if (taps->skips_library && !absence_foreseen(own, &claim->channel->session->owner))
			own->count = 0;
		else if (is_for_own_probes(claim) && !taps->skips_library)
			add_helpers(binaries, own);
		return 0;
	}
	if (!target->pid && !claim_is_open(claim))
		return 0;
	if (!target->pid && !is_for_own_probes(claim) && !claim->rule->implied)
		return fail(
			-EINVAL,
			"'%s' names no file; give a path, or 'wisp record' with -p or a command",
			claim->rule->pattern);
	process_family(target->pid, &family);
	vector_for_each(pid, &family) {
		bool records = taps->skips_library && presence_of(*pid) == PRESENCE_HERE;
		int error = records ? 0 : binaries_add_process(binaries, *pid, own);

		if (error && *pid == target->pid)
			return taps->skips_library ? 0 : error;
	}
	return 0;
}

static void advise(const struct claim *claim)
{
	const struct target *target = &claim->channel->session->target;

	vector_for_each(tap, &claim->taps) {
		const char *name = (*tap)->schema ? (*tap)->schema->name : "";
		const char *advice = runtime_advice(name, target->pid);

		if (advice && target->pid && !target->launched) {
			warn_user("'%s' may stay silent: %s", name, advice);
			return;
		}
	}
}

/* A command may yet load the file, unless the name looks like a slip for one that it has. */
static bool may_match_later(const struct claim *claim, const struct sites *sites)
{
	return claim_is_open(claim) && claim->channel->session->target.launched &&
	       !sites->refusal && !*sites->suggestion.hint;
}

int claim_make(struct claim *claim, struct taps *taps, struct binaries *binaries)
{
	struct session *session = claim->channel->session;
	const struct target *target = &session->target;
	ACT_AS(&session->owner);
	autofree char *text = text_of(claim), *where = NULL;
	autofree image_list own = {};
	autosites struct sites sites = {};
	struct probe *probe = &claim->probe;
	int error = probe_parse(text, probe);

	if (!error && string_is(probe->path, "*"))
		*probe->path = '\0';
	if (!error && !strchr(probe->path, '/'))
		error = find_own(claim, taps, binaries, &own);
	error = error ?:
			binaries_named(binaries, probe->path, target->launched ? 0 : target->pid,
				       &own, &claim->images);
	vector_for_each(image, &claim->images)
		if (!error && (error = sites_find(*image, probe, &sites)) && claim_is_open(claim))
			error = 0;
	error = error ?: add_sites(claim, taps, &sites);
	if (error)
		return error;
	if (claim_is_open(claim) && !is_for_own_probes(claim))
		runtime_prepare(session, probe);
	if (sites.all.count || claim->rule->implied || is_for_own_probes(claim) ||
	    may_match_later(claim, &sites)) {
		advise(claim);
		return 0;
	}
	where = *probe->path || target->launched ?
			string_printf("'%s'", *probe->path ? probe->path : target->program) :
			string_printf("process %d", target->pid);
	return sites_explain(&sites, probe, where);
}

void claim_want(const struct claim *claim)
{
	autofree struct wisp_filter *filter = NULL;

	if (recorder_filter(claim->channel, claim->rule, &filter))
		return;
	vector_for_each(tap, &claim->taps)
		recorder_filters_add(&(*tap)->wanted, filter, (*tap)->schema);
}

int claim_check_attached(const struct claim *claim)
{
	const char *refusal = NULL;
	size_t refused = 0;

	vector_for_each(tap, &claim->taps) {
		refusal = (*tap)->refusal ?: refusal;
		refused += !!(*tap)->refusal;
	}
	if (refusal && refused == claim->taps.count && !claim->rule->implied)
		return fail(-ENOTSUP, "%s", refusal);
	if (refusal)
		session_note(claim->channel->session, "'%s' leaves out %zu places; for one, %s",
			     claim->rule->pattern, refused, refusal);
	return 0;
}

static void note_tail_calls(const struct claim *claim)
{
	vector_for_each(tap, &claim->taps) {
		if (!(*tap)->hits || (*tap)->event.action.kind != BREAKPOINT_TAIL_CALL)
			continue;
		session_note(
			claim->channel->session,
			"some calls ended in a jump to code that is not known, for one at '%s'; "
			"those events have 'tail_call' in place of a result",
			(*tap)->schema->name);
		return;
	}
}

void claim_review(const struct claim *claim)
{
	const struct session *session = claim->channel->session;
	struct rule *rule = claim->rule;
	const char *advice = NULL;
	u64 hits = 0;

	vector_for_each(tap, &claim->taps) {
		hits += (*tap)->hits;
		if ((*tap)->schema && !advice && !session->target.launched)
			advice = runtime_advice((*tap)->schema->name, session->target.pid);
	}
	note_tail_calls(claim);
	if (hits || !session->was_started)
		rule_diagnose(rule, PROBLEM_NONE, NULL, NULL);
	else if (!claim->taps.count)
		rule_diagnose(rule, PROBLEM_NOT_LOADED, NULL, NULL);
	else
		rule_diagnose(rule, PROBLEM_NOT_FIRED, advice, NULL);
}
