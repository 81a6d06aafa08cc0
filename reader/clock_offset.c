// SPDX-License-Identifier: MIT
/* Puts several hosts on one timeline, by the offsets that their collector has measured. */
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/wire/protocol.h"
#include "reader/stream.h"

bool trace_find_clock(const struct trace *trace, const struct schema *schema, struct text *clock)
{
	autofree char *folder = string_copy(schema->folder);

	for (;;) {
		autofree char *path = string_printf("%s/" CLOCK_FILE, folder);

		if (trace_read_side_file(AT_FDCWD, path, WIRE_CONTROL_MAX, clock))
			return true;
		if (strlen(folder) <= strlen(trace->path))
			return false;
		*strrchr(folder, '/') = '\0';
	}
}

/* A single host's times are left alone, so that they match what other readers show. */
void trace_align_hosts(struct trace *trace)
{
	for (; trace->hosts.count > 1 && trace->aligned < trace->schemas.count; trace->aligned++) {
		struct schema *schema = trace->schemas.items[trace->aligned];
		autotext struct text text = {};
		json_auto_t *clock = NULL;

		if (trace_find_clock(trace, schema, &text))
			clock = json_loads(text_string(&text), 0, NULL);
		schema->origin = (u64)schema->origin + json_get_integer(clock, "offset_ns");
	}
}
