// SPDX-License-Identifier: MIT
/* holes TRACE [BEGIN END]: what the reader tells its consumer, as JSON lines in the order told. */
#include <stdio.h>

#include "reader/trace.h"

int main(int argc, char **argv)
{
	static const char *const kinds[] = { "loss", "gap", "damage", "unwritten" };
	autotrace struct trace *trace = NULL;
	const struct event *event;

	if (argc < 2 || trace_open(argv[1], &(struct trace_options){}, &trace))
		return 1;
	trace->options.keeps_holes = true;
	if (argc > 3) {
		trace->options.span_begin = strtoull(argv[2], NULL, 10);
		trace->options.span_end = strtoull(argv[3], NULL, 10);
	}
	do {
		event = trace_next(trace);
		vector_for_each(hole, &trace->new_holes)
			printf("[\"%s\",%llu,%llu,%d,%llu]\n", kinds[hole->kind], hole->begin,
			       hole->end, (int)hole->cpu, hole->events);
		trace->new_holes.count = 0;
		if (event)
			printf("[\"event\",%llu]\n", event->time);
	} while (event);
	printf("[\"totals\",%llu,%llu]\n", trace->lost, trace->gaps);
	return 0;
}
