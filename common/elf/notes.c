// SPDX-License-Identifier: MIT
#include "common/elf/notes.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/elf/operand.h"
#include "core/cursor.h"

#define NOTE_TYPE 3

int notes_read(const struct image *image, note_list *notes)
{
	GElf_Shdr header, base;
	Elf_Scn *section = image_section(image, ".note.stapsdt", &header);
	Elf_Data *data = elf_getdata(section, NULL);
	bool has_base = image_section(image, ".stapsdt.base", &base);
	bool sound = !section || (data && data->d_buf);
	size_t at = 0, name, content;
	GElf_Nhdr entry;

	while (sound && data && at < data->d_size) {
		struct cursor rest;
		struct sdt_note note;
		u64 moved;

		at = gelf_getnote(data, at, &entry, &name, &content);
		sound = at;
		if (!at || entry.n_type != NOTE_TYPE ||
		    image->header.e_ident[EI_CLASS] != ELFCLASS64)
			continue;
		rest = cursor_over((const u8 *)data->d_buf + content, entry.n_descsz);
		note.address = cursor_get(&rest, u64);
		/* A prelinked file has moved since its notes were written. */
		moved = cursor_get(&rest, u64);
		moved = has_base && moved ? base.sh_addr - moved : 0;
		note.address += moved;
		note.semaphore = cursor_get(&rest, u64);
		note.semaphore += note.semaphore ? moved : 0;
		note.provider = cursor_string(&rest);
		note.name = cursor_string(&rest);
		note.arguments = cursor_string(&rest);
		sound = !rest.failed;
		*vector_add(notes) = note;
	}
	return sound ? 0 :
		       fail(-ENOEXEC, "'%s' has corrupt USDT notes; install or build it again",
			    image->path);
}

/* Spaces part arguments, except inside arm64's brackets. */
static size_t argument_length(const char *start)
{
	const char *at = start + strcspn(start, " [");

	if (*at == '[')
		at += strcspn(at, "]");
	return at + strcspn(at, " ") - start;
}

static const char *skip_spaces(const char *at)
{
	return at + strspn(at, " ");
}

static const char *argument_text(const struct sdt_note *note, u32 number)
{
	const char *at = skip_spaces(note->arguments);

	while (*at && number--)
		at = skip_spaces(at + argument_length(at));
	return at;
}

u32 note_argument_count(const struct sdt_note *note)
{
	u32 count = 0;

	for (const char *at = skip_spaces(note->arguments); *at; count++)
		at = skip_spaces(at + argument_length(at));
	return count;
}

int note_argument(struct image *image, const struct sdt_note *note, u32 number,
		  struct operand *operand)
{
	const char *start = argument_text(note, number);
	autofree char *text = string_printf("%.*s", (int)argument_length(start), start);
	int error;

	if (!*text)
		return fail(-ERANGE, "%s:%s has no arg%u: it has %u arguments, counted from arg0",
			    note->provider, note->name, number, note_argument_count(note));
	error = operand_parse(image, note->address, text, operand);
	return error ? fail(error, "cannot read arg%u of %s:%s, '%s': %s", number, note->provider,
			    note->name, text, failure()) :
		       0;
}
