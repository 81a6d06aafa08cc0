// SPDX-License-Identifier: MIT
/*
 * A program's description of an event. The reader accepts the metadata that is written for it, and
 * finds the same names, so no program can spoil a trace's metadata.
 * Covers: core/description common/ctf/schema common/ctf/metadata
 */
#include "common/ctf/metadata.h"
#include "core/description.h"
#include "reader/schema.h"
#include "tests/fuzz/fuzz.h"

static void require_same(const struct ctf_schema *event, const struct event_class *class)
{
	require(string_is(class->name, event->name) && class->fields.count == event->fields.count);
	for (size_t i = 0; i < event->fields.count; i++) {
		const struct ctf_field *written = &event->fields.items[i];
		const struct field *read = &class->fields.items[i];

		require(string_is(read->name, written->name));
		require(read->type->labels.count == written->labels.count);
		for (size_t j = 0; j < written->labels.count; j++)
			require(string_is(read->type->labels.items[j].name,
					  written->labels.items[j].name));
	}
}

void fuzz(struct cursor input)
{
	size_t size = input.left;
	autofree struct wisp_description_header *bytes = take_bytes(&input, size);
	autoschema struct ctf_schema *event = NULL;
	autotext struct text metadata = {};
	json_auto_t *shown = NULL;
	struct schema *schema;

	if (size >= sizeof(*bytes) && !bytes->size)
		bytes->size = size;
	event = ctf_schema_of_description(bytes, size);
	if (!event)
		return;
	shown = ctf_schema_json(event);
	require(json_array_size(json_object_get(shown, "fields")) == event->fields.count);

	ctf_declare_trace(&metadata, &(struct ctf_trace_facts){ .domain = "ust",
								.name = "",
								.clock.frequency = SECOND });
	ctf_declare_stream(&metadata, 0, NULL);
	ctf_declare_event(&metadata, 0, 0, event);
	write_file("metadata", metadata.bytes, metadata.length);
	schema = copy_of(&(struct schema){ .folder = string_copy(fuzz_folder) }, sizeof(*schema));
	require(!schema_load(schema) && schema->events.count == 1);
	require_same(event, schema->events.items[0]);
	schema_free(schema);
}
