// SPDX-License-Identifier: MIT
/*
 * `calltime`: calls and time per function, and the call flow. Inclusive time counts only the
 * outermost call of a recursion. Exclusive times add up to the total.
 */
#include "analyze/model/calls.h"
#include "analyze/report.h"
#include "core/glob.h"

#define INDENT_MAX 100

enum {
	FLOW,
	REQUEST,
	ENTRY,
	RETURN,
	NAME,
};

struct call_cost {
	u64 exclusive;
	u64 inclusive;
	u64 calls;
	u64 resumes;
	const struct traced_function *function;
};

/* Totals of all PHP requests for one URI. */
struct uri_totals {
	u64 time;
	u64 longest;
	u64 requests;
	u64 calls;
	struct map costs;
};

struct php_request {
	struct uri_totals *page; /* NULL between requests */
	u64 begin;
};

struct calltime {
	struct report_run run;
	struct call_tracker calls;
	struct map costs;
	struct map pages;
	struct map requests; /* by thread */
	struct flame flame;
	u64 cut_short;
};

static struct uri_totals *page_of(struct calltime *calltime, const struct thread *thread)
{
	const struct php_request *request = map_look(&calltime->requests, thread);

	return request && no_hole_for_thread(calltime->run.holes, thread, request->begin) ?
		       request->page :
		       NULL;
}

static void emit_flow(struct calltime *calltime, const struct call_stack *stack,
		      const struct call *call, u64 time, bool returns)
{
	size_t depth = call - stack->calls.items;
	u64 took = returns && !call->overdue ? elapsed(call->begin, time) : NO_NUMBER;
	const char *entry = call->resumed ? "resume" : "call";
	autofree char *indented = NULL;

	if (!calltime->run.log.key || !span_has(calltime->run.scope, time))
		return;
	indented = string_printf("%*s%s %s", 2 * (int)min(depth, INDENT_MAX), "",
				 returns ? "<-" : "->", call->function->name);
	answer_row(calltime->run.answer, TIME_CELL("time", "TIME", time),
		   ID_CELL("tid", "TID", stack->thread->tid),
		   DURATION_CELL("duration_ns", "TOOK", took), TEXT_CELL(NULL, "CALL", indented),
		   TEXT_CELL("event", NULL, returns ? "return" : entry),
		   INTEGER_CELL("depth", NULL, depth),
		   TEXT_CELL("name", NULL, call->function->name));
}

static struct call_cost *cost_of(struct map *costs, const struct traced_function *function)
{
	struct call_cost *cost = map_get(costs, function, struct call_cost);

	cost->function = function;
	return cost;
}

/*
 * If a call's time counts, its `note` is its node in the flame graph. That includes a call that
 * begins before the span, since it may last into it.
 */
static void on_entry(void *state, const struct call_stack *stack, struct call *call)
{
	struct calltime *calltime = state;
	const struct scope *scope = calltime->run.scope;
	struct uri_totals *page = page_of(calltime, stack->thread);
	struct flame_node *caller = call > stack->calls.items ? call[-1].note : NULL;
	struct call_cost *cost;

	if (!scope_has(scope, stack->thread, max(call->begin, scope->begin)) ||
	    (calltime->run.values[REQUEST] && !page))
		return;
	call->note = flame_child(&calltime->flame, caller ?: &calltime->flame.root,
				 (struct flame_frame){ call->function->name, FRAME_USER });
	if (call->begin < scope->begin || call->overdue)
		return;
	cost = cost_of(&calltime->costs, call->function);
	++*(call->resumed ? &cost->resumes : &cost->calls);
	if (page)
		page->calls += !call->resumed;
	emit_flow(calltime, stack, call, call->begin, false);
}

struct spent {
	u64 in_all;
	u64 own;
};

/* The call's time up to @end. Time after @callee_begin belongs to an unfinished callee. */
static struct spent spent_by(const struct calltime *calltime, const struct call *call,
			     u64 callee_begin, u64 end)
{
	const struct scope *scope = calltime->run.scope;

	return (struct spent){ elapsed_in(scope, call->begin, end),
			       elapsed(call->in_callees,
				       elapsed_in(scope, call->begin, callee_begin)) };
}

static void charge(struct map *costs, const struct call *call, struct spent spent)
{
	struct call_cost *cost = cost_of(costs, call->function);

	cost->inclusive += call->outermost ? spent.in_all : 0;
	cost->exclusive += spent.own;
}

static void on_return(void *state, const struct call_stack *stack, struct call *call, u64 time)
{
	struct calltime *calltime = state;
	struct uri_totals *page = page_of(calltime, stack->thread);
	struct spent spent = spent_by(calltime, call, time, time);

	calltime->cut_short += call->note && call->cut_short && span_has(calltime->run.scope, time);
	if (!call->note || time < calltime->run.scope->begin)
		return;
	charge(&calltime->costs, call, spent);
	if (page)
		charge(&page->costs, call, spent);
	((struct flame_node *)call->note)->self += spent.own;
	if (!call->cut_short)
		emit_flow(calltime, stack, call, time, true);
}

/*
 * Adds the time of unfinished calls, up to the end of the trace, and returns their number. They may
 * still return in a live report, so a second call with NULL @costs undoes the flame graph's share.
 */
static u64 charge_unfinished(struct calltime *calltime, struct map *costs)
{
	u64 count = 0;

	map_for_each(struct call_stack, stack, &calltime->calls.stacks) {
		u64 end = thread_known_until(stack->thread);

		vector_for_each(call, &stack->calls) {
			bool innermost = call + 1 == stack->calls.items + stack->calls.count;
			struct spent spent =
				spent_by(calltime, call, innermost ? end : call[1].begin, end);

			if (!call->note)
				continue;
			if (costs)
				charge(costs, call, spent);
			((struct flame_node *)call->note)->self += costs ? spent.own : -spent.own;
			count += span_has(calltime->run.scope, call->begin);
		}
	}
	return count;
}

/* PHP's command line has no URI, so the script's name is used. */
static void on_request_start(void *state, const struct hit *hit)
{
	struct calltime *calltime = state;
	const char *wanted = calltime->run.values[REQUEST];
	struct span uri =
		hit_text(hit, hit_text(hit, 0).size && *hit_text(hit, 0).bytes != '-' ? 0 : 1);
	const char *query = memchr(uri.bytes, '?', uri.size);
	struct php_request request = { .begin = hit->time };
	size_t known = calltime->pages.count;

	if (hit->selected && (!wanted || wisp_glob_bounded(wanted, uri.bytes, uri.size)))
		request.page = pool_map_enter(hit->pool, &calltime->pages, uri.bytes,
					      query ? (size_t)(query - uri.bytes) : uri.size,
					      sizeof(struct uri_totals));
	if (calltime->pages.count > known)
		pool_own_map(hit->pool, &request.page->costs, NULL);
	if (request.page)
		request.page->requests += hit->in_scope;
	*pool_map_get(hit->pool, &calltime->requests, hit->thread, struct php_request) = request;
}

static void on_request_end(void *state, const struct hit *hit)
{
	struct calltime *calltime = state;
	struct php_request *request =
		pool_map_get(hit->pool, &calltime->requests, hit->thread, struct php_request);
	struct uri_totals *page = page_of(calltime, hit->thread);
	const struct scope *scope = &hit->analysis->scope;

	calls_unwind(&calltime->calls, hit);
	calltime->run.left_out += request->page && !page && hit->in_scope;
	request->page = NULL;
	if (!page || !span_meets(scope, request->begin, hit->time))
		return;
	page->time += elapsed_in(scope, request->begin, hit->time);
	page->longest = max(page->longest, elapsed(request->begin, hit->time));
}

static int start(void *state)
{
	struct calltime *calltime = state;
	struct report_run *run = &calltime->run;
	const char *const *values = run->values;
	const struct trace *trace = run->analysis->trace;

	calltime->calls = (struct call_tracker){ on_entry, on_return, calltime };
	calltime->flame = (struct flame){ "Time in functions", FLAME_TIME };
	pool_defer(run->pool, flame_free, &calltime->flame);
	pool_own_map(run->pool, &calltime->costs, NULL);
	if (values[FLOW])
		run->log = (struct table){ "flow", "Call flow" };
	if (!values[ENTRY] && !values[RETURN] && !values[NAME]) {
		calls_listen(&calltime->calls, run->analysis);
		return 0;
	}
	if (!values[ENTRY] || !values[RETURN])
		return fail(-EINVAL, "a pair of events needs both --entry and --return");
	run->has_own_events = true;
	calls_listen_to_pair(&calltime->calls, run->analysis, values[ENTRY], values[RETURN],
			     values[NAME]);
	return trace_check_field(trace, values[ENTRY], values[NAME]) ?:
		       trace_check_event(trace, values[RETURN]);
}

static void emit_pages(struct calltime *calltime, struct answer *answer)
{
	answer_table(answer, "requests", "Requests", TABLE_RANKED);
	map_for_each_ranked(struct uri_totals, page, &calltime->pages, time) {
		autofree struct call_cost **costs =
			map_ranked(&page->costs, struct call_cost, exclusive);

		if (!page->requests && !page->time)
			continue;
		answer_row(answer, COUNT_CELL("count", "REQUESTS", page->requests),
			   DURATION_CELL("total_ns", "TOTAL", page->time),
			   DURATION_CELL("max_ns", "MAX", page->longest),
			   COUNT_CELL("calls", "CALLS", page->calls),
			   TEXT_CELL("uri", "URI", map_key(page).bytes),
			   TEXT_CELL("costliest", "COSTLIEST FUNCTION",
				     *costs ? costs[0]->function->name : NULL));
	}
}

static void conclude(void *state, struct answer *answer)
{
	struct calltime *calltime = state;
	autofree struct call_cost **ranked = NULL;
	automap struct map costs = {};

	calls_catch_up(&calltime->calls);
	map_for_each_ranked(struct call_cost, cost, &calltime->costs, calls)
		*cost_of(&costs, cost->function) = *cost;
	answer_count(answer, "unfinished", charge_unfinished(calltime, &costs));
	ranked = map_ranked(&costs, struct call_cost, exclusive);
	if (*ranked)
		answer_finding(answer, "%s took the most time of its own: %s. Calls: %s.",
			       ranked[0]->function->name, show_duration(ranked[0]->exclusive).text,
			       show_count(ranked[0]->calls).text);
	answer_count(answer, "cut_short", calltime->cut_short);
	if (calltime->cut_short)
		answer_finding(answer,
			       "Calls whose return the trace may lack: %s. They count only as far "
			       "as it shows them.",
			       show_count(calltime->cut_short).text);
	answer_flame(answer, &calltime->flame);
	charge_unfinished(calltime, NULL);
	answer_table(answer, "functions", "Functions", TABLE_RANKED);
	for (struct call_cost **each = ranked, *cost; (cost = *each); each++)
		answer_row(answer, COUNT_CELL("calls", "CALLS", cost->calls),
			   COUNT_CELL("resumes", NULL, cost->resumes),
			   DURATION_CELL("inclusive_ns", "INCLUSIVE", cost->inclusive),
			   DURATION_CELL("exclusive_ns", "EXCLUSIVE", cost->exclusive),
			   TEXT_CELL("name", "FUNCTION", cost->function->name),
			   INTEGER_CELL("line", "LINE", cost->function->line ?: NO_NUMBER),
			   TEXT_CELL("file", "FILE", cost->function->file));
	emit_pages(calltime, answer);
}

TABLE_ROW(report, calltime) = {
	.name = "calltime",
	.summary = "Calls, inclusive and exclusive time for each function; the call flow.",
	.record = WORDS("--with", "functions,scripts", PROCESS_RECORD),
	.needs = { NATIVE_ENTRIES " *:function__entry" " uretprobe:* kretprobe:*" },
	.condition = "of Python, PHP, or code built with -finstrument-functions; for other "
		   "code, give -e a uprobe and a uretprobe",
	.parameters = {
		[FLOW] = { "flow", NULL, "list every call and return, indented" },
		[REQUEST] = { "request", "PATTERN", "only inside PHP requests for these URIs" },
		[ENTRY] = { "entry", "EVENT", "the event that starts a call" },
		[RETURN] = { "return", "EVENT", "the event that ends it" },
		[NAME] = { "name", "FIELD", "their field that names the function" },
	},
	.graph = GRAPH_FLAME,
	.size = sizeof(struct calltime),
	.paired = { "php:request__*", NEED_PAIRS },
	.handlers = HANDLERS(HANDLE_ALL("php:request__startup", on_request_start, "uri", "file"),
			     HANDLE_ALL("php:request__shutdown", on_request_end)),
	.start = start,
	.conclude = conclude,
};
