/* SPDX-License-Identifier: MIT */
/*
 * Events whose description is put together from parts, because LTTng's macros give the fields,
 * the name, the level and the labels in separate places. Nothing here is for programs to use.
 *
 * The parts are in ELF sections too, each in the form of a description: a class's fields in
 * "wisp_classes", and without fields, an instance in "wisp_instances" (its class's name follows
 * its own) and a level in "wisp_levels".
 */
#ifndef WISP_PROBE_CLASS_H
#define WISP_PROBE_CLASS_H

#include <stddef.h>

#include <wisp/probe-abi.h>

/* For one field. A label whose `last` is just below its `first` follows on from the one before. */
struct wisp_labels {
	const void *bytes;
	uint32_t count;
};

static __inline__ __attribute__((no_instrument_function)) char *
wisp_put_(char *to, const void *from, size_t size)
{
	__builtin_memcpy(to, from, size);
	return to + size;
}

static __inline__ __attribute__((no_instrument_function)) char *
wisp_put_labels_(char *to, const struct wisp_labels *labels)
{
	const char *from = (const char *)labels->bytes;
	int64_t range[2], next = 0;
	uint32_t i;

	for (i = 0; i < labels->count; i++) {
		__builtin_memcpy(range, from, sizeof(range));
		from += sizeof(range);
		if (range[0] == 1 && range[1] == 0)
			range[0] = range[1] = next;
		next = (int64_t)((uint64_t)range[1] + 1);
		to = wisp_put_(wisp_put_(to, range, sizeof(range)), from,
			       __builtin_strlen(from) + 1);
		from += __builtin_strlen(from) + 1;
	}
	return to;
}

/*
 * Writes the whole description to @whole. @level and @labels may be NULL. Each byte is stored
 * once, with its final value, so threads may do this at the same time.
 */
static __attribute__((unused, no_instrument_function)) void
wisp_join_(char *whole, const void *instance, const void *event_class, const void *level,
	   const struct wisp_labels *labels)
{
	const char *name = (const char *)instance + sizeof(struct wisp_description_header);
	const char *from = (const char *)event_class + sizeof(struct wisp_description_header);
	struct wisp_description_header head = *(const struct wisp_description_header *)event_class;
	char *to = wisp_put_(whole + sizeof(head), name, __builtin_strlen(name) + 1);
	const size_t before_count = sizeof(uint8_t) + sizeof(uint16_t);
	uint32_t i;

	from += __builtin_strlen(from) + 1;
	for (i = 0; i < head.fields; i++) {
		int labelled = labels && labels[i].count;

		to = wisp_put_(to, from, before_count);
		from += before_count;
		to = wisp_put_(to, labelled ? (const char *)&labels[i].count : from,
			       sizeof(uint32_t));
		from += sizeof(uint32_t);
		to = wisp_put_(to, from, __builtin_strlen(from) + 1);
		from += __builtin_strlen(from) + 1;
		if (labelled)
			to = wisp_put_labels_(to, &labels[i]);
	}
	if (level)
		head.level = ((const struct wisp_description_header *)level)->level;
	head.size = (uint32_t)(to - whole);
	wisp_put_(whole, &head, sizeof(head));
}

#endif
