/* SPDX-License-Identifier: MIT */
/*
 * A decoded event. It points into the mapped trace, and is valid until the next trace_next(). Look
 * a field up once per class with class_field(), not once per event. A field that is NULL or of
 * another type reads as 0 or as empty.
 */
#ifndef WISP_READER_EVENT_H
#define WISP_READER_EVENT_H

#include "common/base/span.h"
#include "common/base/units.h"
#include "reader/schema.h"

/* This many bytes past the end of any event are readable, so whole words can be loaded. */
#define EVENT_SLACK 32

struct event {
	u64 time; /* nanoseconds since 1970 */
	const struct event_class *class;
	u32 cpu;
	bool late;	  /* while following: later events have already been returned */
	const u8 *packet; /* its start, to which alignment is relative */
	u64 first_bit;	  /* of the event in the packet; set only if the class is walked */
	u64 end_bit;	  /* of the packet's content; likewise */
	const u8 *part[EVENT_PARTS_MAX + 1];
};

/* Drops the top @shift bits. */
static inline u64 narrow(u64 word, u32 shift, bool is_signed)
{
	return is_signed ? (u64)((s64)(word << shift) >> shift) : word << shift >> shift;
}

u64 load_bits(const u8 *bytes, u64 first, u32 bits, bool big_endian);
double real_from_bits(u64 bits, const struct type *type);

static inline const u8 *event_place(const struct event *event, const struct field *field)
{
	return event->part[field->part] + field->offset;
}

/* The raw bits of an integer or a float. */
static inline u64 event_bits(const struct event *event, const struct field *field)
{
	const u8 *place = event_place(event, field);
	u64 word = likely(field->form == FORM_WORD) ?
			   load_word(place) :
			   load_bits(place, field->bit, 64 - field->shift, field->big_endian);

	return narrow(word, field->shift, field->is_signed);
}

static inline bool field_is_number(const struct field *field)
{
	return field && field->form <= FORM_NUMBER;
}

static inline bool field_is_real(const struct field *field)
{
	return field && field->type->kind == TYPE_FLOAT;
}

static inline u64 event_integer(const struct event *event, const struct field *field)
{
	if (likely(field && field->form == FORM_WORD))
		return event_bits(event, field);
	return field && field->type->kind == TYPE_INTEGER ? event_bits(event, field) : 0;
}

double event_real(const struct event *event, const struct field *field);

/* All the bytes that a field takes. */
static inline struct span event_bytes(const struct event *event, const struct field *field)
{
	const u8 *place = field ? event_place(event, field) : (const u8 *)"";
	size_t size = field ? field->size ?: (size_t)(event->part[field->part + 1] - place) : 0;

	return (struct span){ (const char *)place, size };
}

static inline struct span event_text(const struct event *event, const struct field *field)
{
	struct span text = event_bytes(event, field && field->form == FORM_TEXT ? field : NULL);

	text.size = strnlen(text.bytes, text.size);
	return text;
}

/* For arrays and sequences of integers. */
static inline size_t event_count(const struct event *event, const struct field *field)
{
	if (!field || field->form != FORM_WORDS)
		return 0;
	return event_bytes(event, field).size / (8 - field->shift / 8);
}

static inline u64 event_item(const struct event *event, const struct field *field, size_t index)
{
	const u8 *place = event_place(event, field) + index * (8 - field->shift / 8);

	return narrow(load_word(place), field->shift, field->is_signed);
}

static inline struct tm local_time(u64 time)
{
	struct tm local = {};

	localtime_r(&(time_t){ time / SECOND }, &local);
	return local;
}

static inline struct span span_of(const char *string)
{
	return (struct span){ string, strlen(string) };
}

#endif
