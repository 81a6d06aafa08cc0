/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Reads the event descriptions that <wisp/probe-abi.h> defines. Check `rest.failed` after the
 * last field. Names are borrowed from the description.
 */
#ifndef WISP_CORE_DESCRIPTION_H
#define WISP_CORE_DESCRIPTION_H

#include <wisp/probe-abi.h>

#include "core/cursor.h"

#define WISP_DESCRIPTION_BYTES_MAX 65536
#define WISP_NAME_MAX 4095
#define WISP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct wisp_description {
	struct wisp_description_header header;
	const char *name;
	struct cursor rest;
};

struct wisp_field {
	u8 shape;
	u16 scalar;
	u32 count;
	const char *name;
	struct cursor labels;
};

struct wisp_label {
	s64 first;
	s64 last;
	const char *name;
};

static inline struct wisp_description wisp_description_open(const void *bytes, size_t size)
{
	struct wisp_description description = { .rest = cursor_over(bytes, size) };

	cursor_copy(&description.rest, &description.header, sizeof(description.header));
	description.name = cursor_string(&description.rest);
	if (description.header.version != WISP_ABI_VERSION || description.header.size != size ||
	    description.header.fields > WISP_FIELDS_MAX || size > WISP_DESCRIPTION_BYTES_MAX)
		description.rest.failed = true;
	return description;
}

static inline struct wisp_label wisp_label_next(struct cursor *labels)
{
	struct wisp_label label;

	label.first = cursor_get(labels, s64);
	label.last = cursor_get(labels, s64);
	label.name = cursor_string(labels);
	return label;
}

static inline bool wisp_is_word_size(u32 size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

static inline struct wisp_field wisp_field_next(struct wisp_description *description)
{
	struct cursor *rest = &description->rest;
	struct wisp_field field;
	u32 size;

	field.shape = cursor_get(rest, u8);
	field.scalar = cursor_get(rest, u16);
	field.count = cursor_get(rest, u32);
	field.name = cursor_string(rest);
	field.labels = *rest;
	for (u32 i = 0; field.shape == WISP_SHAPE_SCALAR && i < field.count && !rest->failed; i++)
		wisp_label_next(rest);

	size = field.scalar & WISP_SCALAR_SIZE;
	if (field.shape > WISP_SHAPE_SEQUENCE || !wisp_is_word_size(size) ||
	    (field.scalar & WISP_SCALAR_FLOAT && size < sizeof(float)) ||
	    (field.shape == WISP_SHAPE_ARRAY && (u64)field.count * size > WISP_ARRAY_BYTES_MAX) ||
	    (field.shape == WISP_SHAPE_SEQUENCE && field.count && !wisp_is_word_size(field.count)))
		rest->failed = true;
	return field;
}

static inline bool wisp_is_derived(const char *name, const struct wisp_field *field,
				   const char *suffix)
{
	size_t length = strlen(field->name);

	return field->shape == WISP_SHAPE_SEQUENCE && *name == '_' &&
	       !strncmp(name + 1, field->name, length) && !strcmp(name + 1 + length, suffix);
}

/* Filters may name a sequence's length, as the trace does. */
static inline bool wisp_is_length_of(const char *name, const struct wisp_field *field)
{
	return wisp_is_derived(name, field, "_length");
}

static inline bool wisp_is_event_name(const char *name)
{
	return *name && strlen(name) <= WISP_NAME_MAX;
}

static inline bool wisp_is_field_name(const char *name)
{
	return wisp_is_event_name(name) && !name[strspn(name, WISP_NAME_CHARACTERS)];
}

/* Whether @field puts a field of that name in the trace. */
static inline bool wisp_field_takes(const struct wisp_field *field, const char *name)
{
	return !strcmp(name, field->name) || wisp_is_length_of(name, field) ||
	       (!field->count && wisp_is_derived(name, field, "_cut"));
}

/* Whether a trace can hold the visible fields' names, with those that sequences add. */
static inline bool wisp_description_names_valid(struct wisp_description description)
{
	for (u32 i = 0; i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);
		struct wisp_description later = description;

		if (field.scalar & WISP_SCALAR_HIDDEN)
			continue;
		if (!wisp_is_field_name(field.name) ||
		    (field.shape == WISP_SHAPE_SEQUENCE &&
		     strlen(field.name) + strlen("__length") > WISP_NAME_MAX))
			return false;
		for (u32 j = i + 1; j < description.header.fields; j++) {
			struct wisp_field other = wisp_field_next(&later);

			if (!(other.scalar & WISP_SCALAR_HIDDEN) &&
			    (wisp_field_takes(&field, other.name) ||
			     wisp_field_takes(&other, field.name)))
				return false;
		}
	}
	return wisp_is_event_name(description.name);
}

/* How many bytes the field takes among a probe's arguments. */
static inline u32 wisp_argument_size(const struct wisp_field *field)
{
	if (field->shape == WISP_SHAPE_SCALAR)
		return field->scalar & WISP_SCALAR_SIZE;
	return field->shape == WISP_SHAPE_SEQUENCE ? 2 * sizeof(u64) : sizeof(u64);
}

#endif
