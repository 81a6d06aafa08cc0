// SPDX-License-Identifier: MIT
/* Opens, polls and closes a trace, and describes its losses and damage. */
#include "reader/trace.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "reader/stream.h"

#define DAMAGES_PRINTED 10
#define REST_PER_SEARCH 20 /* after a search, wait this many times its CPU time */

static int check_formats(const struct trace *trace)
{
	int error = 0;

	vector_for_each(schema, &trace->schemas)
		error = error ?: schema_check_format(*schema);
	return error;
}

int trace_open(const char *path, const struct trace_options *options, struct trace **opened)
{
	autotrace struct trace *trace = zalloc(sizeof(*trace));
	int error;

	trace->path = string_copy(path);
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		trace->path[--length] = '\0';
	trace->name = string_copy(options->name ?: trace->path);
	trace->unpacker = pool_alloc(&trace->pool, sizeof(*trace->unpacker));
	trace->options = *options;
	trace->options.end = options->end ?: NOT_GIVEN;
	trace->latest_time = !!options->follow_margin;
	if (options->progress && !options->follow_margin)
		progress_start(&trace->progress);
	error = trace_scan(trace, true);
	if (error == -ENOTDIR)
		return fail(error, "'%s' is not a trace; name the folder that was recorded", path);
	if (error && (error != -ENOENT || !options->follow_margin))
		return error;
	if (!trace->schemas.count && !options->follow_margin) {
		failure_set(0,
			    "'%s' holds no trace: no folder in it has a 'metadata' file; 'wisp "
			    "record' makes one",
			    trace->name);
		return trace_check(trace) ?: -ENOENT;
	}
	error = check_formats(trace);
	if (!error)
		*opened = steal(trace);
	return error;
}

void trace_close(struct trace **closing)
{
	autofree struct trace *trace = steal(*closing);

	if (!trace)
		return;
	progress_end(&trace->progress);
	unpacker_free(trace->unpacker);
	pool_free(&trace->pool);
	free(trace->heap.items);
	free(trace->name);
	free(trace->path);
}

void trace_wait(struct trace *trace)
{
	struct timespec tick = timespec_of(trace->options.follow_margin / GROWTH_TICKS);
	u64 before;
	bool search;

	nanosleep(&tick, NULL);
	trace->ticks++;
	search = now_ns(CLOCK_MONOTONIC) >= trace->next_search;
	before = now_ns(CLOCK_THREAD_CPUTIME_ID);
	trace_scan(trace, search);
	if (search)
		trace->next_search = now_ns(CLOCK_MONOTONIC) +
				     REST_PER_SEARCH * (now_ns(CLOCK_THREAD_CPUTIME_ID) - before);
}

void trace_stop_following(struct trace *trace)
{
	trace->options.follow_margin = 0;
	trace_scan(trace, true);
}

/* Uses a second reader, because this one cannot seek once it has read an event. */
u64 trace_first_time(const struct trace *trace)
{
	autotrace struct trace *second = NULL;
	const struct event *event = trace_open(trace->path, &(struct trace_options){}, &second) ?
					    NULL :
					    trace_next(second);

	return event ? event->time : 0;
}

u64 trace_time_of(const struct schema *schema, u64 cycles)
{
	return cycles_to_time(cycles, schema->frequency == SECOND ? 0 : schema->frequency,
			      schema->origin);
}

u64 trace_last_time(struct trace *trace)
{
	u64 last = 0;

	vector_for_each(stream, &trace->streams) {
		struct stream_file *file = (*stream)->furthest;

		file_find_time_range(trace, file);
		if (file->has_events && file->head.class)
			last = max(last, class_time(file->head.class, file->last_cycle));
	}
	return last;
}

void trace_note_damage(struct trace *trace, const char *path, u64 offset, const char *cause)
{
	if (trace->damaged++ < TRACE_NOTES_MAX)
		*pool_vector_add(&trace->pool, &trace->damages) =
			(struct damage){ pool_defer(&trace->pool, free, string_copy(path)), offset,
					 pool_defer(&trace->pool, free, string_copy(cause)) };
}

int trace_check(const struct trace *trace)
{
	size_t shown = min(trace->damages.count, DAMAGES_PRINTED);
	int error = check_formats(trace); /* of sub-traces that came while following */

	if (error)
		return error;
	for (size_t i = 0; i < shown; i++) {
		const struct damage *damage = &trace->damages.items[i];

		if (i)
			complain("%s", failure());
		failure_set(0, "'%s' is damaged at offset %llu: %s", damage->path, damage->offset,
			    damage->cause);
	}
	if (trace->damaged > shown)
		failure_set(0, "%s; so are %llu more places", failure(), trace->damaged - shown);
	return shown ? fail(-EBADMSG, "%s; all that is readable was used", failure()) : 0;
}

char *trace_describe_losses(const struct trace *trace)
{
	struct text text = {};

	if (trace->lost)
		text_printf(&text, "%s %s lost", show_count(trace->lost).text,
			    trace->lost == 1 ? "event was" : "events were");
	if (trace->gaps)
		text_printf(&text, "%sthe trace has %s %s of unknown size",
			    trace->lost ? ", and " : "", show_count(trace->gaps).text,
			    trace->gaps == 1 ? "gap" : "gaps");
	if (trace->cut_off)
		text_add_string(&text,
				" (the recording was cut off; 'wisp recover' saves the rest)");
	return text.bytes;
}
