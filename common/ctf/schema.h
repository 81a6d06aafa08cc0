/* SPDX-License-Identifier: MIT */
/*
 * What one type of event holds, for whoever writes a trace. Every source describes its events
 * and contexts this way. Fields are packed, without alignment. A schema owns all its parts.
 */
#ifndef WISP_COMMON_CTF_SCHEMA_H
#define WISP_COMMON_CTF_SCHEMA_H

#include <wisp/probe-abi.h>

#include "common/base/json.h"
#include "common/base/memory.h"
#include "core/cursor.h"

#define CTF_NO_LEVEL (-1)
#define CTF_STRINGS 0 /* as the scalar of a sequence: its items are strings */

struct ctf_label {
	char *name;
	s64 first;
	s64 last;
};

/* Unlike in a probe's description, a sequence is only its items: the field before counts them. */
struct ctf_field {
	char *name;
	enum wisp_shape shape;
	u16 scalar; /* a size in bytes, with WISP_SCALAR_ flags */
	u32 count;  /* of an array */
	VECTOR(struct ctf_label) labels;
};

struct ctf_schema {
	char *name;
	int level;
	VECTOR(struct ctf_field) fields;
};

struct ctf_schema *ctf_schema_new(const char *name);
void ctf_schema_free(struct ctf_schema *schema);
void ctf_schema_cleanup(struct ctf_schema **schema);
#define autoschema __attribute__((cleanup(ctf_schema_cleanup)))

/* Each copies @name and returns the new field, which is valid until the next is added. */
struct ctf_field *ctf_add_scalar(struct ctf_schema *schema, const char *name, u16 scalar);
struct ctf_field *ctf_add_string(struct ctf_schema *schema, const char *name);
struct ctf_field *ctf_add_array(struct ctf_schema *schema, const char *name, u16 scalar, u32 count);
/* Adds _NAME_length, of @length_size bytes, and then the items. */
struct ctf_field *ctf_add_sequence(struct ctf_schema *schema, const char *name, u16 scalar,
				   u32 length_size);
void ctf_add_label(struct ctf_field *field, const char *name, s64 first, s64 last);

/* Fails for what a CTF reader would refuse, such as a repeated name. */
int ctf_schema_check(const struct ctf_schema *schema);

/* From a probe's description, which need not be trusted. NULL if that is malformed. */
struct ctf_schema *ctf_schema_of_description(const void *bytes, size_t size);

/* Moves @record past a field that is not a scalar. @previous is the value of the one before. */
void ctf_field_skip(const struct ctf_field *field, u64 previous, struct cursor *record);
/* Moves @record past these fields. */
void ctf_schema_skip(const struct ctf_schema *schema, struct cursor *record);

/* {"name", "level", "fields": [{"name", "type"}]}, with types spelled as in <wisp/probe.h>. */
json_t *ctf_schema_json(const struct ctf_schema *schema);

#endif
