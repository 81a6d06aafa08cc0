/* SPDX-License-Identifier: MIT */
/*
 * Each struct of the model has a table of its members. From that table it is parsed and validated,
 * written as JSON, copied and freed; ctl/xml/ takes its numbers from the same table. A struct owns
 * all that its members point to.
 */
#ifndef WISP_COMMON_MODEL_CODEC_H
#define WISP_COMMON_MODEL_CODEC_H

#include "common/base/json.h"
#include "common/base/string_list.h"

/* A struct's members as if they were the enclosing struct's own, and the whole of it as @name. */
#define EMBED(tag, name)         \
	union {                  \
		struct tag name; \
		struct tag;      \
	}

/* For where a value of 0 differs from none. */
#define MAYBE(type)         \
	struct {            \
		type value; \
		bool given; \
	}

typedef VECTOR(s64) number_list;

/*
 * A request leaves out defaults, and is validated. A result spells them out, and its reader skips
 * any member that it does not understand.
 */
enum json_form {
	AS_REQUEST = 1,
	AS_RESULT = 2,
};

enum member_type {
	MEMBER_BOOL,
	MEMBER_UNSIGNED,
	MEMBER_SIGNED,
	MEMBER_REAL,
	MEMBER_STRING,
	MEMBER_ENUM,	/* by its name in `names` */
	MEMBER_KIND,	/* a pointer to a rule_kind, by its name */
	MEMBER_CONTEXT, /* a pointer to a context, by its name */
	MEMBER_JSON,	/* a JSON object whose keys mean nothing to the model */
	MEMBER_STRUCT,	/* a struct of `model` */
	MEMBER_POINTER, /* to such a struct, or NULL */
};

enum member_flags {
	NOT_IN_REQUEST = AS_REQUEST,
	NOT_IN_RESULT = AS_RESULT,
	IS_REQUIRED = 1 << 2,
	IS_SPARSE = 1 << 3, /* even a result leaves out its default, unless `keys` names it */
	IS_MAYBE = 1 << 4,  /* it is the `value` of a MAYBE() */
	IS_LIST = 1 << 5,   /* a vector of strings, pointers or s64 */
	IS_PAIRS = 1 << 6,  /* a list of "NAME=VALUE", which in JSON is an object */
	IS_FLAT = 1 << 7,   /* a struct whose members stand among its parent's in JSON */
	IS_LOSSY = 1 << 8,  /* a string that is sent even if it is not UTF-8 */
};

struct enum_names {
	const char *const *names; /* ends with NULL */
	const char *refusal;	  /* a format, for any other name */
};

struct model_member {
	const char *key;
	u16 offset;
	u16 size;
	enum member_type type;
	u32 flags; /* of enum member_flags */
	const struct model *model;
	const struct enum_names *names;
	const char *xml;  /* a number's element in LTTng's XML, as PARENT/CHILD if need be */
	bool is_duration; /* in nanoseconds here, and in microseconds there */
};

#define MEMBER_AS(key, tag, field, type, ...)                                                      \
	{                                                                                          \
		key, offsetof(struct tag, field), sizeof(((struct tag *)0)->field), MEMBER_##type, \
			__VA_ARGS__                                                                \
	}
#define MEMBER(tag, field, type, ...) MEMBER_AS(#field, tag, field, type, __VA_ARGS__)

struct model {
	const char *name; /* for messages */
	size_t size;
	const struct model_member *members; /* ends with an empty one */
	const void *defaults;		    /* NULL if all are zero */
	int (*check)(const void *object);   /* optional, for what the members' types cannot say */
	size_t skipped;			    /* how many of the first members are left out of JSON */
};

#define model_for_each(member, model) \
	for (const struct model_member *member = (model)->members; member->key; member++)

void *model_new(const struct model *model);
/* Overwrites @to. */
void model_copy(const struct model *model, void *to, const void *from);
void *model_clone(const struct model *model, const void *object);
/* Frees what @object owns. model_delete() also frees the object, and takes NULL. */
void model_release(const struct model *model, void *object);
void model_delete(const struct model *model, void *object);
bool model_is_default(const struct model *model, const void *object);

/*
 * Replaces the members of @object that @json has; null counts as missing. @object must be released
 * even after a failure. Unless @keys is NULL, it lists the members to take, with spaces between.
 */
int model_parse(const struct model *model, void *object, const json_t *json, enum json_form form,
		const char *keys);
/* Adds to the object @json, and returns it. */
json_t *model_write(const struct model *model, const void *object, json_t *json,
		    enum json_form form, const char *keys);

static inline json_t *model_result(const struct model *model, const void *object)
{
	return model_write(model, object, json_object(), AS_RESULT, NULL);
}

/* For an integer member. Setting it also marks a MAYBE() as given. */
s64 member_get(const struct model_member *member, const void *object);
void member_set(const struct model_member *member, void *object, s64 value);
bool member_is_default(const struct model *model, const struct model_member *member,
		       const void *object);

/* The number of @name, or a failure. */
int enum_parse(const struct enum_names *names, const char *name);

#endif
