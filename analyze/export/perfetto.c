// SPDX-License-Identifier: MIT
/*
 * Exports the Trace Event JSON that Perfetto opens. Function calls and system calls are slices on
 * their thread's track, and other events are instants. CPUs and thread states get tracks with ids
 * that no real thread has. So does a thread or process that reuses an earlier one's id.
 */
#include "analyze/export.h"
#include "analyze/model/calls.h"
#include "analyze/model/gauges.h"
#include "analyze/write/value.h"
#include "common/base/units.h"

#define STATE_TRACKS (1 << 22) /* Linux has no id this high */
#define CPU_TRACKS (2 << 22)
#define HOST_PROCESS (3 << 22) /* the process that holds CPUs and counters */
#define SPARE_IDS (HOST_PROCESS + 1)
#define HOST_SHIFT 24

struct track_id {
	u64 pid;
	u64 tid;
};

struct track_owner {
	const struct thread *thread; /* NULL for a CPU */
	bool of_states;
};

struct open_call {
	struct track_id track;
	u64 begin;
};

struct perfetto {
	struct analysis *analysis;
	struct output_file *output;
	struct call_tracker calls;
	struct map tracks;	/* struct track_owner, by struct track_id */
	struct map ids;		/* the exported id, by thread or process */
	struct map owners;	/* how many threads or processes wanted each id */
	struct map open_calls;	/* the threads that are inside a system call's slice */
	struct map early_calls; /* each thread's system call, before the span begins */
	u64 spare_ids;
	u64 records;
	bool has_begun; /* the span has begun */
};

static struct track_id name_track(struct perfetto *perfetto, u32 host, struct track_id track,
				  const struct thread *thread, bool of_states)
{
	track.pid += (u64)host << HOST_SHIFT;
	track.tid += (u64)host << HOST_SHIFT;
	*pool_map_get(&perfetto->analysis->pool, &perfetto->tracks, track, struct track_owner) =
		(struct track_owner){ thread, of_states };
	return track;
}

static struct track_id cpu_track(struct perfetto *perfetto, u32 host, u32 cpu)
{
	return name_track(perfetto, host,
			  (struct track_id){ HOST_PROCESS, CPU_TRACKS + cpu % CPUS_MAX }, NULL,
			  false);
}

/* @kind keeps the ids of processes, threads and their states apart. */
static u64 id_for(struct perfetto *perfetto, const struct thread *thread, const void *life,
		  u64 kind, u64 wanted)
{
	u64 key[] = { (uintptr_t)life, kind }, claim[] = { thread->host->index, kind, wanted };
	u64 *id = map_look(&perfetto->ids, key);

	if (id)
		return *id;
	if ((*pool_map_get(&perfetto->analysis->pool, &perfetto->owners, claim, u32))++)
		wanted = SPARE_IDS + perfetto->spare_ids++ % (STATE_TRACKS - 1);
	return *pool_map_get(&perfetto->analysis->pool, &perfetto->ids, key, u64) = wanted;
}

static struct track_id thread_track(struct perfetto *perfetto, const struct thread *thread,
				    u32 offset)
{
	struct track_id track = {
		id_for(perfetto, thread, thread->process, 1, thread->process->pid % STATE_TRACKS),
		id_for(perfetto, thread, thread, offset, thread->tid % STATE_TRACKS + offset),
	};

	return name_track(perfetto, thread->host->index, track, thread, offset);
}

static struct track_id track_of(struct perfetto *perfetto, const struct hit *hit)
{
	if (!tid_is_real(hit->thread->tid))
		return cpu_track(perfetto, hit->host->index, hit->event->cpu);
	return thread_track(perfetto, hit->thread, 0);
}

static void write_time(struct text *out, const char *key, u64 time)
{
	text_printf(out, ",\"%s\":%llu.%03llu", key, time / MICROSECOND, time % MICROSECOND);
}

/* The caller closes the object. Times are relative to the trace's start, to fit a double. */
static struct text *begin_record(struct perfetto *perfetto, char phase, struct track_id track,
				 u64 time, const char *name)
{
	const struct scope *scope = &perfetto->analysis->scope;
	struct text *out = &perfetto->output->text;

	time = min(max(time, scope->begin), scope->end);
	output_flush_if_full(perfetto->output);
	text_printf(out, "%s{\"ph\":\"%c\",\"pid\":%llu,\"tid\":%llu,\"name\":",
		    perfetto->records++ ? ",\n" : "", phase, track.pid, track.tid);
	quote_json(out, span_of(name));
	write_time(out, "ts", elapsed(perfetto->analysis->origin, time));
	return out;
}

static void write_record(struct perfetto *perfetto, char phase, struct track_id track, u64 time,
			 const char *name)
{
	text_add_string(begin_record(perfetto, phase, track, time, name), "}");
}

static void end_with_fields(struct text *out, const struct event *event)
{
	text_printf(out, ",\"args\":{\"cpu_id\":%u", event->cpu);
	vector_for_each(field, &event->class->fields) {
		if (field->is_context || field->is_length)
			continue;
		text_printf(out, ",\"%s\":", field->name);
		value_write(out, event, field, true);
	}
	text_add_string(out, "}}");
}

static void on_instant(void *perfetto, const struct hit *hit)
{
	struct text *out = begin_record(perfetto, 'i', track_of(perfetto, hit), hit->time,
					hit->event->class->name);

	text_add_string(out, ",\"s\":\"t\"");
	end_with_fields(out, hit->event);
}

/* If a hole may hide the call's exit, its slice ends at its entry. */
static bool end_system_call(struct perfetto *perfetto, const struct hit *hit, bool is_its_end)
{
	struct open_call *call = map_look(&perfetto->open_calls, hit->thread);

	if (!call)
		return false;
	if (is_its_end)
		end_with_fields(begin_record(perfetto, 'E', call->track, hit->time, ""),
				hit->event);
	else
		write_record(perfetto, 'E', call->track, call->begin, "");
	map_remove(&perfetto->open_calls, call);
	return is_its_end;
}

/* An exit whose entry was filtered out, or came before the trace, becomes an instant. */
static void on_syscall_exit(void *perfetto, const struct hit *hit)
{
	if (!end_system_call(perfetto, hit, hit->thread->call_time) && hit->in_scope)
		on_instant(perfetto, hit);
}

static void on_thread_exit(void *perfetto, const struct hit *hit)
{
	end_system_call(perfetto, hit, thread_call_is_known(hit->analysis, hit->thread));
}

static struct text *open_system_call(struct perfetto *perfetto, const struct thread *thread,
				     struct track_id track, const char *name, u64 time)
{
	*pool_map_get(&perfetto->analysis->pool, &perfetto->open_calls, thread, struct open_call) =
		(struct open_call){ track, time };
	return begin_record(perfetto, 'B', track, time, name);
}

static void on_call_entry(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;

	end_system_call(perfetto, hit, false);
	if (hit->in_scope)
		end_with_fields(open_system_call(perfetto, hit->thread, track_of(perfetto, hit),
						 hit->thread->call, hit->time),
				hit->event);
	if (!perfetto->has_begun)
		*pool_map_get(hit->pool, &perfetto->early_calls, hit->thread, const char *) =
			hit->selected ? hit->thread->call : NULL;
}

static void on_early_exit(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;

	if (!perfetto->has_begun)
		*pool_map_get(hit->pool, &perfetto->early_calls, hit->thread, const char *) = NULL;
}

static void on_entry(void *state, const struct call_stack *stack, struct call *call)
{
	struct perfetto *perfetto = state;
	const struct scope *scope = &perfetto->analysis->scope;

	if (!perfetto->has_begun || call->begin > scope->end ||
	    !scope_has_thread(scope, stack->thread))
		return;
	call->note = perfetto;
	write_record(perfetto, 'B', thread_track(perfetto, stack->thread, 0), call->begin,
		     call->function->name);
}

static void on_return(void *perfetto, const struct call_stack *stack, struct call *call, u64 time)
{
	if (call->note)
		write_record(perfetto, 'E', thread_track(perfetto, stack->thread, 0), time,
			     call->function->name);
}

/* At the span's first event, opens slices for the calls that are in progress. */
static void on_any(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;

	if (perfetto->has_begun || hit->time < hit->analysis->scope.begin)
		return;
	calls_catch_up(&perfetto->calls);
	perfetto->has_begun = true;
	map_for_each(struct call_stack, stack, &perfetto->calls.stacks)
		vector_for_each(call, &stack->calls)
			on_entry(perfetto, stack, call);
	map_for_each(const char *, name, &perfetto->early_calls) {
		const struct thread *thread = *(const struct thread *const *)map_key(name).bytes;

		if (*name)
			text_add_string(open_system_call(perfetto, thread,
							 thread_track(perfetto, thread, 0), *name,
							 0),
					"}");
	}
}

static void end_unseen_calls(struct perfetto *perfetto)
{
	calls_catch_up(&perfetto->calls);
	map_for_each(struct open_call, call, &perfetto->open_calls) {
		const struct thread *thread = *(const struct thread *const *)map_key(call).bytes;

		if (!thread_call_is_known(perfetto->analysis, thread))
			write_record(perfetto, 'E', call->track, call->begin, "");
	}
}

/* Losses may overlap each other and a CPU's slices, so they are asynchronous slices. */
static void write_losses(struct perfetto *perfetto)
{
	const struct analysis *analysis = perfetto->analysis;

	vector_for_each(loss, &analysis->trace->losses) {
		struct track_id track = cpu_track(perfetto, loss->schema->host_index, loss->cpu);
		size_t id = loss - analysis->trace->losses.items;

		text_printf(begin_record(perfetto, 'b', track, loss->begin, "lost events"),
			    ",\"cat\":\"wisp\",\"id\":%zu,\"args\":{\"cpu_id\":%u}}", id,
			    loss->cpu);
		text_printf(begin_record(perfetto, 'e', track, min(loss->end, analysis->now),
					 "lost events"),
			    ",\"cat\":\"wisp\",\"id\":%zu}", id);
	}
}

static void write_slice(struct perfetto *perfetto, struct track_id track,
			const struct interval *interval, const char *name)
{
	struct text *out = begin_record(perfetto, 'X', track, interval->begin, name);

	write_time(out, "dur", interval->end - interval->begin);
	text_printf(out, ",\"args\":{\"thread\":%u", interval->thread->tid);
	if (interval->waker || interval->interrupt) {
		text_add_string(out, ",\"woken_by\":");
		quote_json(out,
			   span_of(interval->waker ? interval->waker->name : interval->interrupt));
	}
	text_add_string(out, "}}");
}

static void on_interval(void *perfetto, const struct interval *interval)
{
	const struct thread *thread = interval->thread;

	write_slice(perfetto, thread_track(perfetto, thread, STATE_TRACKS), interval,
		    state_names[interval->state]);
	if (interval->state == STATE_RUNNING)
		write_slice(perfetto, cpu_track(perfetto, thread->host->index, interval->cpu),
			    interval, thread->name);
}

static void on_figure(void *perfetto, const struct hit *hit, const char *figure,
		      const char *subject, double value)
{
	autofree char *name = string_printf(*subject ? "%s %s" : "%s", figure, subject);
	struct text *out = begin_record(perfetto, 'C', cpu_track(perfetto, hit->host->index, 0),
					hit->time, name);

	text_add_string(out, ",\"args\":{\"value\":");
	text_add_real(out, value, 64);
	text_add_string(out, "}}");
}

static void on_gauges(void *perfetto, const struct hit *hit)
{
	gauges_read(hit, perfetto, on_figure);
}

static void write_name(struct perfetto *perfetto, struct track_id track, const char *kind,
		       const char *name)
{
	struct text *out = begin_record(perfetto, 'M', track, 0, kind);

	text_add_string(out, ",\"args\":{\"name\":");
	quote_json(out, span_of(name));
	text_add_string(out, "}}");
}

static void write_names(struct perfetto *perfetto)
{
	const struct trace *trace = perfetto->analysis->trace;

	map_for_each(struct track_owner, subject, &perfetto->tracks) {
		struct track_id track = *(const struct track_id *)map_key(subject).bytes;
		const char *process = trace->hosts.items[track.pid >> HOST_SHIFT];
		autofree char *name = NULL;

		if (subject->thread) {
			process = process_name(subject->thread->process);
			name = string_printf(subject->of_states ? "%s state" : "%s",
					     subject->thread->name);
		} else {
			name = string_printf("CPU %llu", track.tid % CPUS_MAX);
		}
		write_name(perfetto, track, "thread_name", name);
		write_name(perfetto, track, "process_name", process);
	}
}

static void write_perfetto(struct trace *trace, const struct scope *scope,
			   struct output_file *output)
{
	autoanalysis struct analysis *analysis = analysis_new(trace, scope);
	struct perfetto *perfetto = pool_alloc(&analysis->pool, sizeof(*perfetto));

	*perfetto = (struct perfetto){ analysis, output, { on_entry, on_return, perfetto } };
	analysis_listen(
		analysis, perfetto, HANDLE_ALL("*", on_any),
		HANDLE_ALL(CALL_ENTRIES, on_call_entry), HANDLE_ALL(CALL_EXITS, on_syscall_exit),
		HANDLE_ALL("sched_process_exit", on_thread_exit),
		HANDLE_ALL(CALL_EXITS " sched_process_exit", on_early_exit),
		HANDLE_IN_SCOPE(GAUGE_EVENTS, on_gauges),
		HANDLE_IN_SCOPE("counters:log !counters:* !*syscall_e* !sched_switch " NOT_FUNCTIONS
				" *",
				on_instant));
	calls_listen(&perfetto->calls, analysis);
	analysis_listen_to_intervals(analysis, (struct interval_listener){ on_interval, perfetto });
	text_add_string(&output->text, "{\"traceEvents\":[\n");
	analysis_run(analysis);
	analysis_catch_up(analysis);
	end_unseen_calls(perfetto);
	write_losses(perfetto);
	write_names(perfetto);
	text_printf(&output->text,
		    "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"%llu\",\"lost\":%"
		    "llu}}\n",
		    analysis->origin, trace->lost);
}

TABLE_ROW(format, perfetto) = {
	.name = "perfetto",
	.extension = ".json",
	.summary = "a timeline for ui.perfetto.dev",
	.write = write_perfetto,
};
