// SPDX-License-Identifier: MIT
/* <wisp/dynamic.h>: builds at run time what WISP_EVENT builds at compile time. */
#include <wisp/dynamic.h>
#include <wisp/probe-site.h>

#include "core/description.h"
#include "ust/arena.h"

#define DESCRIPTION_MAX 4096

struct type {
	const char *name;
	u8 shape;
	u16 scalar;
};

#define NUMBERS(letter, flags)                                   \
	{ letter "8", WISP_SHAPE_SCALAR, 1 | (flags) },          \
		{ letter "16", WISP_SHAPE_SCALAR, 2 | (flags) }, \
		{ letter "32", WISP_SHAPE_SCALAR, 4 | (flags) }, \
	{                                                        \
		letter "64", WISP_SHAPE_SCALAR, 8 | (flags)      \
	}

static const struct type types[] = {
	NUMBERS("u", 0),
	NUMBERS("s", WISP_SCALAR_SIGNED),
	NUMBERS("x", WISP_SCALAR_HEX),
	{ "f32", WISP_SHAPE_SCALAR, 4 | WISP_SCALAR_FLOAT },
	{ "f64", WISP_SHAPE_SCALAR, 8 | WISP_SCALAR_FLOAT },
	{ "ptr", WISP_SHAPE_SCALAR, 8 | WISP_SCALAR_HEX },
	{ "str", WISP_SHAPE_STRING, 1 | WISP_SCALAR_TEXT },
	{ "text", WISP_SHAPE_SEQUENCE, 1 | WISP_SCALAR_TEXT },
	{ "bytes", WISP_SHAPE_SEQUENCE, 1 | WISP_SCALAR_HEX },
};

struct wisp_probe {
	struct wisp_event event;
	u32 field_count;
	const struct type *types[WISP_FIELDS_MAX];
};

struct word {
	const char *start;
	size_t length;
};

struct builder {
	struct wisp_probe probe;
	u32 size;
	u8 bytes[DESCRIPTION_MAX];
};

static struct word take_word(const char **text)
{
	struct word word = { *text + strspn(*text, " \t\n") };

	word.length = strspn(word.start, WISP_NAME_CHARACTERS);
	*text = word.start + word.length;
	*text += strspn(*text, " \t\n");
	return word;
}

static bool word_is(struct word word, const char *text, size_t length)
{
	return word.length == length && !memcmp(word.start, text, length);
}

static bool put(struct builder *builder, const void *bytes, size_t size)
{
	if (size > DESCRIPTION_MAX - builder->size)
		return false;
	memcpy(builder->bytes + builder->size, bytes, size);
	builder->size += size;
	return true;
}

static bool put_field(struct builder *builder, const char **text)
{
	struct word type_name = take_word(text), name = take_word(text);
	u32 number = builder->probe.field_count++, no_count = 0;
	const struct type *type = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (word_is(type_name, types[i].name, strlen(types[i].name)))
			type = &types[i];
	if (!type || !name.length || number == WISP_FIELDS_MAX)
		return false;
	builder->probe.types[number] = type;
	return put(builder, &type->shape, sizeof(type->shape)) &&
	       put(builder, &type->scalar, sizeof(type->scalar)) &&
	       put(builder, &no_count, sizeof(no_count)) && put(builder, name.start, name.length) &&
	       put(builder, "", 1);
}

static bool describe(struct builder *builder, const char *name, const char *fields, int level)
{
	const char *colon = strchr(name, ':');

	builder->size = sizeof(struct wisp_description_header);
	if (!colon || colon == name || !colon[1] || level < 0 || level > WISP_DEBUG ||
	    !put(builder, name, strlen(name) + 1))
		return false;
	for (fields += strspn(fields, " \t\n"); *fields; fields += *fields == ',')
		if (!put_field(builder, &fields) || (*fields && *fields != ','))
			return false;
	*(struct wisp_description_header *)builder->bytes =
		(struct wisp_description_header){ WISP_ABI_VERSION, level,
						  builder->probe.field_count, builder->size };
	return wisp_description_names_valid(wisp_description_open(builder->bytes, builder->size));
}

int wisp_probe_define(const char *name, const char *fields, int level, struct wisp_probe **result)
{
	struct builder builder = {};
	struct wisp_probe *probe;
	u32 description, offset;

	if (!name || !describe(&builder, name, fields ?: "", level))
		return -EINVAL;
	description = arena_store(builder.bytes, builder.size);
	offset = arena_store_private(&builder.probe, sizeof(builder.probe));
	if (!description || !offset)
		return -ENOMEM;
	*result = probe = (struct wisp_probe *)arena_at(offset);
	probe->event = (struct wisp_event)WISP_EVENT_INIT(probe->event, arena_at(description));
	return 0;
}

int wisp_probe_enabled(struct wisp_probe *probe)
{
	static const u16 no_semaphore;

	return wisp_wanted_(&probe->event, &no_semaphore, NULL);
}

void wisp_probe_fire(struct wisp_probe *probe, const union wisp_argument *arguments)
{
	u64 packed[2 * WISP_FIELDS_MAX + 1];
	u8 *to = (u8 *)packed;

	if (!wisp_probe_enabled(probe))
		return;
	for (u32 i = 0; i < probe->field_count; i++) {
		struct wisp_field field = { probe->types[i]->shape, probe->types[i]->scalar };
		u32 size = wisp_argument_size(&field);
		float single;

		if (field.scalar == (sizeof(single) | WISP_SCALAR_FLOAT)) {
			single = arguments->real;
			memcpy(to, &single, size);
		} else {
			memcpy(to, arguments, size);
		}
		to += size;
		arguments += round_up(size, sizeof(*arguments)) / sizeof(*arguments);
	}
	wisp_emit_(&probe->event, packed);
}
