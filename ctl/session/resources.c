// SPDX-License-Identifier: MIT
#include "ctl/session/resources.h"

#include "common/base/cpu_set.h"
#include "ctl/session/subject.h"

static char *memory, *consumer_cpus;

const struct poptOption resource_options[] = {
	OPTION_TEXT("memory", 0, &memory, "SIZE", "for all the session's rings together"),
	OPTION_TEXT("consumer-cpus", 0, &consumer_cpus, "LIST",
		    "keep the daemon on these CPUs, such as 0-3,8"),
	POPT_TABLEEND,
};

int resources_describe(json_t *session)
{
	int error = set_size(session, "memory", memory);

	if (!error && memory && !json_get_integer(session, "memory"))
		return fail(-EINVAL, "--memory '%s' leaves no room for rings; give a size like 64M",
			    memory);
	if (error || !consumer_cpus)
		return error;
	return cpu_set_parse(consumer_cpus, &(struct cpu_set){}) ?:
		       json_object_set_new(session, "consumer_cpus", json_string(consumer_cpus));
}
