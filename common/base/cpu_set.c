// SPDX-License-Identifier: MIT
#include "common/base/cpu_set.h"

#include <ctype.h>
#include <sched.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"

u32 cpu_set_count(const struct cpu_set *set)
{
	return CPU_COUNT_S(sizeof(*set), (const cpu_set_t *)set);
}

struct cpu_set cpu_set_both(const struct cpu_set *a, const struct cpu_set *b)
{
	struct cpu_set only_a = cpu_set_without(a, b);

	return cpu_set_without(a, &only_a);
}

struct cpu_set cpu_set_without(const struct cpu_set *a, const struct cpu_set *b)
{
	struct cpu_set rest;

	for (size_t i = 0; i < ARRAY_SIZE(rest.bits); i++)
		rest.bits[i] = a->bits[i] & ~b->bits[i];
	return rest;
}

/* Where there is no number, gives one that is too large. */
static u64 take_number(const char **at)
{
	return isdigit((u8) * *at) ? strtoull(*at, (char **)at, 10) : WISP_CPUS_MAX;
}

int cpu_set_parse(const char *list, struct cpu_set *set)
{
	struct cpu_set parsed = *set;
	const char *at = list;

	do {
		u64 first = take_number(&at), last = *at == '-' ? (at++, take_number(&at)) : first;

		if (first > last || last >= WISP_CPUS_MAX || (*at && *at != ','))
			return fail(-EINVAL,
				    "'%s' is not a list of CPUs below %d; write it like 0-3,8",
				    list, WISP_CPUS_MAX);
		while (first <= last)
			cpu_set_add(&parsed, first++);
	} while (*at++);
	*set = parsed;
	return 0;
}

void cpu_set_read(const char *path, struct cpu_set *set)
{
	autotext struct text list = {};

	if (file_read(AT_FDCWD, path, 64 * KIB, &list) || !list.length)
		return;
	*strchrnul(list.bytes, '\n') = '\0';
	cpu_set_parse(list.bytes, set);
}

char *cpu_set_list(const struct cpu_set *set)
{
	autotext struct text list = {};

	cpu_set_for_each(cpu, set) {
		if (!cpu_set_has(set, cpu - 1))
			text_printf(&list, "%s%u", list.length ? "," : "", cpu);
		else if (!cpu_set_has(set, cpu + 1))
			text_printf(&list, "-%u", cpu);
	}
	return string_copy(text_string(&list));
}

struct cpu_set cpu_set_of_thread(pid_t thread)
{
	struct cpu_set set = {};

	sched_getaffinity(thread, sizeof(set), (cpu_set_t *)&set);
	return set;
}

int cpu_set_confine(pid_t thread, const struct cpu_set *set)
{
	return sched_setaffinity(thread, sizeof(*set), (const cpu_set_t *)set) ? -errno : 0;
}
