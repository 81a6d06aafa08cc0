// SPDX-License-Identifier: MIT
/*
 * The Trace Event JSON that Perfetto opens. Calls and system calls are slices on their thread, and
 * other events are instants. CPUs and thread states get tracks under ids that no real thread has.
 */
#include "analyze/export.h"
#include "analyze/model/calls.h"
#include "analyze/model/gauges.h"
#include "analyze/write/value.h"
#include "common/base/units.h"

#define STATE_TRACKS (1 << 22) /* Linux has no id this high */
#define CPU_TRACKS (2 << 22)
#define MACHINE (3 << 22) /* the process that holds CPUs and counters */
#define HOST_SHIFT 24

struct track {
	u64 pid;
	u64 tid;
};

struct perfetto {
	struct analysis *analysis;
	struct output *output;
	struct calls calls;
	struct map tracks;     /* the thread of each, if any */
	struct map open_calls; /* the threads that are inside a system call's slice */
	u64 records;
};

static struct track name_track(struct perfetto *perfetto, u32 host, struct track track,
			       const struct thread *thread)
{
	track.pid += (u64)host << HOST_SHIFT;
	track.tid += (u64)host << HOST_SHIFT;
	*map_get(&perfetto->tracks, track, const struct thread *) = thread;
	return track;
}

static struct track cpu_track(struct perfetto *perfetto, u32 host, u32 cpu)
{
	return name_track(perfetto, host, (struct track){ MACHINE, CPU_TRACKS + cpu % CPUS_MAX },
			  NULL);
}

static struct track thread_track(struct perfetto *perfetto, const struct thread *thread, u32 offset)
{
	return name_track(perfetto, thread->host,
			  (struct track){ (u32)thread_process(thread) % STATE_TRACKS,
					  thread->tid % STATE_TRACKS + offset },
			  thread);
}

static struct track track_of(struct perfetto *perfetto, const struct hit *hit)
{
	if (!hit->thread->tid || hit->thread->tid == NO_ID)
		return cpu_track(perfetto, hit->thread->host, hit->event->cpu);
	return thread_track(perfetto, hit->thread, 0);
}

static void write_time(struct text *out, const char *key, u64 time)
{
	text_printf(out, ",\"%s\":%llu.%03llu", key, time / MICROSECOND, time % MICROSECOND);
}

/* Leaves the record open. Times count from the trace's start, as a double must hold them. */
static struct text *begin_record(struct perfetto *perfetto, char phase, struct track track,
				 u64 time, const char *name)
{
	struct text *out = &perfetto->output->text;

	output_pace(perfetto->output);
	text_printf(out, "%s{\"ph\":\"%c\",\"pid\":%llu,\"tid\":%llu,\"name\":",
		    perfetto->records++ ? ",\n" : "", phase, track.pid, track.tid);
	quote_json(out, span_of(name));
	write_time(out, "ts", elapsed(perfetto->analysis->origin, time));
	return out;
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

static void take_instant(void *perfetto, const struct hit *hit)
{
	struct text *out = begin_record(perfetto, 'i', track_of(perfetto, hit), hit->time,
					hit->event->class->name);

	text_add_string(out, ",\"s\":\"t\"");
	end_with_fields(out, hit->event);
}

static void end_system_call(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;
	struct track *track = map_look(&perfetto->open_calls, hit->thread);

	if (!track)
		return;
	end_with_fields(begin_record(perfetto, 'E', *track, hit->time, ""), hit->event);
	map_remove(&perfetto->open_calls, track);
}

/* Its entry may be filtered out, or from before the trace. */
static void take_exit(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;

	if (map_look(&perfetto->open_calls, hit->thread))
		end_system_call(perfetto, hit);
	else if (hit->wanted)
		take_instant(perfetto, hit);
}

static void begin_system_call(void *state, const struct hit *hit)
{
	struct perfetto *perfetto = state;
	struct track track = track_of(perfetto, hit);

	end_system_call(perfetto, hit);
	*map_get(&perfetto->open_calls, hit->thread, struct track) = track;
	end_with_fields(begin_record(perfetto, 'B', track, hit->time, hit->thread->call),
			hit->event);
}

static void take_entry(void *state, const struct call_stack *stack, struct call *call)
{
	struct perfetto *perfetto = state;

	if (!scope_has(&perfetto->analysis->scope, stack->thread, call->begin))
		return;
	call->note = perfetto;
	text_add_string(begin_record(perfetto, 'B', thread_track(perfetto, stack->thread, 0),
				     call->begin, call->function->name),
			"}");
}

static void take_return(void *perfetto, const struct call_stack *stack, struct call *call, u64 time)
{
	if (call->note)
		text_add_string(begin_record(perfetto, 'E',
					     thread_track(perfetto, stack->thread, 0), time,
					     call->function->name),
				"}");
}

static void write_slice(struct perfetto *perfetto, struct track track,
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

static void take_interval(void *perfetto, const struct interval *interval)
{
	const struct thread *thread = interval->thread;

	write_slice(perfetto, thread_track(perfetto, thread, STATE_TRACKS), interval,
		    state_names[interval->state]);
	if (interval->state == STATE_RUNNING)
		write_slice(perfetto, cpu_track(perfetto, thread->host, interval->cpu), interval,
			    thread->name);
}

static void take_figure(void *perfetto, const struct hit *hit, const char *figure,
			const char *subject, double value)
{
	autofree char *name = string_printf(*subject ? "%s %s" : "%s", figure, subject);
	struct text *out = begin_record(perfetto, 'C', cpu_track(perfetto, hit->thread->host, 0),
					hit->time, name);

	text_add_string(out, ",\"args\":{\"value\":");
	text_add_real(out, value, 64);
	text_add_string(out, "}}");
}

static void take_gauges(void *perfetto, const struct hit *hit)
{
	gauges_read(hit, perfetto, take_figure);
}

static void write_name(struct perfetto *perfetto, struct track track, const char *kind,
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

	map_for_each(const struct thread *, thread, &perfetto->tracks) {
		struct track track = *(const struct track *)map_key(thread).bytes;
		const char *process = trace->hosts.items[track.pid >> HOST_SHIFT];
		autofree char *name = NULL;

		if (*thread) {
			process = thread_leader(perfetto->analysis, *thread)->name;
			name = string_printf(track.tid & STATE_TRACKS ? "%s state" : "%s",
					     (*thread)->name);
		} else {
			name = string_printf("CPU %llu", track.tid % CPUS_MAX);
		}
		write_name(perfetto, track, "thread_name", name);
		write_name(perfetto, track, "process_name", process);
	}
}

static void write_perfetto(struct trace *trace, const struct scope *scope, struct output *output)
{
	static const struct handler handlers[] = {
		{ CALL_ENTRIES, begin_system_call },
		{ CALL_EXITS, take_exit, {}, true },
		{ "sched_process_exit", end_system_call, {}, true },
		{ GAUGE_EVENTS, take_gauges },
		{ "counters:log !counters:* !*syscall_e* !sched_switch " NOT_FUNCTIONS " *",
		  take_instant },
		{},
	};
	autoanalysis struct analysis *analysis = analysis_new(trace, scope);
	struct perfetto perfetto = { analysis, output, { take_entry, take_return, &perfetto } };

	analysis_listen(analysis, handlers, &perfetto);
	calls_listen(&perfetto.calls, analysis);
	analysis_listen_to_intervals(analysis, take_interval, &perfetto);
	text_add_string(&output->text, "{\"traceEvents\":[\n");
	analysis_run(analysis);
	schedule_catch_up(analysis);
	write_names(&perfetto);
	text_printf(&output->text,
		    "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"start_ns\":\"%llu\",\"lost\":%"
		    "llu}}\n",
		    analysis->origin, trace->lost);
	calls_free(&perfetto.calls);
	map_free(&perfetto.tracks);
	map_free(&perfetto.open_calls);
}

TABLE_ROW(format, perfetto) = {
	.name = "perfetto",
	.extension = ".json",
	.summary = "a timeline for ui.perfetto.dev",
	.write = write_perfetto,
};
