/* SPDX-License-Identifier: MIT */
/*
 * A sub-trace's parsed CTF 1.8 metadata: types, streams, event classes and the clock. The schema
 * owns all of it. Nothing moves or is freed while the schema lives, even as the metadata grows.
 *
 * Each event's layout is compiled once. It is cut into parts after every field of variable size,
 * so that decoding an event only finds where its parts start, and a field lies at a fixed offset
 * in its part:
 *
 *   | vpid vtid size path....\0 | flags _args_length args....... | ret |
 *   ^ part 0                    ^ part 1                         ^ part 2
 *
 * An event that this cannot describe, such as one that starts inside a byte, is walked instead.
 * Its numbers are then copied to part 0, a word for each, and two parts frame each other field.
 */
#ifndef WISP_READER_SCHEMA_H
#define WISP_READER_SCHEMA_H

#include "common/base/inode.h"
#include "reader/pool.h"

#define TYPE_DEPTH_MAX 16
#define TYPE_WEIGHT_MAX 65536
#define EVENT_PARTS_MAX 255
#define EVENT_ID_MAX 0xfffff
#define METADATA_SIZE_MAX (256 << 20)
#define UUID_SIZE 16

enum type_kind {
	TYPE_INTEGER, /* an enumeration if it has labels */
	TYPE_FLOAT,
	TYPE_STRING,
	TYPE_ARRAY, /* a sequence if it has a selector */
	TYPE_STRUCT,
	TYPE_VARIANT,
	TYPE_WIDE,    /* an integer of over 64 bits */
	TYPE_PADDING, /* a bit field without a name */
};

enum byte_order {
	ORDER_NATIVE,
	ORDER_LITTLE,
	ORDER_BIG,
};

/* The structures that make up a packet and an event, in their order. */
enum scope_kind {
	SCOPE_PACKET_HEADER,
	SCOPE_PACKET_CONTEXT,
	SCOPE_EVENT_HEADER,
	SCOPE_STREAM_CONTEXT,
	SCOPE_EVENT_CONTEXT,
	SCOPE_PAYLOAD,
	SCOPE_COUNT,
	SCOPE_NEAREST = SCOPE_COUNT,
};

/* Names the earlier field that holds a sequence's length or a variant's tag. */
struct selector {
	const char *path; /* dotted, relative to `scope`; NULL if there is none */
	enum scope_kind scope;
	const struct type *owner; /* the enclosing struct that has the path's first name */
};

struct member {
	const char *name; /* NULL for padding */
	const struct type *type;
	const char *written; /* the name as in the metadata, with any leading underscore */
};

typedef VECTOR(struct member) member_list;

struct label {
	const char *name;
	u64 first;
	u64 last;
};

struct type {
	enum type_kind kind;
	enum byte_order order;
	u32 bits;
	u32 align; /* in bits */
	u32 base;
	u32 exponent_bits;
	u32 unit; /* for a C bit field: the bits of its storage unit; else 0 */
	bool is_signed;
	bool is_text;	   /* a character, or an array of them */
	bool has_bits;	   /* it may end inside a byte */
	const char *clock; /* the clock that a number in it is mapped to, or NULL */
	bool needs_walk;   /* an event that has it cannot be compiled */
	u32 depth;
	u32 weight; /* how many types it is made of */
	u64 length;
	struct selector selector;
	const struct type *original; /* the struct that this one was copied from, or itself */
	const struct type *element;
	member_list members;
	VECTOR(struct label) labels;
};

/* How a field is read. */
enum field_form {
	FORM_WORD,   /* an integer of whole little-endian bytes */
	FORM_NUMBER, /* any other integer, or a float */
	FORM_TEXT,
	FORM_WORDS, /* an array or sequence of FORM_WORD */
	FORM_NESTED,
};

struct field {
	u32 offset; /* in its part */
	u8 part;
	u8 form;
	u8 shift; /* 64 minus the width in bits */
	u8 bit;	  /* where FORM_NUMBER starts in its first byte */
	bool is_signed;
	bool is_context;
	bool is_length; /* it is only a sequence's length, so printers omit it */
	bool big_endian;
	u32 size; /* in bytes; 0 if it ends its part */
	const char *name;
	const struct type *type;
};

/* How to get from the start of one part to the next. */
struct decode_step {
	enum {
		STEP_ALIGN,
		STEP_STRING,
		STEP_SEQUENCE,
		STEP_WALK,
	} kind;
	u32 fixed;		   /* bytes before the variable piece */
	u32 unit;		   /* the alignment, or an element's size */
	const struct field *field; /* the sequence's length, or the field to walk */
};

struct event_class {
	u32 tail;  /* the size of the last part */
	u32 index; /* among the classes of the whole trace */
	VECTOR(struct decode_step) steps;
	VECTOR(struct field) fields; /* contexts first */
	const char *name;
	bool is_walked;
	const struct schema *schema;
	const struct stream_class *stream;
	u64 id;
	u64 stream_id;
	bool names_its_stream;
	const struct type *context;
	const struct type *payload;
};

/* The compact event header of wisp and LTTng: a short id and time, or an escape and full ones. */
struct header_plan {
	bool usable;
	u8 id_bits;
	u8 short_size;
	u8 long_size;
	u8 long_id_offset;
	u64 id_mask; /* also the escape */
	u64 time_mask;
	u64 long_id_mask;
};

struct ring_count {
	u64 with_records;
	u64 alone;
};

/* State of snapshot_losses.c. The vectors are indexed by ring. */
struct snapshot_losses {
	struct stream_class *first; /* in the earliest snapshot; NULL if there is only one */
	u32 identity;
	VECTOR(struct ring_count) rings;
	VECTOR(u64) most; /* only in `first`: the highest count in any snapshot */
};

struct stream_class {
	u64 id;
	u64 opened; /* in cycles: when wisp made its rings or began the chunk, if known */
	struct snapshot_losses losses;
	struct header_plan plan;
	const struct schema *schema;
	u64 frequency;
	s64 origin;		  /* of its clock, relative to the schema's */
	bool is_walked;		  /* then all its events are walked too */
	bool packet_times_differ; /* packets use another clock, so their times are ignored */
	u64 first_id;		  /* the id of an event whose header has none */
	VECTOR(struct event_class *) by_id;
	VECTOR(struct event_class *) compiled_by_id; /* those that are not walked */
	bool has_placeholder; /* it declares CTF_PLACEHOLDER, which is not a real class */
	const struct type *packet_context;
	const struct type *event_header;
	const struct type *event_context;
};

struct setting {
	const char *name;
	const char *value;
};

typedef VECTOR(struct setting) setting_list;

struct clock {
	const char *name;
	const char *uuid;
	u64 frequency;
	s64 origin;
};

struct schema {
	struct inode inode; /* of the folder */
	char *folder;
	const char *host;
	u32 host_index;
	bool is_indexed; /* `host_index` is set, and streams may be using the schema */
	bool is_checked; /* it has been checked for missing stream files */
	bool is_wisp;	 /* wisp wrote it */
	bool unfinished; /* its writer is active or was killed, so files may end anywhere */
	bool big_endian;
	bool has_uuid;
	u8 uuid[UUID_SIZE];
	u32 uuid_end;		/* the offset of the uuid's end in a packet header, or 0 */
	const char *clock_uuid; /* or NULL */
	u64 frequency;		/* of its first stream's clock, as is `origin` */
	s64 origin;		/* the clock's zero, in nanoseconds since 1970 */
	const struct type *packet_header;
	setting_list environment;
	VECTOR(struct stream_class *) streams;
	VECTOR(struct event_class *) events;

	/* The parser's state. */
	u64 file_size;
	size_t parsed;	 /* bytes of text */
	size_t preamble; /* bytes before the first stream, or 0 until there is one */
	size_t compiled; /* event classes */
	size_t compiled_streams;
	s64 declared_origin; /* `origin` before a host's clock offset is added */
	bool has_trace_block;
	VECTOR(struct clock) clocks;
	member_list aliases;
	struct pool pool;
};

/*
 * Parses what FOLDER/metadata has gained since the last call. On failure, the declarations before
 * the error remain usable, and `parsed` is the error's offset.
 */
int schema_load(struct schema *schema);
/* Fails if a newer wisp wrote the sub-trace in a format that this one would misread. */
int schema_check_format(const struct schema *schema);
void schema_free(void *schema);

struct stream_class *schema_stream(const struct schema *schema, u64 id);
/* The stream id of an event or a packet that states none. */
u64 schema_only_stream(const struct schema *schema);
/* The value of an entry of `env`; or NULL. */
#define schema_setting(schema, name) settings_find(&(schema)->environment, name)

/* NULL if there is none. */
const struct field *class_field(const struct event_class *class, const char *name);
const struct field *class_context(const struct event_class *class, const char *name);

/* Finds a field, or else a context, by name. "$ctx.NAME" finds only a context. */
const struct field *class_lookup(const struct event_class *class, const char *name);

/* The label of an enumeration's value, or NULL. */
const char *type_label(const struct type *type, u64 value);

/* Unsigned distances order signed ranges correctly too. */
static inline bool label_covers(const struct label *label, u64 value)
{
	return value - label->first <= label->last - label->first;
}

static inline u64 mask_of(u32 bits)
{
	return ~0ULL >> (64 - bits);
}

static inline bool type_is_single(const struct type *type)
{
	return type->bits == 32 && type->exponent_bits == 8;
}

static inline bool type_is_big_endian(const struct type *type, const struct schema *schema)
{
	return type->order == ORDER_NATIVE ? schema->big_endian : type->order == ORDER_BIG;
}

/* Private to reader/. */
int schema_parse(struct schema *schema, const char *text, size_t size);
int class_compile(struct event_class *class);
/* Each returns the first entry with that name, or NULL. */
const char *settings_find(const setting_list *settings, const char *name);
const struct type *members_find(const member_list *members, const char *name);
/* The field that @type's selector names, among the first @count; or NULL. */
struct field *class_selected(const struct event_class *class, size_t count,
			     const struct type *type);
void header_compile(struct stream_class *stream);
void clock_choose(struct schema *schema, struct stream_class *stream);

/* In CTF, a leading underscore only escapes a name that might be a keyword. */
static inline const char *bare_name(const char *name)
{
	return name + (*name == '_');
}

static inline bool path_starts_with(const char *path, const char *name)
{
	size_t length = strlen(name);

	return !strncmp(path, name, length) && (!path[length] || path[length] == '.');
}

#endif
