// SPDX-License-Identifier: MIT
#include "analyze/model/analysis.h"
#include "common/proc/namespace.h"

static const struct {
	const char *event;
	enum recorded kind;
} kinds[] = {
	{ "sched_switch", RECORDED_SWITCHES },
	{ "sched_waking", RECORDED_WAKINGS | RECORDED_WAKEUPS },
	{ "sched_wakeup", RECORDED_WAKEUPS },
	{ "syscall_entry_futex", RECORDED_FUTEX_ENTRIES },
	{ "syscall_exit_futex", RECORDED_FUTEX_EXITS },
	{ "irq_handler_entry", RECORDED_HARD_INTERRUPTS },
	{ "irq_softirq_entry", RECORDED_SOFT_INTERRUPTS },
	{ "timer_hrtimer_expire_entry", RECORDED_TIMERS },
	{ "syscall_entry_close", RECORDED_CLOSES },
	{ "syscall_exit_dup2", RECORDED_DUPS },
	{ "syscall_exit_dup3", RECORDED_DUPS },
	{ "sched_process_exec", RECORDED_EXECS },
	{ "sched_process_exit", RECORDED_EXITS },
	{ "syscall_exit_execve", RECORDED_EXEC_EXITS | RECORDED_EXECS },
	{ "syscall_exit_execveat", RECORDED_EXEC_EXITS },
};

struct host *host_of(struct analysis *analysis, const struct schema *schema)
{
	while (analysis->hosts.count <= schema->host_index) {
		struct host *host = pool_alloc(&analysis->pool, sizeof(*host));

		host->index = analysis->hosts.count;
		host->traced_generation = 1;
		pool_own(&analysis->pool, &host->cpus);
		pool_own(&analysis->pool, &host->waiting);
		*pool_vector_add(&analysis->pool, &analysis->hosts) = host;
	}
	return analysis->hosts.items[schema->host_index];
}

static void on_class(struct analysis *analysis, const struct event_class *class)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (string_is(class->name, kinds[i].event))
			host_of(analysis, class->schema)->recorded |= kinds[i].kind;
}

static void on_schema(struct analysis *analysis, const struct schema *schema)
{
	struct host *host = host_of(analysis, schema);
	u32 namespace = strtoul(schema_setting(schema, "tracer_pid_ns") ?: "", NULL, 10);

	host->daemon_namespace = namespace == FIRST_PID_NAMESPACE ? 0 : namespace;
	traced_from_schema(analysis, host, schema);
	cgroups_from_schema(analysis, host, schema);
}

void hosts_update(struct analysis *analysis)
{
	const struct trace *trace = analysis->trace;

	while (analysis->classes_seen < trace->classes.count)
		on_class(analysis, trace->classes.items[analysis->classes_seen++]);
	while (analysis->schemas_seen < trace->schemas.count)
		on_schema(analysis, trace->schemas.items[analysis->schemas_seen++]);
}
