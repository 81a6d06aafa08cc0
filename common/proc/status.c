// SPDX-License-Identifier: MIT
#include "common/proc/status.h"

#include <ctype.h>

#include "common/proc/process.h"

/* What follows @key, or "". The kernel escapes newlines in the name, so it cannot fake a key. */
static const char *value_of(const struct text *content, const char *key)
{
	const char *line = strstr(text_string(content), key);

	return line ? line + strlen(key) : "";
}

static s64 first_id(const char *value)
{
	return *value ? strtoll(value, NULL, 10) : -1;
}

/* There is an id for each level of namespace, and the innermost comes last. */
static u32 last_id(const char *value)
{
	u32 id = 0;

	while (*value == '\t' && isdigit((u8)value[1]))
		id = strtoul(value, (char **)&value, 10);
	return id;
}

bool proc_status_read(pid_t tid, struct proc_status *status)
{
	autotext struct text content = {};

	if (process_read(tid, "status", &content))
		return false;
	*status = (struct proc_status){
		.state = *value_of(&content, "\nState:\t"),
		.uid = first_id(value_of(&content, "\nUid:")),
		.gid = first_id(value_of(&content, "\nGid:")),
		.tgid = strtoul(value_of(&content, "\nTgid:"), NULL, 10),
		.vtid = last_id(value_of(&content, "\nNSpid:")),
		.vpid = last_id(value_of(&content, "\nNStgid:")),
		.shared_pending = strtoull(value_of(&content, "\nShdPnd:"), NULL, 16),
		.voluntary_switches =
			strtoull(value_of(&content, "\nvoluntary_ctxt_switches:"), NULL, 10),
	};
	return true;
}
