// SPDX-License-Identifier: MIT
/* An image's symbols, and their names in C++. */
#include <dlfcn.h>
#include <pthread.h>

#include "common/base/order.h"
#include "common/base/text.h"
#include "common/elf/image.h"

#define VERSION_MASK 0x7fff
#define ALIASES_MAX 64
#define MANGLED_MAX 1024 /* the demangler's time and stack grow quickly with the length */

struct versions {
	Elf_Data *numbers; /* one for each dynamic symbol */
	VECTOR(const char *) names;
};

static void read_versions(const struct image *image, struct versions *versions)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_section(image, ".gnu.version_d", &header), NULL);
	GElf_Verdef version;
	GElf_Verdaux name;

	versions->numbers = image_section_data(image, ".gnu.version");
	for (u64 at = 0; data && at < data->d_size && gelf_getverdef(data, at, &version) &&
			 gelf_getverdaux(data, at + version.vd_aux, &name);
	     at += version.vd_next ?: data->d_size) {
		if (!(version.vd_flags & VER_FLG_BASE))
			*vector_reach(&versions->names, version.vd_ndx) =
				elf_strptr(image->elf, header.sh_link, name.vda_name);
	}
}

static const char *version_of(const struct versions *versions, int index)
{
	GElf_Versym number;

	if (!versions || !gelf_getversym(versions->numbers, index, &number) ||
	    (number & VERSION_MASK) >= versions->names.count)
		return NULL;
	return versions->names.items[number & VERSION_MASK];
}

static bool is_placed(const GElf_Sym *entry)
{
	u8 type = GELF_ST_TYPE(entry->st_info);

	return entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS &&
	       (type <= STT_FUNC || type == STT_GNU_IFUNC);
}

static void add_table(struct image *image, const struct image *file, const char *section,
		      const struct versions *versions)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_section(file, section, &header), NULL);
	GElf_Sym entry;

	for (int i = 0; data && data->d_buf && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);

		/* A name with a version in it is in the dynamic table too. */
		if (name && *name && is_placed(&entry) && !strchr(name, '@'))
			*vector_add(&image->symbols) = (struct symbol){
				entry.st_value,
				entry.st_size,
				name,
				version_of(versions, i),
				GELF_ST_TYPE(entry.st_info),
				GELF_ST_BIND(entry.st_info) != STB_LOCAL,
			};
	}
}

/* Of malloc, __libc_malloc and __GI___libc_malloc, people know the first. */
static long familiarity(const struct symbol *symbol)
{
	return symbol->global * 1000000L - strspn(symbol->name, "_") * 10000L -
	       (string_is(symbol->name, "cfree") ? 100000 : strnlen(symbol->name, 9999));
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return familiarity(a) - familiarity(b) ?: strcmp(a->name, b->name);
}

void image_load_symbols(struct image *image)
{
	struct versions versions = {};

	if (image->symbols_loaded)
		return;
	image->symbols_loaded = true;
	if (!image_section_data(image, ".symtab"))
		image->debug = image_open_debug(image);
	read_versions(image, &versions);
	add_table(image, image, ".dynsym", &versions);
	add_table(image, image->debug ?: image, ".symtab", NULL);
	free(versions.names.items);
	vector_sort(&image->symbols, compare_symbols);
}

/* A function written in assembly may have no size. */
static bool function_contains(const struct symbol *symbol, u64 address)
{
	return symbol_is_function(symbol) && address - symbol->address < max(symbol->size, 1);
}

/* An object without a size is one of the linker's marks, like __TMC_END__. */
static bool object_contains(const struct symbol *symbol, u64 address)
{
	return symbol->type == STT_OBJECT && address - symbol->address < symbol->size;
}

static const struct symbol *symbol_at(struct image *image, u64 address,
				      bool (*contains)(const struct symbol *symbol, u64 address))
{
	size_t low;

	image_load_symbols(image);
	low = vector_count_up_to(&image->symbols, address);
	for (int tries = ALIASES_MAX; low-- && tries--;) {
		const struct symbol *symbol = &image->symbols.items[low];

		if (contains(symbol, address))
			return symbol;
	}
	return NULL;
}

const struct symbol *image_function_at(struct image *image, u64 address)
{
	return symbol_at(image, address, function_contains);
}

const struct symbol *image_object_at(struct image *image, u64 address)
{
	return symbol_at(image, address, object_contains);
}

const struct symbol *image_symbol_named(struct image *image, const char *name)
{
	const struct symbol *found = NULL;

	image_load_symbols(image);
	vector_for_each(symbol, &image->symbols) {
		if (strcmp(symbol->name, name))
			continue;
		if (found && found->address != symbol->address)
			return NULL;
		found = symbol;
	}
	return found;
}

static char *(*demangler)(const char *name, char *buffer, size_t *size, int *status);

/* A host without the C++ library has few names that need it. */
static void find_demangler(void)
{
	void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

	demangler = library ? dlsym(library, "__cxa_demangle") : NULL;
}

static void cut_parameters(char *name)
{
	char *at = strrchr(name, ')');

	if (!at || strstr(at, "::"))
		return;
	for (int depth = 0; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

/* Only the name of a template starts with its result. */
static const char *after_result(const char *name)
{
	const char *start = name, *end = strstr(name, "operator") ?: strchr(name, '\0');
	int depth = 0;

	for (const char *at = name; at < end && name[strlen(name) - 1] == '>'; at++) {
		depth += !!strchr("<({[", *at) - !!strchr(">)}]", *at);
		if (*at == ' ' && !depth)
			start = at + 1;
	}
	return start;
}

char *symbol_demangle(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	autofree char *whole = NULL;
	int status;

	if (!string_after(name, "_Z") || strlen(name) > MANGLED_MAX)
		return string_copy(name);
	pthread_once(&once, find_demangler);
	whole = demangler ? demangler(name, NULL, NULL, &status) : NULL;
	if (!whole)
		return string_copy(name);
	cut_parameters(whole);
	return string_copy(after_result(whole));
}
