// SPDX-License-Identifier: MIT
#include "common/elf/image.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define VDSO_KEY 1

void image_close(struct image *image)
{
	if (!image)
		return;
	image_close(image->debug);
	elf_end(image->elf);
	cleanup_close(&image->fd);
	program_events_free(&image->events);
	free(image->symbols.items);
	free(image->segments.items);
	free(image->build_id);
	free(image->root);
	free(image->path);
	free(image);
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
	Elf_Scn *section = NULL;
	size_t names;

	while (!elf_getshdrstrndx(image->elf, &names) &&
	       (section = elf_nextscn(image->elf, section)))
		if (gelf_getshdr(section, header) &&
		    string_is(elf_strptr(image->elf, names, header->sh_name), name))
			break;
	return section;
}

Elf_Data *image_section_data(const struct image *image, const char *name)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_section(image, name, &header), NULL);

	return data && data->d_buf ? data : NULL;
}

const struct program_events *image_events(struct image *image)
{
	if (!image->events_loaded)
		program_events_of_image(&image->events, image);
	image->events_loaded = true;
	return &image->events;
}

static char *read_build_id(const struct image *image)
{
	Elf_Data *data = image_section_data(image, ".note.gnu.build-id");
	struct text hex = {};
	size_t name, content;
	GElf_Nhdr note;

	if (data && gelf_getnote(data, 0, &note, &name, &content))
		for (u32 i = 0; i < min(note.n_descsz, 64); i++)
			text_printf(&hex, "%02x", ((const u8 *)data->d_buf)[content + i]);
	return hex.bytes ?: string_copy("");
}

static int damaged(const struct image *image)
{
	return fail(-ENOEXEC, "'%s' is a truncated or corrupt ELF file; install or build it again",
		    image->path);
}

static int read_headers(struct image *image, u64 size)
{
	const GElf_Ehdr *header = &image->header;

	if (!image->elf)
		return damaged(image);
	if (!gelf_getehdr(image->elf, &image->header))
		return fail(-ENOEXEC, "'%s' is not an ELF file; name a program or a library",
			    image->path);
	if (header->e_shoff > size ||
	    (u64)header->e_shnum * header->e_shentsize > size - header->e_shoff)
		return damaged(image);
	for (int i = 0; i < header->e_phnum; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(image->elf, i, &segment))
			return damaged(image);
		if (segment.p_type != PT_LOAD)
			continue;
		if (segment.p_filesz &&
		    (segment.p_offset > size || segment.p_filesz > size - segment.p_offset))
			return damaged(image);
		*vector_add(&image->segments) = segment;
	}
	image->build_id = read_build_id(image);
	return 0;
}

static u64 image_key_of(const struct stat *status)
{
	const u64 parts[] = { status->st_dev, status->st_ino, status->st_size,
			      status->st_mtim.tv_sec, status->st_mtim.tv_nsec };
	u64 key = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		key = (key ^ key >> 29 ^ parts[i]) * 0x9e3779b97f4a7c15;
	return key >> 1;
}

static struct image *image_new(const char *root, const char *path)
{
	elf_version(EV_CURRENT);
	return copy_of(&(struct image){ string_copy(path), string_copy(root), -1 },
		       sizeof(struct image));
}

int image_open(const char *root, const char *path, struct image **result)
{
	autofree char *whole = string_printf("%s%s", root, path);
	autoimage struct image *image = image_new(root, path);
	struct stat status;
	int error;

	/* Merely opening a device can do something. */
	if (!stat(whole, &status) && !S_ISREG(status.st_mode))
		return fail(-ENOEXEC, "'%s' is not a file; name a program or a library", path);
	image->fd = open(whole, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (image->fd < 0 || fstat(image->fd, &status))
		return fail_errno("cannot read '%s'", path);
	image->key = image_key_of(&status);
	image->elf = elf_begin(image->fd, ELF_C_READ, NULL);
	error = read_headers(image, status.st_size);
	if (!error)
		*result = steal(image);
	return error;
}

struct image *image_of_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	autoimage struct image *image = image_new("", "[vdso]");
	size_t size;

	if (!header)
		return NULL;
	size = header->e_shoff + header->e_shnum * header->e_shentsize;
	image->key = VDSO_KEY;
	image->elf = elf_memory((char *)header, size);
	return read_headers(image, size) ? NULL : steal(image);
}

static struct image *open_matching(const char *root, const char *path, const char *build_id)
{
	autoimage struct image *image = NULL;

	if (image_open(root, path, &image) || (*build_id && !string_is(image->build_id, build_id)))
		return NULL;
	return steal(image);
}

static struct image *open_by_build_id(const char *root, const char *id)
{
	autofree char *path = NULL;

	if (strlen(id) < 3 || strchr(id, '/'))
		return NULL;
	path = string_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
	return open_matching(root, path, id);
}

/* A debug file keeps the addresses of its segments, but not their offsets or contents. */
static void assume_offsets(struct image *debug)
{
	u64 base = debug->segments.count ? debug->segments.items[0].p_vaddr : 0;

	vector_for_each(segment, &debug->segments) {
		segment->p_offset = segment->p_vaddr - base;
		segment->p_filesz = segment->p_memsz;
	}
}

struct image *image_find(const char *path, const char *build_id)
{
	struct image *image = open_matching("", path, build_id);

	if (!image && (image = open_by_build_id("", build_id)))
		assume_offsets(image);
	return image;
}

static struct image *open_by_link(const struct image *image, const Elf_Data *link)
{
	static const char *const places[] = { "%.*s/%.*s", "%.*s/.debug/%.*s",
					      DEBUG_FOLDER "%.*s/%.*s" };
	const char *slash = strrchr(image->path, '/');

	for (size_t i = 0; link && slash && i < ARRAY_SIZE(places); i++) {
		autofree char *path = string_printf(places[i], (int)(slash - image->path),
						    image->path, (int)link->d_size, link->d_buf);
		autoimage struct image *debug = open_matching(image->root, path, image->build_id);

		if (debug && debug->key != image->key)
			return steal(debug);
	}
	return NULL;
}

struct image *image_open_debug(const struct image *image)
{
	return open_by_build_id(image->root, image->build_id) ?:
		       open_by_build_id("", image->build_id)  ?:
		       open_by_link(image, image_section_data(image, ".gnu_debuglink"));
}

u64 image_offset_of(const struct image *image, u64 address, u32 flags)
{
	vector_for_each(segment, &image->segments)
		if (address - segment->p_vaddr < segment->p_filesz &&
		    (segment->p_flags & flags) == flags)
			return address - segment->p_vaddr + segment->p_offset;
	return NO_PLACE;
}

size_t image_read(const struct image *image, u64 address, u32 flags, void *to, size_t size)
{
	u64 offset = image_offset_of(image, address, flags);

	return offset == NO_PLACE ? 0 : max(pread(image->fd, to, size, offset), 0);
}

u64 image_address_of(const struct image *image, u64 offset)
{
	vector_for_each(segment, &image->segments)
		if (offset - segment->p_offset < segment->p_filesz)
			return offset - segment->p_offset + segment->p_vaddr;
	return NO_PLACE;
}
