// SPDX-License-Identifier: MIT
/* The source of kernel events: tracepoints, system calls and kprobes, and the state dump. */
#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/drain/drain.h"
#include "consumerd/source/kernel/selection.h"
#include "consumerd/source/kernel/statedump.h"
#include "consumerd/source/source.h"

struct kernel_feed {
	struct feed *feed;
	struct kernel_link *link; /* NULL until a rule needs it */
	kernel_fields contexts;
	struct selection selection;
	struct statedump dump;
	struct hotplug_listener hotplug;
	struct watch *naming;			/* a timer that writes symbols, for live readers */
	u64 paused_at;				/* to add a context, or 0 */
	const struct kernel_backend *announced; /* to the user, or NULL */
	bool running;
	bool has_run;
};

static void disconnect(struct kernel_feed *state)
{
	hotplug_unlisten(&state->hotplug);
	loop_remove(steal(state->naming));
	selection_free(&state->selection);
	statedump_close(&state->dump);
	if (state->link)
		state->link->backend->close(state->link);
	state->link = NULL;
	free(steal(state->contexts.items));
	state->contexts.count = 0;
}

static void on_cpu_online(struct hotplug_listener *listener, u32 cpu, u64 age)
{
	struct kernel_feed *state = container_of(listener, struct kernel_feed, hotplug);
	struct session *session = state->feed->channel->session;
	struct kernel_link *link = state->link;

	if (!state->running || !link->backend->lags_on_new_cpus ||
	    !link->backend->lags_on_new_cpus(link))
		return;
	drain_note_gap_between(link->buffer, cpu % link->buffer->spec.geometry.cpus, 0,
			       session_now(session));
	session_note(session, HOTPLUG_GAP, cpu);
}

static void on_module_loaded(struct hotplug_listener *listener)
{
	struct kernel_feed *state = container_of(listener, struct kernel_feed, hotplug);
	struct session *session = state->feed->channel->session;

	selection_forget_kernel(&state->selection);
	coverage_begin_change(session);
	if (state->feed->source->update(state->feed))
		session_note(session, "a new module is not traced: %s", failure());
	coverage_end_change(session);
}

/* True when a report on programs has added these rules. The user need not hear of the backend. */
static bool only_follows_processes(const struct channel *channel)
{
	vector_for_each(rule, &channel->rules)
		if (!(*rule)->implied || !string_after((*rule)->pattern, "sched_process_"))
			return false;
	return true;
}

static bool was_announced(const struct feed *feed, const struct kernel_backend *backend)
{
	vector_for_each(channel, &feed->channel->session->channels)
		vector_for_each(other, &(*channel)->feeds)
			if ((*other)->source == feed->source && (*other)->state &&
			    ((struct kernel_feed *)(*other)->state)->announced == backend)
				return true;
	return false;
}

static void announce(struct feed *feed, const char *reason)
{
	struct kernel_feed *state = feed->state;
	const struct kernel_backend *backend = state->link->backend;
	autofree char *why = reason ? string_printf(" (%s)", reason) : NULL;

	if (only_follows_processes(feed->channel) || was_announced(feed, backend))
		return;
	session_note(feed->channel->session, "kernel events come through %s%s", backend->name,
		     why ?: "");
	state->announced = backend;
}

/* Leaves the feed with the backend and @rules, or with nothing. */
static int connect_to(struct feed *feed, const struct kernel_backend *backend,
		      const rule_list *rules)
{
	struct kernel_feed *state = feed->state;
	int error = 0;

	vector_for_each(context, &feed->channel->contexts)
		error = error ?: kernel_context_add(&state->contexts, *context);
	error = error ?: backend->open(feed->channel, &state->contexts, &state->link);
	state->selection = (struct selection){ state->link, &state->contexts };
	error = error						   ?:
			selection_update(&state->selection, rules) ?:
			statedump_open(&state->dump, feed->channel);
	if (error) {
		KEEP_FAILURE();

		disconnect(state);
		return error;
	}
	state->feed = feed;
	state->hotplug = (struct hotplug_listener){ on_cpu_online, on_module_loaded };
	hotplug_listen(&state->hotplug);
	return 0;
}

typedef const struct kernel_backend *backend_list[4]; /* ends with NULL */

/* The backends to try, in order. Sets *@reason if the module is not the first. */
static int list_backends(const struct channel *channel, backend_list list, const char **reason)
{
	const char *forced = getenv("WISP_KERNEL") ?: "";
	bool has_counters = false;

	vector_for_each(context, &channel->contexts)
		has_counters |= (*context)->per_cpu;
	if (string_is(forced, "bpf") || string_is(forced, "perf")) {
		list[0] = *forced == 'b' ? &bpf_backend : &perf_backend;
	} else if (*forced && !string_is(forced, "module")) {
		return fail(-EINVAL,
			    "WISP_KERNEL is '%s'; set it to module, bpf or perf, or unset it",
			    forced);
	} else if (has_counters) {
		memcpy(list, (backend_list){ &bpf_backend, &perf_backend }, sizeof(backend_list));
		*reason = "to read the CPU's counters";
	} else if (*forced) {
		list[0] = &module_backend;
	} else if (channel_has_context(channel, WISP_CONTEXT_callstack_user)) {
		/* The module follows frame pointers, which most of a distribution's programs lack.
		 */
		memcpy(list, (backend_list){ &bpf_backend, &perf_backend, &module_backend },
		       sizeof(backend_list));
		*reason = "to unwind programs' stacks";
	} else {
		memcpy(list, (backend_list){ &module_backend, &bpf_backend, &perf_backend },
		       sizeof(backend_list));
	}
	return 0;
}

/* Takes the first backend that this host offers and that can record @rules. */
static int connect_feed(struct feed *feed, const rule_list *rules)
{
	autofree char *refusal = NULL;
	const char *reason = NULL;
	backend_list list = {};
	int error = list_backends(feed->channel, list, &reason), refused = 0;

	for (const struct kernel_backend **backend = list; *backend; backend++) {
		if (refusal && *backend == &perf_backend && feed->target->cgroup)
			continue; /* it would refuse, and say less */
		error = connect_to(feed, *backend, rules);
		if (!error)
			announce(feed, refusal ?: reason);
		if (error != -ENODEV && error != -EOPNOTSUPP)
			return error;
		if (error == -ENODEV && refused == -EOPNOTSUPP) /* which says more */
			continue;
		free(refusal);
		refusal = string_copy(failure());
		refused = error;
	}
	return refusal ? fail(refused, "%s", refusal) : error;
}

/* Whether it is the session's first running kernel feed, of all or of those that record events. */
static bool is_first(const struct feed *feed, bool of_all)
{
	vector_for_each(channel, &feed->channel->session->channels)
		vector_for_each(other, &(*channel)->feeds)
			if ((*other)->source == feed->source && (*other)->state &&
			    (of_all || !(*channel)->counting) &&
			    ((struct kernel_feed *)(*other)->state)->running)
				return *other == feed;
	return false;
}

static bool shows_cgroups(const struct channel *channel)
{
	vector_for_each(rule, &channel->rules)
		if ((*rule)->count && count_has_key((*rule)->count, "cgroup"))
			return true;
	return channel_has_context(channel, WISP_CONTEXT_cgroup);
}

static bool wants_cgroups(const struct session *session)
{
	vector_for_each(channel, &session->channels)
		if (shows_cgroups(*channel))
			return true;
	return session->target->cgroup;
}

/* A session needs one state dump, however many kernel channels record. A trigger's needs none. */
static void dump_state(struct feed *feed)
{
	const struct session *session = feed->channel->session;
	struct kernel_feed *state = feed->state;

	if (session->mode == MODE_COUNT)
		return;
	if (wants_cgroups(session) && is_first(feed, true))
		statedump_cgroups(&state->dump);
	if (is_first(feed, false))
		statedump_host(&state->dump);
}

static void flush(struct feed *feed)
{
	struct kernel_feed *state = feed->state;
	autofree u64 *code = NULL;

	if (!state || !state->link)
		return;
	state->link->backend->catch_up(state->link);
	if (feed->channel->session->mode == MODE_COUNT)
		return;
	code = zalloc(WISP_CODE_SLOTS * sizeof(*code));
	state->link->backend->take_code(state->link, code);
	statedump_symbols(&state->dump, code);
}

static void restate(struct feed *feed)
{
	struct kernel_feed *state = feed->state;

	if (!state || !state->link)
		return;
	statedump_forget_symbols(&state->dump);
	dump_state(feed);
}

static void on_naming(void *feed)
{
	flush(feed);
}

static int start(struct feed *feed)
{
	struct kernel_feed *state = feed->state;
	int error = state->link->backend->start(state->link);

	if (error)
		return error;
	if (state->paused_at)
		drain_note_gap_between(state->link->buffer, BUFFER_EVERY_CPU, state->paused_at,
				       session_now(feed->channel->session));
	state->paused_at = 0;
	state->running = state->has_run = true;
	if (feed->channel->session->live_ns) {
		state->naming = loop_timer(on_naming, feed);
		loop_set_timer(state->naming, SECOND, SECOND);
	}
	dump_state(feed);
	return 0;
}

static void stop(struct feed *feed)
{
	struct kernel_feed *state = feed->state;

	state->link->backend->stop(state->link);
	state->running = false;
	loop_remove(steal(state->naming));
	flush(feed);
}

/* A stream's contexts are part of its metadata, so new ones take a new buffer. */
static int follow_contexts(struct feed *feed)
{
	struct kernel_feed *state = feed->state;
	struct channel *channel = feed->channel;
	autofree kernel_fields checked = {};

	if (!state->link || state->contexts.count == channel->contexts.count)
		return 0;
	if (state->has_run && channel->session->mode == MODE_SNAPSHOT)
		return fail(-EBUSY,
			    "flight recorder channel '%s' would lose what it holds; add kernel "
			    "contexts before 'start'",
			    channel->name);
	/* A new link could not find the descendants whose parents have ended. */
	if (state->has_run && feed->target->pid)
		return fail(
			-EBUSY,
			"channel '%s' would lose track of the recorded processes; give contexts to "
			"'wisp record -t'",
			channel->name);
	vector_for_each(context, &channel->contexts)
		if (kernel_context_add(&checked, *context))
			return -EINVAL;
	if (state->running) {
		state->paused_at = session_now(channel->session);
		stop(feed);
		warn_user("the kernel's events pause while a context is added; the trace marks the "
			  "gap");
	}
	disconnect(state);
	return 0;
}

static int update(struct feed *feed)
{
	struct kernel_feed *state = feed->state ?: (feed->state = zalloc(sizeof(*state)));
	bool running = channel_running(feed->channel);
	autofree rule_list rules = {};
	int error = follow_contexts(feed);

	if (state->running && !running)
		stop(feed);
	/* Hits that wait to be filtered came under the old rules and trackers. */
	if (!error && state->running)
		state->link->backend->catch_up(state->link);
	vector_for_each(rule, &feed->channel->rules)
		if (feed_wants(feed, *rule))
			*vector_add(&rules) = *rule;
	if (error || (!state->link && !rules.count))
		return error;
	error = state->link ? selection_update(&state->selection, &rules) :
			      connect_feed(feed, &rules);
	return error ?: running && !state->running ? start(feed) : 0;
}

static void coverage(struct feed *feed, json_t *rules)
{
	const struct kernel_feed *state = feed->state;

	if (state && state->running)
		selection_coverage(&state->selection, rules);
}

static void release(struct feed *feed)
{
	if (feed->state)
		disconnect(feed->state);
	free(feed->state);
}

TABLE_ROW(source, kernel) = {
	.extra_rings = 1, /* perf's ring, or the two for nested probes */
	.name = "kernel",
	.update = update,
	.flush = flush,
	.restate = restate,
	.coverage = coverage,
	.folder = "kernel",
	.release = release,
};
