/* SPDX-License-Identifier: MIT */
/*
 * An image is an ELF file, which need not be trusted, with the symbols of its separate debug file.
 * An address is one as nm prints it; an offset is a place in the file. One thread uses an image at
 * a time. It is read, never mapped, so a file that shrinks cannot kill its reader.
 */
#ifndef WISP_COMMON_ELF_IMAGE_H
#define WISP_COMMON_ELF_IMAGE_H

#include <gelf.h>
#include <sys/stat.h>

#include "common/elf/events.h"

#define NO_PLACE UINT64_MAX

struct symbol {
	u64 address;
	u64 size;
	const char *name;    /* as the linker has it */
	const char *version; /* or NULL */
	u8 type;	     /* STT_FUNC, STT_GNU_IFUNC, STT_OBJECT or STT_NOTYPE */
	bool global;
};

struct image {
	char *path; /* as its process knows it */
	char *root; /* of that process, where debug files are looked for first; or empty */
	int fd;
	u64 key;	/* differs between files, and between versions of one */
	char *build_id; /* in hexadecimal, or empty */
	Elf *elf;
	GElf_Ehdr header;
	VECTOR(GElf_Phdr) segments;

	bool events_loaded;
	struct program_events events;

	bool symbols_loaded;
	struct image *debug;
	VECTOR(struct symbol) symbols; /* by address; of aliases, the best known comes last */
};

/* Opens @path as seen from @root, such as "/proc/1/root" or "". */
int image_open(const char *root, const char *path, struct image **image);
/* The one that the kernel gives to every 64-bit process, or NULL. */
struct image *image_of_vdso(void);
/* This host's copy of a file that a trace names, or NULL. @build_id may be empty. */
struct image *image_find(const char *path, const char *build_id);
void image_close(struct image *image);
DEFINE_CLEANUP(struct image, image_close)
#define autoimage __attribute__((cleanup(cleanup_image_close)))

/* The separate debug file, by build id or by .gnu_debuglink, or NULL. The caller closes it. */
struct image *image_open_debug(const struct image *image);

/* Both give NO_PLACE outside the file's segments. @flags are the PF_ bits it must have. */
u64 image_offset_of(const struct image *image, u64 address, u32 flags);
u64 image_address_of(const struct image *image, u64 offset);
/* Reads up to @size bytes from such an address, and returns how many there were. */
size_t image_read(const struct image *image, u64 address, u32 flags, void *to, size_t size);

/* Or NULL. It fills in @header. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);
/* Or NULL, also for a section that has no bytes in the file. */
Elf_Data *image_section_data(const struct image *image, const char *name);

/* The descriptions of its WISP_EVENTs and LTTng-style events. */
const struct program_events *image_events(struct image *image);

/* Fills in `symbols`, the first time. The next three call it. */
void image_load_symbols(struct image *image);
const struct symbol *image_function_at(struct image *image, u64 address);
/* The variable or constant that contains @address, or NULL. */
const struct symbol *image_object_at(struct image *image, u64 address);
/* NULL if there is none, or if the name stands for several places. */
const struct symbol *image_symbol_named(struct image *image, const char *name);

static inline bool symbol_is_function(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* A C++ name as in its source, without result or parameters; any other as it is. Free it. */
char *symbol_demangle(const char *name);

#endif
