// SPDX-License-Identifier: MIT
/* What the programs need to know of the kernel, beyond the offsets that libbpf fills in. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "common/base/error.h"
#include "consumerd/source/kernel/bpf/backend.h"

#define RECORD(class, members) "trace_event_raw_" class, "ent " members " __data "
#define WAKEUP_RECORD RECORD("sched_wakeup_template", "comm pid prio target_cpu")

const struct direct_record direct_records[DIRECT_SITES] = {
	[DIRECT_SWITCH] = { "sched:sched_switch",
			    RECORD("sched_switch", "prev_comm prev_pid prev_prio prev_state "
						   "next_comm next_pid next_prio") },
	[DIRECT_WAKING] = { "sched:sched_waking", WAKEUP_RECORD },
	[DIRECT_WAKEUP] = { "sched:sched_wakeup", WAKEUP_RECORD },
	[DIRECT_HANDLER_ENTRY] = { "irq:irq_handler_entry",
				   RECORD("irq_handler_entry", "irq __data_loc_name") },
	[DIRECT_HANDLER_EXIT] = { "irq:irq_handler_exit", RECORD("irq_handler_exit", "irq ret") },
	[DIRECT_SOFTIRQ_RAISE] = { "irq:softirq_raise", RECORD("softirq", "vec") },
	[DIRECT_SOFTIRQ_ENTRY] = { "irq:softirq_entry", RECORD("softirq", "vec") },
	[DIRECT_SOFTIRQ_EXIT] = { "irq:softirq_exit", RECORD("softirq", "vec") },
	[DIRECT_TIMER_ENTRY] = { "timer:hrtimer_expire_entry",
				 RECORD("hrtimer_expire_entry", "hrtimer now function") },
	[DIRECT_TIMER_EXIT] = { "timer:hrtimer_expire_exit", RECORD("hrtimer_class", "hrtimer") },
};

static const struct btf_type *type_named(const struct btf *types, const char *name, u32 kind)
{
	int id = btf__find_by_name_kind(types, name, kind);

	return id > 0 ? btf__type_by_id(types, id) : NULL;
}

static bool has_members(const struct btf *types, const char *name, const char *members)
{
	const struct btf_type *type = type_named(types, name, BTF_KIND_STRUCT);
	autotext struct text found = {};

	for (u32 i = 0; type && i < btf_vlen(type); i++)
		text_printf(&found, "%s ",
			    btf__name_by_offset(types, btf_members(type)[i].name_off));
	return string_is(text_string(&found), members);
}

/* Among the per-CPU variables, or -1. */
static s64 offset_of(const struct btf *types, const struct btf_type *per_cpu, const char *name)
{
	for (u32 i = 0; per_cpu && i < btf_vlen(per_cpu); i++) {
		const struct btf_var_secinfo *variable = btf_var_secinfos(per_cpu) + i;

		if (string_is(btf__name_by_offset(types,
						  btf__type_by_id(types, variable->type)->name_off),
			      name))
			return variable->offset;
	}
	return -1;
}

/* From Linux 6.2 to 6.14 it follows the current task's address, in a struct. */
static s64 find_preempt_count(const struct btf *types, const struct btf_type *per_cpu)
{
	s64 hot = offset_of(types, per_cpu, "pcpu_hot");

#ifndef __x86_64__
	return 0; /* it is in the task */
#endif
	return hot < 0 ? offset_of(types, per_cpu, "__preempt_count") : hot + (s64)sizeof(void *);
}

static bool has_value(const struct btf *types, const char *name, const char *value)
{
	const struct btf_type *type = type_named(types, name, BTF_KIND_ENUM);

	for (u32 i = 0; type && i < btf_vlen(type); i++)
		if (string_is(btf__name_by_offset(types, btf_enum(type)[i].name_off), value))
			return true;
	return false;
}

/* @name is the typedef of a pointer to a tracepoint's probe, whose first parameter is its own. */
static bool takes_pointer(const struct btf *types, const char *name, u32 argument)
{
	const struct btf_type *type = type_named(types, name, BTF_KIND_TYPEDEF);

	while (type && !btf_is_func_proto(type))
		type = btf__type_by_id(types, type->type);
	return type && argument + 1 < btf_vlen(type) &&
	       btf_is_ptr(btf__type_by_id(types, btf_params(type)[argument + 1].type));
}

/* The file stays open for as long as the daemon runs. */
static char *extract_types(const struct btf *types)
{
	struct bpf_object *object = programs_open(NULL);
	int file = object ? types_extract(types, bpf_object__btf(object)) : -1;

	bpf_object__close(object);
	return file < 0 ? NULL : string_printf("/proc/self/fd/%d", file);
}

static const char *learn(const struct btf *types, struct kernel_facts *facts)
{
	const struct btf_type *per_cpu = type_named(types, ".data..percpu", BTF_KIND_DATASEC);
	s64 run_queue = offset_of(types, per_cpu, "runqueues");
	s64 guard = offset_of(types, per_cpu, "bpf_prog_active");
	s64 preempt_count = find_preempt_count(types, per_cpu);

	if (!type_named(types, "bpf_map_lookup_percpu_elem", BTF_KIND_FUNC))
		return "its BPF is older than that of Linux 5.19";
	if (run_queue < 0 || guard < 0 || preempt_count < 0)
		return "its BTF lacks the per-CPU variables";
	facts->settings = (struct events_settings){
		.preempt_count = preempt_count - run_queue,
		.programs_active = guard - run_queue,
		/* A kernel that counts how often interrupts are disabled does so below that. */
		.hardirq_shift =
			offset_of(types, per_cpu, "local_interrupt_disable_state") < 0 ? 16 : 24,
		/* Both came with Linux 6.7. */
		.counts_misses = has_value(types, "bpf_attach_type", "BPF_CGROUP_UNIX_CONNECT"),
		.timers_point_to_time = takes_pointer(types, "btf_trace_hrtimer_expire_entry", 1),
	};
	for (u32 site = 0; site < DIRECT_SITES; site++)
		facts->is_direct[site] =
			has_members(types, direct_records[site].type, direct_records[site].members);
	facts->types = extract_types(types);
	return NULL;
}

const struct kernel_facts *bpf_kernel_facts(void)
{
	static struct kernel_facts facts;
	static const char *lack;
	static bool known;

	if (!known) {
		struct btf *types = btf__load_vmlinux_btf();

		lack = types ? learn(types, &facts) : "it has no BTF";
		btf__free(types);
		known = true;
	}
	if (lack)
		failure_set(0, "this kernel cannot run wisp's BPF programs: %s", lack);
	return lack ? NULL : &facts;
}
