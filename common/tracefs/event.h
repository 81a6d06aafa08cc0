/* SPDX-License-Identifier: MIT */
/*
 * A kernel event as wisp records it: its fields, each with the steps of core/fetch.h that make it,
 * and the places in the kernel that it comes from. An event owns all that it points to.
 */
#ifndef WISP_COMMON_TRACEFS_EVENT_H
#define WISP_COMMON_TRACEFS_EVENT_H

#include "common/base/memory.h"
#include "core/ioctl.h"

#define KERNEL_NAME_MAX 64
#define KERNEL_FIELD_STEPS_MAX 8

enum kernel_shape {
	KERNEL_INTEGER,
	KERNEL_ARRAY,	 /* `count` integers */
	KERNEL_SEQUENCE, /* a u32 count of integers */
	KERNEL_TEXT,	 /* `count` bytes, or fewer and a NUL */
	KERNEL_STRING,
	KERNEL_STRINGS, /* a u32 count of strings */
};

struct kernel_field {
	char name[KERNEL_NAME_MAX];
	enum kernel_shape shape;
	u32 size; /* of an integer */
	u32 count;
	bool is_signed;
	bool hex;
	u32 step_count;
	struct wisp_step steps[KERNEL_FIELD_STEPS_MAX];
};

typedef VECTOR(struct kernel_field) kernel_fields;

struct kernel_event {
	char *name;
	kernel_fields fields;
	struct wisp_place place;
	VECTOR(u32) more_numbers; /* of places that differ from that one in `number` alone */
	u16 subjects[WISP_SUBJECTS_MAX];
	bool ownerless; /* see core/recipe.h */
	bool launches;
};

void kernel_event_free(struct kernel_event *event);
#define autoevent __attribute__((cleanup(kernel_event_free)))

/* Appends a field that has no steps yet. */
struct kernel_field *kernel_field_add(kernel_fields *fields, const char *name,
				      enum kernel_shape shape, u32 size);
/* Appends an integer that is copied as it is from offset @from. */
struct kernel_field *kernel_integer_add(kernel_fields *fields, const char *name, u32 from, u32 size,
					bool is_signed);
/* The new step's mask keeps every bit. */
struct wisp_step *kernel_step_add(struct kernel_field *field, enum wisp_step_kind kind, u32 from,
				  u32 size);

const struct kernel_field *kernel_field_find(const kernel_fields *fields, const char *name);

/* For people: u32, x64, char[16], string, u8[]. The caller frees it. */
char *kernel_field_type(const struct kernel_field *field);

/* The contexts by number, and NULL past the last. */
const char *kernel_context_name(size_t number);
/* Appends the context of that name. */
int kernel_context_add(kernel_fields *fields, const char *name);

#endif
