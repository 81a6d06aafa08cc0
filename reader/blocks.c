// SPDX-License-Identifier: MIT
/* Parses the top-level blocks of CTF metadata. A block takes effect only once it is complete. */
#include "common/base/units.h"
#include "common/ctf/metadata.h"
#include "core/ring.h"
#include "reader/lexer.h"

struct metadata_block {
	setting_list values;
	member_list types;
};

static u64 block_number(const struct metadata_block *block, const char *name)
{
	return strtoull(settings_find(&block->values, name) ?: "0", NULL, 0);
}

static bool parse_uuid(const char *text, u8 *uuid)
{
	for (int i = 0; i < UUID_SIZE; i++, text += 2) {
		text += *text == '-';
		if (strspn(text, "0123456789abcdefABCDEF") < 2 || !sscanf(text, "%2hhx", &uuid[i]))
			return false;
	}
	return true;
}

/* The offset of the uuid's end, or 0. It is fixed only if just integers come before it. */
static u32 find_uuid_end(const struct type *header)
{
	u32 bits = 0;

	vector_for_each(member, &header->members) {
		const struct type *type = member->type;

		bits = round_up(bits, type->align) + type->bits;
		if (string_is(member->name, "uuid") && type->length == UUID_SIZE && bits % 8 == 0 &&
		    type->element->bits == 8 && type->align <= 8)
			return bits / 8 + UUID_SIZE;
		if (type->kind != TYPE_INTEGER)
			break;
	}
	return 0;
}

static void take_trace(struct lexer *lexer, const struct metadata_block *block)
{
	struct schema *schema = lexer->schema;

	schema->has_trace_block = true;
	schema->big_endian = !string_is(settings_find(&block->values, "byte_order") ?: "le", "le");
	schema->has_uuid = parse_uuid(settings_find(&block->values, "uuid") ?: "", schema->uuid);
	schema->packet_header = members_find(&block->types, "packet.header");
	schema->uuid_end =
		schema->has_uuid && schema->packet_header && !schema->packet_header->needs_walk ?
			find_uuid_end(schema->packet_header) :
			0;
}

static void take_environment(struct lexer *lexer, const struct metadata_block *block)
{
	vector_for_each(setting, &block->values)
		*pool_vector_add(lexer->pool, &lexer->schema->environment) = *setting;
}

static void take_clock(struct lexer *lexer, const struct metadata_block *block)
{
	s64 frequency = block_number(block, "freq");
	s64 cycles = block_number(block, "offset");
	u64 seconds = block_number(block, "offset_s");
	struct clock *clock = pool_vector_add(lexer->pool, &lexer->schema->clocks);

	if (frequency <= 0)
		frequency = SECOND;
	seconds += cycles / frequency - (cycles % frequency < 0);
	cycles = cycles % frequency + (cycles % frequency < 0 ? frequency : 0);
	if (frequency != SECOND)
		cycles = 1e9 * cycles / frequency;
	*clock = (struct clock){ settings_find(&block->values, "name") ?: "",
				 settings_find(&block->values, "uuid"), frequency,
				 seconds * SECOND + cycles };
}

/* The clock that a field of @times is mapped to, as in "clock.NAME.value"; or NULL. */
static const struct clock *clock_of(const struct schema *schema, const struct type *times)
{
	const char *name = times && times->clock ? string_after(times->clock, "clock.") : NULL;

	vector_for_each(clock, &schema->clocks)
		if (name && string_is(string_after(name, clock->name), ".value"))
			return clock;
	return NULL;
}

void clock_choose(struct schema *schema, struct stream_class *stream)
{
	static const struct clock nanoseconds = { .frequency = SECOND };
	const struct clock *of_packets = clock_of(schema, stream->packet_context);
	const struct clock *clock = clock_of(schema, stream->event_header) ?: of_packets;

	if (!clock)
		clock = schema->clocks.count ? &schema->clocks.items[schema->clocks.count - 1] :
					       &nanoseconds;
	if (!schema->compiled_streams) {
		schema->clock_uuid = clock->uuid;
		schema->frequency = clock->frequency;
		schema->origin = schema->declared_origin = clock->origin;
	}
	stream->frequency = clock->frequency;
	stream->origin = (u64)clock->origin - schema->declared_origin;
	stream->packet_times_differ = of_packets && of_packets != clock;
}

static void take_stream(struct lexer *lexer, const struct metadata_block *block)
{
	struct stream_class *stream = pool_alloc(lexer->pool, sizeof(*stream));

	stream->id = block_number(block, "id");
	stream->packet_context = members_find(&block->types, "packet.context");
	stream->event_header = members_find(&block->types, "event.header");
	stream->event_context = members_find(&block->types, "event.context");
	*pool_vector_add(lexer->pool, &lexer->schema->streams) = stream;
}

static void class_free(void *object)
{
	autofree struct event_class *class = object;

	free(class->steps.items);
	free(class->fields.items);
}

static void take_event(struct lexer *lexer, const struct metadata_block *block)
{
	struct event_class class = {
		.name = settings_find(&block->values, "name") ?: "unnamed",
		.schema = lexer->schema,
		.id = block_number(block, "id"),
		.stream_id = block_number(block, "stream_id"),
		.names_its_stream = settings_find(&block->values, "stream_id"),
		.context = members_find(&block->types, "context"),
		.payload = members_find(&block->types, "fields"),
	};
	struct stream_class *stream = schema_stream(lexer->schema, class.stream_id);

	if (stream && class.id == WISP_LONG_HEADER && string_is(class.name, CTF_PLACEHOLDER))
		stream->has_placeholder = true;
	else
		*pool_vector_add(lexer->pool, &lexer->schema->events) =
			pool_defer(lexer->pool, class_free, copy_of(&class, sizeof(class)));
}

static void parse_entry(struct lexer *lexer, struct metadata_block *block)
{
	const char *name = lexer_value(lexer);

	if (lexer_accept(lexer, ":=")) {
		const struct type *type = parse_type(lexer);

		if (type->kind != TYPE_STRUCT)
			lexer_error(lexer, "'%s' is not a structure", name);
		*vector_add(&block->types) = (struct member){ name, type };
	} else {
		lexer_expect(lexer, "=");
		*vector_add(&block->values) = (struct setting){ name, lexer_value(lexer) };
	}
	lexer_expect(lexer, ";");
}

static void parse_block(struct lexer *lexer,
			void (*take)(struct lexer *, const struct metadata_block *))
{
	size_t outer_aliases = lexer->schema->aliases.count;
	struct metadata_block block = {};

	lexer_expect(lexer, "{");
	while (lexer_in_block(lexer))
		if (lexer_sees(lexer, "typealias") || lexer_sees(lexer, "typedef"))
			parse_declaration(lexer, NULL);
		else
			parse_entry(lexer, &block);
	lexer->schema->aliases.count = outer_aliases;
	if (take && lexer_sees(lexer, ";"))
		take(lexer, &block);
	lexer_expect(lexer, ";");
	free(block.values.items);
	free(block.types.items);
}

static void parse_statement(struct lexer *lexer)
{
	static const struct {
		const char *word;
		void (*take)(struct lexer *lexer, const struct metadata_block *block);
	} blocks[] = {
		{ "event", take_event },     { "stream", take_stream }, { "trace", take_trace },
		{ "env", take_environment }, { "clock", take_clock },	{ "callsite", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		if (lexer_accept(lexer, blocks[i].word)) {
			parse_block(lexer, blocks[i].take);
			return;
		}
	}
	parse_declaration(lexer, NULL);
}

int schema_parse(struct schema *schema, const char *text, size_t size)
{
	struct lexer lexer = {
		.schema = schema,
		.pool = &schema->pool,
		.at = text + min(schema->parsed, size),
		.end = text + size,
	};

	for (lexer_next(&lexer); lexer.kind != TOKEN_END;) {
		parse_statement(&lexer);
		if (!lexer.failed)
			schema->parsed = lexer.start - text;
	}
	text_free(&lexer.token);
	return lexer.failed ? -EBADMSG : 0;
}
