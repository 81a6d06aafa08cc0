// SPDX-License-Identifier: MIT
#include "ctl/outcome.h"

static int version(const char **arguments)
{
	json_auto_t *facts = json_pack("{ss}", "version", WISP_VERSION);

	if (!outcome_print(facts))
		printf("wisp %s\n", WISP_VERSION);
	return 0;
}

TABLE_ROW(command, version) = {
	.name = "version",
	.group = GROUP_OTHER,
	.summary = "Print wisp's version.",
	.examples = "  wisp version --json\n",
	.run = version,
};
