// SPDX-License-Identifier: MIT
/*
 * Decodes and merges a trace, and reads every field into a checksum.
 * Prints the count and the sum.
 */
#include "common/base/error.h"
#include "reader/trace.h"

static inline u64 add_bytes(u64 sum, struct span bytes)
{
	size_t at = 0;

	for (; at + sizeof(u64) < bytes.size; at += sizeof(u64))
		sum += load_word(bytes.bytes + at);
	return bytes.size ? sum + narrow(load_word(bytes.bytes + at), 64 - 8 * (bytes.size - at),
					 false) :
			    sum;
}

static inline u64 sum_of(const struct event *event)
{
	u64 sum = event->time + event->cpu + event->class->id;

	vector_for_each(field, &event->class->fields)
		sum = field_is_number(field) ? sum + event_bits(event, field) :
					       add_bytes(sum, event_bytes(event, field));
	return sum;
}

int main(int count, char **arguments)
{
	autotrace struct trace *trace = NULL;
	int error = count == 2 ? trace_open(arguments[1], &(struct trace_options){}, &trace) :
				 fail(-EINVAL, "usage: checksum TRACE");
	u64 events = 0, sum = 0;

	for (const struct event *event; !error && (event = trace_next(trace)); events++)
		sum = 31 * sum + sum_of(event);
	if (error || trace_check(trace)) {
		complain("%s", failure());
		return 1;
	}
	printf("%llu %016llx\n", events, sum);
	return 0;
}
