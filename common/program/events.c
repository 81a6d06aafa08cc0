// SPDX-License-Identifier: MIT
#include "common/program/events.h"

#include <gelf.h>
#include <search.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/control/place.h"
#include "core/description.h"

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

	if (!schema || tfind(description, &events->index, compare_descriptions))
		return;
	copy = copy_of(description, size);
	tsearch(copy, &events->index, compare_descriptions);
	*vector_add(&events->descriptions) = copy;
}

/* The linker pads between descriptions with zeros, and none begins with one. */
static void add_section(struct program_events *events, const Elf_Data *data)
{
	struct cursor rest = cursor_over(data->d_buf, data->d_buf ? data->d_size : 0);

	while (rest.left >= sizeof(struct wisp_description_header)) {
		size_t size = *rest.at ? max(size_of(rest.at), 1) : 1;
		const void *description = cursor_take(&rest, size);

		if (description && size > 1)
			program_events_add(events, description, size);
	}
}

void program_events_of_file(struct program_events *events, const char *path)
{
	autoclose int fd = -1;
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

		if (gelf_getshdr(section, &header) &&
		    string_is(elf_strptr(elf, names, header.sh_name), "wisp_events") &&
		    (data = elf_rawdata(section, NULL)))
			add_section(events, data);
	}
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

void program_for_each_traced(void (*visit)(pid_t pid, void *data), void *data)
{
	autoclosedir DIR *processes = folder_open(AT_FDCWD, "/proc");
	autotext struct text maps = {};
	char prefix[WISP_SHM_PATH_MAX];
	const char *name;

	wisp_put_folder_prefix(prefix, place_tag());
	while ((name = folder_next(processes))) {
		pid_t pid = atoi(name);

		if (pid > 0 && !read_maps(pid, &maps) && strstr(text_string(&maps), prefix) &&
		    strstr(maps.bytes, "/libwisp"))
			visit(pid, data);
	}
}
