// SPDX-License-Identifier: MIT
/* Loads a sub-trace's metadata file, compiles its new declarations, and looks them up. */
#include "reader/schema.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/format.h"
#include "common/ctf/metadata.h"
#include "core/cursor.h"

#define METADATA_MAGIC 0x75d11d57
#define FIRST_STREAM "\nstream {"
#define CTF_2_SEPARATOR 0x1e
#define ONLY_CTF_1 "it is CTF 2, and only CTF 1.8 can be read; record it as that"

/* LTTng wraps the text in packets. */
struct metadata_packet {
	u32 magic;
	u8 uuid[UUID_SIZE];
	u32 checksum;
	u32 content_bits;
	u32 packet_bits;
	u8 compression;
	u8 encryption;
	u8 checksum_scheme;
	u8 major;
	u8 minor;
} __packed;

/* Strips the packet headers from @text in place. Returns an error message, or NULL. */
static const char *unwrap(struct text *text)
{
	struct cursor cursor = cursor_over(text->bytes, text->length);
	u32 magic = cursor_get(&cursor, u32);
	bool swap = magic == __builtin_bswap32(METADATA_MAGIC);
	size_t total = text->length;

	if (magic != METADATA_MAGIC && !swap)
		return NULL;
	cursor = cursor_over(text->bytes, total);
	text->length = 0;
	while (cursor.left) {
		struct metadata_packet head = cursor_get(&cursor, struct metadata_packet);
		size_t content =
			(swap ? __builtin_bswap32(head.content_bits) : head.content_bits) / 8;
		size_t packet = (swap ? __builtin_bswap32(head.packet_bits) : head.packet_bits) / 8;

		if (head.magic != magic || content < sizeof(head) || packet < content)
			return "a metadata packet has a bad header";
		if (head.major == 2)
			return ONLY_CTF_1;
		/* Before 1.8 there was no version, and the text began in its place. */
		if (head.major > 2)
			return "it is older than CTF 1.8, and only that can be read";
		if (head.compression || head.encryption)
			return "a metadata packet is compressed or encrypted";
		content = min(content - sizeof(head), cursor.left);
		memmove(text->bytes + text->length, cursor.at, content);
		text->length += content;
		cursor_take(&cursor, packet - sizeof(head));
	}
	return NULL;
}

const struct type *members_find(const member_list *members, const char *name)
{
	vector_for_each(member, members)
		if (string_is(member->name, name))
			return member->type;
	return NULL;
}

/* A trace with one stream need not declare it. In others the declaration is still to come. */
static bool implies_a_stream(const struct schema *schema)
{
	if (schema->streams.count || !schema->has_trace_block || schema->is_wisp)
		return false;
	return !schema->packet_header ||
	       !members_find(&schema->packet_header->members, "stream_id") ||
	       (schema->events.count && !schema->events.items[0]->names_its_stream);
}

static void compile_new_streams(struct schema *schema)
{
	for (; schema->compiled_streams < schema->streams.count; schema->compiled_streams++) {
		struct stream_class *stream = schema->streams.items[schema->compiled_streams];

		stream->schema = schema;
		clock_choose(schema, stream);
		header_compile(stream);
	}
}

/* LTTng may declare an event before its stream; such events wait for a later call. */
static int compile_new_events(struct schema *schema)
{
	int result = 0;

	for (; schema->compiled < schema->events.count; schema->compiled++) {
		struct event_class *class = schema->events.items[schema->compiled];
		struct stream_class *stream;

		if (!class->names_its_stream)
			class->stream_id = schema_only_stream(schema);
		class->stream = stream = schema_stream(schema, class->stream_id);
		if (!stream)
			break;
		if (class_compile(class)) {
			result = -EBADMSG;
			continue;
		}
		if (!stream->by_id.count)
			stream->first_id = class->id;
		*pool_vector_reach(&schema->pool, &stream->by_id, class->id) = class;
		*pool_vector_reach(&schema->pool, &stream->compiled_by_id, class->id) =
			class->is_walked ? NULL : class;
	}
	return result;
}

int schema_check_format(const struct schema *schema)
{
	if (!schema->is_wisp)
		return 0;
	return format_check("trace", schema->folder,
			    strtoull(schema_setting(schema, "producer_format") ?: "", NULL, 10),
			    TRACE_FORMAT);
}

/* `wisp regenerate metadata` rewrites the preamble, perhaps with another length. */
static void follow_preamble(struct schema *schema, const struct text *text)
{
	const char *stream =
		memmem(text_string(text), text->length, FIRST_STREAM, strlen(FIRST_STREAM));
	size_t preamble = stream ? stream - text->bytes : 0;

	if (preamble && schema->preamble && schema->parsed >= schema->preamble)
		schema->parsed += preamble - schema->preamble;
	schema->preamble = preamble ?: schema->preamble;
}

int schema_load(struct schema *schema)
{
	autofree char *path = string_printf("%s/metadata", schema->folder);
	autotext struct text text = {};
	int error = file_read(AT_FDCWD, path, METADATA_SIZE_MAX, &text);
	const char *cut;

	if (error)
		return error;
	cut = unwrap(&text);
	if (*text_string(&text) == CTF_2_SEPARATOR && text.length)
		return fail(-EBADMSG, ONLY_CTF_1);
	follow_preamble(schema, &text);
	error = schema_parse(schema, text_string(&text), text.length);
	if (cut && !error)
		error = fail(-EBADMSG, "%s", cut);
	if (!schema->is_indexed)
		schema->host = schema_setting(schema, "hostname") ?: "";
	schema->is_wisp = string_is(schema_setting(schema, "producer_name"), "wisp");
	if (!error && implies_a_stream(schema))
		*pool_vector_add(&schema->pool, &schema->streams) =
			pool_alloc(&schema->pool, sizeof(struct stream_class));
	compile_new_streams(schema);
	return compile_new_events(schema) ?: error;
}

void schema_free(void *object)
{
	autofree struct schema *schema = object;

	pool_free(&schema->pool);
	free(schema->folder);
}

struct stream_class *schema_stream(const struct schema *schema, u64 id)
{
	vector_for_each(stream, &schema->streams)
		if ((*stream)->id == id)
			return *stream;
	return NULL;
}

u64 schema_only_stream(const struct schema *schema)
{
	return schema->streams.count == 1 ? schema->streams.items[0]->id : 0;
}

const char *settings_find(const setting_list *settings, const char *name)
{
	vector_for_each(setting, settings)
		if (string_is(setting->name, name))
			return setting->value;
	return NULL;
}

static const struct field *find_field(const struct event_class *class, const char *name,
				      bool is_context)
{
	vector_for_each(field, &class->fields)
		if (field->is_context == is_context && string_is(field->name, name))
			return field;
	return NULL;
}

const struct field *class_field(const struct event_class *class, const char *name)
{
	return find_field(class, name, false);
}

const struct field *class_context(const struct event_class *class, const char *name)
{
	return find_field(class, name, true);
}

const struct field *class_lookup(const struct event_class *class, const char *name)
{
	const char *context = string_after(name, "$ctx.");

	if (context)
		return class_context(class, context);
	return class_field(class, name) ?: class_context(class, name);
}

const char *type_label(const struct type *type, u64 value)
{
	vector_for_each(label, &type->labels)
		if (label_covers(label, value))
			return label->name;
	return NULL;
}
