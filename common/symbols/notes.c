// SPDX-License-Identifier: MIT
/* An argument is SIZE@OPERAND, with the operand as the compiler would hand it to the assembler. */
#include "common/symbols/notes.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/base/text.h"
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
		struct note note;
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

static const char *argument_text(const struct note *note, u32 number)
{
	const char *at = note->arguments + strspn(note->arguments, " ");

	while (number--) {
		at += strcspn(at, " ");
		at += strspn(at, " ");
	}
	return at;
}

u32 note_argument_count(const struct note *note)
{
	u32 count = 0;

	for (const char *at = note->arguments; *at; at++)
		count += *at != ' ' && (!at[1] || at[1] == ' ');
	return count;
}

static bool take(const char **at, char wanted)
{
	return **at == wanted && ++*at;
}

static char *take_name(const char **at)
{
	const char *start = *at;

	while (isalnum((u8) * *at) || (u8) * *at > 127 || (**at && strchr("_.$", **at)))
		++*at;
	return string_printf("%.*s", (int)(*at - start), start);
}

/* Sets *@number, or leaves it alone if no register comes next. */
static bool take_register(const char **at, u8 *number, u8 *shift)
{
	static const char *const names[REGISTERS][5] = {
		[REGISTER_AX] = { "rax", "eax", "ax", "al", "ah" },
		[REGISTER_DX] = { "rdx", "edx", "dx", "dl", "dh" },
		[REGISTER_CX] = { "rcx", "ecx", "cx", "cl", "ch" },
		[REGISTER_BX] = { "rbx", "ebx", "bx", "bl", "bh" },
		[REGISTER_SI] = { "rsi", "esi", "si", "sil" },
		[REGISTER_DI] = { "rdi", "edi", "di", "dil" },
		[REGISTER_BP] = { "rbp", "ebp", "bp", "bpl" },
		[REGISTER_SP] = { "rsp", "esp", "sp", "spl" },
#define NUMBERED(n) [n] = { "r" #n, "r" #n "d", "r" #n "w", "r" #n "b" }
		NUMBERED(8),
		NUMBERED(9),
		NUMBERED(10),
		NUMBERED(11),
		NUMBERED(12),
		NUMBERED(13),
		NUMBERED(14),
		NUMBERED(15),
		[REGISTER_IP] = { "rip" },
	};
	autofree char *name = take(at, '%') ? take_name(at) : NULL;

	for (u8 i = 0; name && i < REGISTERS; i++) {
		for (int width = 0; width < 5; width++) {
			if (string_is(names[i][width], name)) {
				*number = i;
				*shift = width == 4 ? 8 : 0;
				return true;
			}
		}
	}
	return !name;
}

/* A sum of numbers and symbols, such as 8+table or table-4. */
static int take_sum(struct image *image, const char **at, u64 *sum, bool *symbolic)
{
	while (**at && **at != '(') {
		int sign = take(at, '-') ? -1 : (take(at, '+'), 1);
		autofree char *term = take_name(at);
		const struct symbol *symbol;
		char *end;

		if (isdigit((u8)*term)) {
			*sum += sign * strtoull(term, &end, 0);
			if (*end)
				return fail(-EINVAL, "'%s' is not a number", term);
			continue;
		}
		if (!*term || sign < 0)
			return fail(-EINVAL, "its form is unknown");
		symbol = image_symbol_named(image, term);
		if (!symbol)
			return fail(-ENOENT,
				    "the file has no single symbol '%s'; install its debug symbols",
				    term);
		*sum += symbol->address;
		*symbolic = true;
	}
	return 0;
}

/* (BASE,INDEX,SCALE), of which any part may be missing. */
static bool take_address(const char **at, struct operand *operand)
{
	u8 unused;

	if (!take(at, '('))
		return true;
	if (!take_register(at, &operand->base, &unused) ||
	    (take(at, ',') && !take_register(at, &operand->index, &unused)))
		return false;
	if (take(at, ',') && isdigit((u8) * *at))
		operand->scale = *(*at)++ - '0';
	return take(at, ')');
}

static bool take_size(const char **at, struct operand *operand)
{
	const char *sign = strchr(*at, '@');

	if (!sign || sign - *at > 3)
		return true;
	operand->is_signed = take(at, '-');
	operand->size = *(*at)++ - '0';
	operand->is_float = take(at, 'f');
	return take(at, '@') && __builtin_popcount(operand->size) == 1 && operand->size <= 8 &&
	       (!operand->is_float || operand->size >= sizeof(float));
}

static int parse(struct image *image, u64 site, const char *at, struct operand *operand)
{
	bool symbolic = false;
	u64 sum = 0;
	int error;

	*operand = (struct operand){ 0, REGISTER_NONE, REGISTER_NONE, .scale = 1, .size = 8 };
	if (!take_size(&at, operand))
		return fail(-EINVAL, "its size is not 1, 2, 4 or 8");
	if (*at == '%') {
		if (!take_register(&at, &operand->base, &operand->shift) || *at)
			return fail(-ENOTSUP, "probes see only the general registers");
		return 0;
	}
	operand->in_memory = !take(&at, '$');
	error = take_sum(image, &at, &sum, &symbolic);
	if (error)
		return error;
	if (!take_address(&at, operand) || *at)
		return fail(-EINVAL, "its form is unknown");
	/* The site tells where the file was loaded. Only a fixed file adds registers to symbols. */
	if (symbolic && (operand->base == REGISTER_IP || operand->base == REGISTER_NONE)) {
		operand->base = REGISTER_IP;
		sum -= site;
	}
	operand->displacement = sum;
	return 0;
}

int note_argument(struct image *image, const struct note *note, u32 number, struct operand *operand)
{
	const char *start = argument_text(note, number);
	autofree char *text = string_printf("%.*s", (int)strcspn(start, " "), start);
	int error;

	if (!*text)
		return fail(-ERANGE, "%s:%s has no arg%u: it has %u arguments, counted from arg0",
			    note->provider, note->name, number, note_argument_count(note));
	error = parse(image, note->address, text, operand);
	return error ? fail(error, "cannot read arg%u of %s:%s, '%s': %s", number, note->provider,
			    note->name, text, failure()) :
		       0;
}
