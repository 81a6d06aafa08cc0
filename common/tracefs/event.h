/* SPDX-License-Identifier: MIT */
/*
 * A kernel event as wisp records it: its fields, each with the steps of core/fetch.h that make it,
 * and the places in the kernel that it comes from. An event owns all that it points to.
 */
#ifndef WISP_COMMON_TRACEFS_EVENT_H
#define WISP_COMMON_TRACEFS_EVENT_H

#include "common/base/memory.h"
#include "common/model/context.h"
#include "core/ioctl.h"
#include "core/type.h"

#define KERNEL_NAME_MAX 64
#define KERNEL_FIELD_STEPS_MAX 8
#define KERNEL_SEQUENCE_OF(scalar) WISP_SEQUENCE_OF(scalar, sizeof(u32))

struct kernel_field {
	char name[KERNEL_NAME_MAX];
	struct wisp_type type;
	u32 step_count;
	struct wisp_step steps[KERNEL_FIELD_STEPS_MAX];
};

typedef VECTOR(struct kernel_field) kernel_fields;

struct kernel_event {
	char *name;
	kernel_fields fields;
	struct wisp_place place;
	VECTOR(u32) more_numbers; /* further places, equal to `place` but for `number` */
	u16 subjects[WISP_SUBJECTS_MAX];
	bool ownerless; /* see core/recipe.h */
	bool launches;
};

void kernel_event_free(struct kernel_event *event);
#define autoevent __attribute__((cleanup(kernel_event_free)))

/* Appends a field that has no steps yet. */
struct kernel_field *kernel_field_add(kernel_fields *fields, const char *name,
				      struct wisp_type type);
/* Appends an integer that is copied as it is from offset @from. */
struct kernel_field *kernel_integer_add(kernel_fields *fields, const char *name, u32 from,
					u16 scalar);
/* Appends an integer that holds @fact, an enum wisp_fact. */
void kernel_fact_add(kernel_fields *fields, const char *name, u32 fact, u16 scalar);
/* The new step's mask keeps every bit. */
struct wisp_step *kernel_step_add(struct kernel_field *field, enum wisp_step_kind kind, u32 from,
				  u32 size);

const struct kernel_field *kernel_field_find(const kernel_fields *fields, const char *name);

/* Appends its field, or fails if kernel events lack it. */
int kernel_context_add(kernel_fields *fields, const struct context *context);

#endif
