// SPDX-License-Identifier: MIT
/* <wisp/dynamic.h>: builds at run time what WISP_EVENT builds at compile time. */
#include <wisp/dynamic.h>
#include <wisp/probe-site.h>

#include "core/description.h"
#include "ust/arena.h"

#define DESCRIPTION_MAX 4096

struct wisp_probe {
	struct wisp_event event;
	u32 field_count;
	const struct wisp_type *types[WISP_FIELDS_MAX];
};

struct field_word {
	const char *start;
	size_t length;
};

struct builder {
	struct wisp_probe probe;
	u32 size;
	u8 bytes[DESCRIPTION_MAX];
};

static struct field_word take_word(const char **text)
{
	struct field_word word = { *text + strspn(*text, " \t\n") };

	word.length = strspn(word.start, WISP_NAME_CHARACTERS);
	*text = word.start + word.length;
	*text += strspn(*text, " \t\n");
	return word;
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
	struct field_word type_name = take_word(text), name = take_word(text);
	u32 number = builder->probe.field_count++;
	const struct wisp_type *type = NULL;

	for (u32 i = 0; i < WISP_NAMED_TYPES; i++)
		if (strlen(wisp_named_type(i)->name) == type_name.length &&
		    !memcmp(wisp_named_type(i)->name, type_name.start, type_name.length))
			type = &wisp_named_type(i)->type;
	if (!type || !name.length || number == WISP_FIELDS_MAX)
		return false;
	builder->probe.types[number] = type;
	return put(builder, &type->shape, sizeof(type->shape)) &&
	       put(builder, &type->scalar, sizeof(type->scalar)) &&
	       put(builder, &type->count, sizeof(type->count)) &&
	       put(builder, name.start, name.length) && put(builder, "", 1);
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
	return wisp_description_names_valid(wisp_description_at(builder->bytes));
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
		u32 size = wisp_argument_size(*probe->types[i]);
		float single;

		if (probe->types[i]->scalar == (sizeof(single) | WISP_SCALAR_FLOAT)) {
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
