/* SPDX-License-Identifier: MIT */
/*
 * What one type of event holds, for whoever writes a trace. Every source describes its events
 * and contexts this way. Fields are packed, without alignment. A schema owns all its parts.
 */
#ifndef WISP_COMMON_CTF_SCHEMA_H
#define WISP_COMMON_CTF_SCHEMA_H

#include "common/base/json.h"
#include "common/base/memory.h"
#include "core/cursor.h"
#include "core/type.h"

#define CTF_NO_LEVEL (-1)

struct ctf_label {
	char *name;
	s64 first;
	s64 last;
};

/* A sequence is only its items: the field before it is its length. */
struct ctf_field {
	char *name;
	struct wisp_type type;
	VECTOR(struct ctf_label) labels;
};

struct ctf_schema {
	char *name;
	int level;
	VECTOR(struct ctf_field) fields;
};

struct ctf_schema *ctf_schema_new(const char *name);
void ctf_schema_free(struct ctf_schema *schema);
DEFINE_CLEANUP(struct ctf_schema, ctf_schema_free)
#define autoschema __attribute__((cleanup(cleanup_ctf_schema_free)))

/*
 * Each copies @name and returns the new field, which is valid until the next is added. A sequence
 * is preceded by the field _NAME_length.
 */
struct ctf_field *ctf_add(struct ctf_schema *schema, const char *name, struct wisp_type type);
struct ctf_field *ctf_add_scalar(struct ctf_schema *schema, const char *name, u16 scalar);
struct ctf_field *ctf_add_string(struct ctf_schema *schema, const char *name);
void ctf_add_label(struct ctf_field *field, const char *name, s64 first, s64 last);

/* Fails for what a CTF reader would refuse, such as a repeated name. */
int ctf_schema_check(const struct ctf_schema *schema);

/* From a probe's description, which need not be trusted. NULL if that is malformed. */
struct ctf_schema *ctf_schema_of_description(const void *bytes, size_t size);

/* Moves @record past a field that is not a scalar. @previous is the value of the one before. */
void ctf_field_skip(const struct ctf_field *field, u64 previous, struct cursor *record);
/* Moves @record past these fields. */
void ctf_schema_skip(const struct ctf_schema *schema, struct cursor *record);

/*
 * Where a field is in a record: at a fixed offset, or past some fields of variable size from there.
 * It borrows from the schema.
 */
struct ctf_position {
	u32 offset;
	const struct ctf_field *first; /* the field at that offset */
	const struct ctf_field *field;
};

/* Returns false if there is no such field. */
bool ctf_schema_locate(const struct ctf_schema *schema, const char *name,
		       struct ctf_position *position);
/* The field's own bytes. */
struct cursor ctf_field_bytes(const struct ctf_position *position, struct cursor record);

/* How people are shown a type. */
enum ctf_notation {
	CTF_AS_PROBE,  /* as in <wisp/probe.h>: str, text, array(u8, 4), sequence(u8) */
	CTF_AS_KERNEL, /* as in C: string, char[16], u8[4], u8[] */
};

/* The caller frees it. */
char *ctf_type_name(struct wisp_type type, enum ctf_notation notation);

/* {"name", "level", "fields": [{"name", "type"}]}, with types spelled as in <wisp/probe.h>. */
json_t *ctf_schema_json(const struct ctf_schema *schema);

#endif
