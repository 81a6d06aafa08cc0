// SPDX-License-Identifier: MIT
#include "ctl/session/resources.h"

#include "common/base/cpu_set.h"
#include "ctl/session/subject.h"

static char *clock_name, *memory, *consumer_cpus;

const struct poptOption resource_options[] = {
	OPTION_TEXT("clock", 0, &clock_name, "cycles|monotonic",
		    "by default cycles, where they are trusted"),
	OPTION_TEXT("memory", 0, &memory, "SIZE", "for all the session's rings together"),
	OPTION_TEXT("consumer-cpus", 0, &consumer_cpus, "LIST",
		    "keep the daemon on these CPUs, such as 0-3,8"),
	POPT_TABLEEND,
};

int resources_parse(struct session_settings *session)
{
	int clock = clock_name ? enum_parse(&clock_sources, clock_name) : 0;
	int error = check_utf8(clock_name) ?:
			    min(clock, 0)  ?:
					     option_size(memory, &session->memory);

	if (error)
		return error;
	if (memory && !session->memory)
		return fail(-EINVAL, "--memory '%s' leaves no room for rings; give a size like 64M",
			    memory);
	session->clock_source.value = clock;
	session->clock_source.given = clock_name;
	session->cpu_list = string_copy(consumer_cpus);
	return consumer_cpus ? cpu_set_parse(consumer_cpus, &(struct cpu_set){}) : 0;
}
