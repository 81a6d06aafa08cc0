// SPDX-License-Identifier: MIT
#include "common/model/perf_counter.h"

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name

/* The large periods are prime, so as not to fall in step with a loop. */
const struct perf_counter perf_counters[PERF_COUNTERS] = {
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), SECOND / 99 },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), SECOND / 99 },
	{ "page-faults", "page-fault", SOFTWARE(PAGE_FAULTS), 100 },
	{ "faults", NULL, SOFTWARE(PAGE_FAULTS), 100 },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), 100 },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), 1 },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), 10 },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), 1 },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), 10000019 },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), 10000019 },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES), 100003 },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), 100003 },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), 1000003 },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), 100003 },
};

int perf_counter_find(const char *name)
{
	autofree char *spelled = string_copy(name);
	struct suggestion suggestion = { .typed = spelled };

	for (char *at = spelled; (at = strchr(at, '_'));)
		*at = '-';
	for (int i = 0; i < PERF_COUNTERS; i++) {
		if (string_is(perf_counters[i].name, spelled) ||
		    string_is(perf_counters[i].alias, spelled))
			return i;
		suggest(&suggestion, perf_counters[i].name);
	}
	return fail(-EINVAL,
		    "'%s' is not a counter%s; there are page-faults, context-switches, cycles, "
		    "cache-misses and others",
		    spelled, suggestion.hint);
}

int perf_counter_explain(const struct perf_counter *counter, int error)
{
	if ((error != -ENOENT && error != -EOPNOTSUPP) || counter->type != PERF_TYPE_HARDWARE)
		return error;
	return fail(-EOPNOTSUPP,
		    "this machine has no hardware counter '%s', as most virtual machines have "
		    "none; cpu-clock and page-faults work everywhere",
		    counter->name);
}

int perf_counter_open(const struct perf_counter *counter, int cpu)
{
	struct perf_event_attr attributes = { counter->type, .config = counter->config };

	return perf_counter_explain(counter, perf_open(&attributes, -1, cpu, counter->name));
}
