// SPDX-License-Identifier: MIT
#include "common/elf/events.h"

#include <wisp/probe-class.h>

#include "common/proc/mapped_file.h"
#include "core/description.h"
#include "core/shm.h"

static u32 size_of(const void *description)
{
	return ((const struct wisp_description_header *)description)->size;
}

void program_events_free(struct program_events *events)
{
	map_free(&events->known);
	free(events->descriptions.items);
	*events = (struct program_events){};
}

struct ctf_schema *program_event_schema(const void *description)
{
	return ctf_schema_of_description(description, size_of(description));
}

void program_events_add(struct program_events *events, const void *description, size_t size)
{
	autoschema struct ctf_schema *schema = ctf_schema_of_description(description, size);

	if (size)
		events->probe_version = max(events->probe_version, *(const u8 *)description);
	if (schema && !map_find(&events->known, description, size))
		*vector_add(&events->descriptions) =
			map_intern(&events->known, (struct span){ description, size });
}

/* The linker pads between descriptions with zeros, and none begins with one. */
static const char *next_part(struct cursor *section)
{
	const char *part;

	while (section->left && !*section->at)
		cursor_take(section, 1);
	if (section->left <= sizeof(struct wisp_description_header) ||
	    size_of(section->at) <= sizeof(struct wisp_description_header))
		return NULL;
	part = cursor_take(section, size_of(section->at));
	return part && !part[size_of(part) - 1] ? part : NULL;
}

static const char *name_of(const char *part)
{
	return part + sizeof(struct wisp_description_header);
}

static const char *part_named(struct cursor section, const char *name)
{
	const char *part;

	while ((part = next_part(&section)) && strcmp(name_of(part), name))
		;
	return part;
}

/* Joining relies on a class being whole, and without labels. */
static bool is_class(const char *part)
{
	struct wisp_description class = wisp_description_open(part, size_of(part));

	for (u32 i = 0; i < class.header.fields && !class.rest.failed; i++) {
		struct wisp_field field = wisp_field_next(&class);

		if (field.type.shape == WISP_SHAPE_SCALAR && field.type.count)
			return false;
	}
	return !class.rest.failed;
}

static struct cursor section_of(const struct image *image, const char *name)
{
	const Elf_Data *data = image_section_data(image, name);

	return data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};
}

/* An LTTng-style event is described in parts: its instance, its class, and perhaps its level. */
static void add_instance(struct program_events *events, const char *instance, struct cursor classes,
			 struct cursor levels)
{
	const char *name = name_of(instance), *class_name = name + strlen(name) + 1;
	const char *class =
		class_name < instance + size_of(instance) ? part_named(classes, class_name) : NULL;
	autofree char *whole = NULL;

	events->probe_version = max(events->probe_version, (u8)*instance);
	if (!class || !is_class(class))
		return;
	whole = zalloc(size_of(instance) + size_of(class));
	wisp_join_(whole, instance, class, part_named(levels, name), NULL);
	program_events_add(events, whole, size_of(whole));
}

void program_events_of_image(struct program_events *events, const struct image *image)
{
	struct cursor version = section_of(image, WISP_VERSION_SECTION);
	struct cursor whole = section_of(image, "wisp_events");
	struct cursor instances = section_of(image, "wisp_instances");
	struct cursor classes = section_of(image, "wisp_classes");
	struct cursor levels = section_of(image, "wisp_levels");
	u8 shm_version = cursor_get(&version, u8);
	const char *part;

	if (shm_version && shm_version != WISP_SHM_VERSION)
		events->shm_version = shm_version;
	while ((part = next_part(&whole)))
		program_events_add(events, part, size_of(part));
	while ((part = next_part(&instances)))
		add_instance(events, part, classes, levels);
}

void program_events_of_file(struct program_events *events, const char *path)
{
	autoimage struct image *image = NULL;

	if (!image_open("", path, &image))
		program_events_of_image(events, image);
}

void program_events_of_process(struct program_events *events, pid_t pid)
{
	automaps struct code_maps maps = {};

	process_read_maps(pid, true, &maps);
	vector_for_each(map, &maps) {
		autoimage struct image *image = map->inode ? process_open_mapped(pid, map) : NULL;

		if (image)
			program_events_of_image(events, image);
	}
}
