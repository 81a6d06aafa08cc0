// SPDX-License-Identifier: MIT
#include "consumerd/source/kernel/inlined.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fts.h>
#include <sys/utsname.h>

#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"

static bool is_in_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

/* Whether "inline" stands between the end of the last statement and @name. */
static bool follows_inline(const char *text, const char *name)
{
	const char *start = name;

	while (start > text && !strchr(";{}/", start[-1]))
		start--;
	return memmem(start, name - start, "inline ", strlen("inline ")) ||
	       memmem(start, name - start, "inline\n", strlen("inline\n"));
}

static bool header_inlines(const char *path, const char *name)
{
	autotext struct text content = {};
	const char *text;

	file_read(AT_FDCWD, path, 4 * MIB, &content);
	text = text_string(&content);
	for (const char *at = text; (at = strstr(at, name)); at++)
		if (at > text && !is_in_word(at[-1]) && at[strlen(name)] == '(' &&
		    follows_inline(text, at))
			return true;
	return false;
}

static char *search_headers(char *folder, const char *name)
{
	FTS *walk = fts_open((char *[]){ folder, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	char *found = NULL;

	if (!walk)
		return NULL;
	for (const FTSENT *file; !found && (file = fts_read(walk));)
		if (file->fts_info == FTS_F && header_inlines(file->fts_path, name))
			found = string_copy(file->fts_path);
	fts_close(walk);
	return found;
}

static bool unit_inlines(Dwarf_Die *unit, const char *name)
{
	Dwarf_Die entry;

	for (int end = dwarf_child(unit, &entry); !end; end = dwarf_siblingof(&entry, &entry))
		if (dwarf_tag(&entry) == DW_TAG_subprogram && dwarf_func_inline(&entry) &&
		    string_is(dwarf_diename(&entry), name))
			return true;
	return false;
}

static char *search_debug_file(char *path, const char *name)
{
	autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	Dwarf *dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
	Dwarf_CU *unit = NULL;
	bool found = false;
	Dwarf_Die top;

	while (dwarf && !found && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL))
		found = unit_inlines(&top, name);
	dwarf_end(dwarf);
	return found ? string_copy(path) : NULL;
}

/* Each path has the kernel's release between its two parts. The quick searches come first. */
static const struct {
	const char *before, *after;
	char *(*search)(char *path, const char *name);
} places[] = {
	{ "/lib/modules/", "/source/include", search_headers },
	{ "/lib/modules/", "/build/include", search_headers },
	{ "/lib/modules/", "/build/vmlinux", search_debug_file },
	{ "/usr/lib/debug/boot/vmlinux-", "", search_debug_file },
	{ "/usr/lib/debug/lib/modules/", "/vmlinux", search_debug_file },
};

char *inlined_evidence(const char *name)
{
	struct utsname system;
	char *found = NULL;

	uname(&system);
	for (size_t i = 0; !found && i < ARRAY_SIZE(places); i++) {
		autofree char *path =
			string_printf("%s%s%s", places[i].before, system.release, places[i].after);

		found = places[i].search(path, name);
	}
	return found;
}
