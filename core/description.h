/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Parses the event descriptions that <wisp/probe-abi.h> defines. Check `rest.failed` after the
 * last field. Names are borrowed from the description.
 */
#ifndef WISP_CORE_DESCRIPTION_H
#define WISP_CORE_DESCRIPTION_H

#include "core/cursor.h"
#include "core/type.h"

#define WISP_DESCRIPTION_BYTES_MAX 65536
#define WISP_NAME_MAX 4095
#define WISP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct wisp_description {
	struct wisp_description_header header;
	const char *name;
	struct cursor rest;
};

struct wisp_field {
	struct wisp_type type; /* `count` is as in the description: see enum wisp_shape */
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

/* For a description whose own `size` is known to be right. */
static inline struct wisp_description wisp_description_at(const void *bytes)
{
	return wisp_description_open(bytes, ((const struct wisp_description_header *)bytes)->size);
}

static inline struct wisp_label wisp_label_next(struct cursor *labels)
{
	struct wisp_label label;

	label.first = cursor_get(labels, s64);
	label.last = cursor_get(labels, s64);
	label.name = cursor_string(labels);
	return label;
}

static inline bool wisp_described_type_valid(struct wisp_type type)
{
	u32 size = wisp_item_size(type);

	if (!wisp_is_word_size(size) || (type.scalar & WISP_SCALAR_FLOAT && size < sizeof(float)))
		return false;
	if (type.shape == WISP_SHAPE_SEQUENCE)
		return !type.count || wisp_is_word_size(type.count);
	if (type.shape == WISP_SHAPE_ARRAY)
		return (u64)type.count * size <= WISP_ARRAY_BYTES_MAX;
	return type.shape < WISP_SHAPE_SEQUENCE;
}

static inline struct wisp_field wisp_field_next(struct wisp_description *description)
{
	struct cursor *rest = &description->rest;
	struct wisp_field field = {};

	field.type.shape = cursor_get(rest, u8);
	field.type.scalar = cursor_get(rest, u16);
	field.type.count = cursor_get(rest, u32);
	field.name = cursor_string(rest);
	field.labels = *rest;
	for (u32 i = 0;
	     field.type.shape == WISP_SHAPE_SCALAR && i < field.type.count && !rest->failed; i++)
		wisp_label_next(rest);
	rest->failed |= !wisp_described_type_valid(field.type);
	return field;
}

/* Whether @name is _FIELD and @suffix: a field that the trace adds beside a sequence. */
static inline bool wisp_is_derived(const char *name, const struct wisp_field *field,
				   const char *suffix)
{
	size_t length = strlen(field->name);

	return field->type.shape == WISP_SHAPE_SEQUENCE && *name == '_' &&
	       !strncmp(name + 1, field->name, length) && !strcmp(name + 1 + length, suffix);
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
	return !strcmp(name, field->name) || wisp_is_derived(name, field, "_length") ||
	       (!field->type.count && wisp_is_derived(name, field, "_cut"));
}

/* Whether a trace can hold the visible fields' names, with those that sequences add. */
static inline bool wisp_description_names_valid(struct wisp_description description)
{
	for (u32 i = 0; i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);
		struct wisp_description later = description;

		if (field.type.scalar & WISP_SCALAR_HIDDEN)
			continue;
		if (!wisp_is_field_name(field.name) ||
		    (field.type.shape == WISP_SHAPE_SEQUENCE &&
		     strlen(field.name) + strlen("__length") > WISP_NAME_MAX))
			return false;
		for (u32 j = i + 1; j < description.header.fields; j++) {
			struct wisp_field other = wisp_field_next(&later);

			if (!(other.type.scalar & WISP_SCALAR_HIDDEN) &&
			    (wisp_field_takes(&field, other.name) ||
			     wisp_field_takes(&other, field.name)))
				return false;
		}
	}
	return wisp_is_event_name(description.name);
}

/* How many bytes the field takes among a probe's arguments. */
static inline u32 wisp_argument_size(struct wisp_type type)
{
	if (type.shape == WISP_SHAPE_SCALAR)
		return wisp_item_size(type);
	return type.shape == WISP_SHAPE_SEQUENCE ? 2 * sizeof(u64) : sizeof(u64);
}

/* A field, and where it is among a probe's arguments. */
struct wisp_located_field {
	struct wisp_type type;
	u32 offset;
};

/* Finds the field that a filter names, which may be a sequence's _NAME_length. */
static inline bool wisp_description_locate(struct wisp_description description, const char *name,
					   struct wisp_located_field *found)
{
	for (u32 i = 0, offset = 0; i < description.header.fields; i++) {
		struct wisp_field field = wisp_field_next(&description);

		if (!strcmp(field.name, name)) {
			*found = (struct wisp_located_field){ field.type, offset };
			return true;
		}
		if (wisp_is_derived(name, &field, "_length")) {
			*found = (struct wisp_located_field){ WISP_SCALAR_OF(8),
							      offset + sizeof(u64) };
			return true;
		}
		offset += wisp_argument_size(field.type);
	}
	return false;
}

#endif
