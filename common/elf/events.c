// SPDX-License-Identifier: MIT
#include "common/elf/events.h"

#include <gelf.h>
#include <search.h>
#include <sys/stat.h>

#include <wisp/probe-class.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "core/description.h"
#include "core/shm.h"

#define MAPS_BYTES_MAX (64 * MIB)

static u32 size_of(const void *description)
{
	return ((const struct wisp_description_header *)description)->size;
}

static int compare_descriptions(const void *a, const void *b)
{
	return (int)size_of(a) - (int)size_of(b) ?: memcmp(a, b, size_of(a));
}

void program_events_free(struct program_events *events)
{
	tdestroy(events->index, free);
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
	void *copy;

	if (size)
		events->probe_version = max(events->probe_version, *(const u8 *)description);
	if (!schema || tfind(description, &events->index, compare_descriptions))
		return;
	copy = copy_of(description, size);
	tsearch(copy, &events->index, compare_descriptions);
	*vector_add(&events->descriptions) = copy;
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

enum {
	EVENTS,
	INSTANCES,
	CLASSES,
	LEVELS,
	SHM_VERSION,
	SECTIONS
};
static const char *const section_names[SECTIONS] = { "wisp_events", "wisp_instances",
						     "wisp_classes", "wisp_levels",
						     WISP_VERSION_SECTION };

static void add_instance(struct program_events *events, const char *instance,
			 const struct cursor *sections)
{
	const char *name = name_of(instance), *class_name = name + strlen(name) + 1;
	const char *class = class_name < instance + size_of(instance) ?
				    part_named(sections[CLASSES], class_name) :
				    NULL;
	autofree char *whole = NULL;

	events->probe_version = max(events->probe_version, (u8)*instance);
	if (!class || !is_class(class))
		return;
	whole = zalloc(size_of(instance) + size_of(class));
	wisp_join_(whole, instance, class, part_named(sections[LEVELS], name), NULL);
	program_events_add(events, whole, size_of(whole));
}

static void add_sections(struct program_events *events, struct cursor *sections)
{
	u8 shm_version = cursor_get(&sections[SHM_VERSION], u8);
	const char *part;

	if (shm_version && shm_version != WISP_SHM_VERSION)
		events->shm_version = shm_version;
	while ((part = next_part(&sections[EVENTS])))
		program_events_add(events, part, size_of(part));
	while ((part = next_part(&sections[INSTANCES])))
		add_instance(events, part, sections);
}

void program_events_of_file(struct program_events *events, const char *path)
{
	autoclose int fd = -1;
	struct cursor sections[SECTIONS] = {};
	Elf_Scn *section = NULL;
	struct stat status;
	size_t names;
	Elf *elf;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	while (elf && !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section))) {
		GElf_Shdr header;
		Elf_Data *data;

		for (int i = 0; i < SECTIONS && gelf_getshdr(section, &header); i++)
			if (string_is(elf_strptr(elf, names, header.sh_name), section_names[i]) &&
			    (data = elf_rawdata(section, NULL)) && data->d_buf)
				sections[i] = cursor_over(data->d_buf, data->d_size);
	}
	add_sections(events, sections);
	elf_end(elf);
}

static int read_maps(pid_t pid, struct text *maps)
{
	autofree char *path = string_printf("/proc/%d/maps", pid);

	return file_read(AT_FDCWD, path, MAPS_BYTES_MAX, maps);
}

void program_events_of_process(struct program_events *events, pid_t pid)
{
	autotext struct text maps = {};
	char *rest, *line;

	if (read_maps(pid, &maps))
		return;
	for (rest = maps.bytes; (line = strsep(&rest, "\n"));) {
		const char *file = strchr(line, '/');

		if (file && strstr(line, " r-xp ")) {
			autofree char *path = string_printf("/proc/%d/root%s", pid, file);

			program_events_of_file(events, path);
		}
	}
}
