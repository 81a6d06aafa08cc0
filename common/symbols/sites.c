// SPDX-License-Identifier: MIT
#include "common/symbols/sites.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/symbols/code.h"
#include "core/glob.h"

/* A probe on return replaces the return address. These have none, or look at it. */
static const char *const keep_their_return[] = {
	"_start",    "_dl_*",	     "*setjmp", "*getcontext", "*swapcontext", "*vfork",
	"*dlopen",   "*dlmopen",     "*dlsym",	"*dlvsym",     "__restore_rt", "*.cold*",
	"_Unwind_*", "__cxa_*throw", "*mcount", "__fentry__",
};

void sites_free(struct sites *sites)
{
	vector_for_each(site, &sites->all)
		free(site->name);
	free(sites->all.items);
	free(sites->refusal);
	free(sites->typed);
	*sites = (struct sites){};
}

static void refuse(struct sites *sites, const struct image *image, const char *name)
{
	free(sites->refusal);
	sites->refusal =
		string_printf("cannot probe '%s' in '%s': %s", name, image->path, failure());
	sites->refused++;
}

static int check_note(struct image *image, const struct note *note)
{
	if (!code_is_nop(image, note->address))
		return fail(-ENOEXEC, "its note does not point to a probe, so the file is corrupt");
	if (note->semaphore &&
	    (note->semaphore % 2 || image_offset_of(image, note->semaphore, PF_W) > UINT32_MAX))
		return fail(-ENOEXEC, "its semaphore is not in the file's writable data; "
				      "put it in the section .probes");
	return 0;
}

static int find_notes(struct image *image, const struct probe *probe, struct sites *sites)
{
	autofree note_list notes = {};
	int error = notes_read(image, &notes);

	if (error)
		return error;
	vector_for_each(note, &notes) {
		autofree char *name = string_printf("%s:%s", note->provider, note->name);

		if (!wisp_glob(probe->provider, note->provider) ||
		    !wisp_glob(probe->symbol, note->name))
			suggest(&sites->suggestion, name);
		else if (check_note(image, note))
			refuse(sites, image, name);
		else
			*vector_add(&sites->all) = (struct site){
				image, steal(name), image_offset_of(image, note->address, PF_X),
				note->semaphore ? image_offset_of(image, note->semaphore, PF_W) : 0,
				*note
			};
	}
	return 0;
}

static int check_return(const struct image *image, const char *name)
{
	GElf_Shdr header;

	if (image_section(image, ".go.buildinfo", &header))
		return fail(-ENOTSUP, "Go moves its stacks, so a uretprobe would crash it; "
				      "put uprobes on the returning instructions");
	for (size_t i = 0; i < ARRAY_SIZE(keep_their_return); i++)
		if (wisp_glob(keep_their_return[i], name))
			return fail(-ENOTSUP, "it does not return as other functions do, so a "
					      "uretprobe would harm it; use a uprobe");
	return 0;
}

static void add_function(struct image *image, const struct probe *probe, const char *name,
			 u64 start, u64 address, struct sites *sites)
{
	u64 offset = image_offset_of(image, address, PF_X);

	if (code_check_place(image, start, address) ||
	    (probe_on_return(probe) && check_return(image, name)))
		refuse(sites, image, name);
	else
		*vector_add(&sites->all) = (struct site){ image, string_copy(name), offset };
}

static void add_symbol(struct image *image, const struct probe *probe, const struct symbol *symbol,
		       const char *name, struct sites *sites)
{
	autofree address_list starts = {};

	if (symbol->type == STT_GNU_IFUNC && !probe->offset)
		code_find_choices(image, symbol, &starts);
	else if (symbol->type == STT_FUNC && probe->offset < max(symbol->size, 1))
		*vector_add(&starts) = symbol->address;
	vector_for_each(start, &starts)
		add_function(image, probe, name, *start,
			     probe->offset ? *start + probe->offset :
					     code_skip_vector(image, *start),
			     sites);
	if (starts.count)
		return;
	if (symbol->type == STT_FUNC)
		failure_set(0, "+%llu is past its %llu bytes", probe->offset, symbol->size);
	else
		failure_set(0, "it is an indirect symbol; name the implementation that you mean");
	refuse(sites, image, name);
}

/* A name that has a space or a bracket in it would not be read back from a probe's text. */
static char *spelling_of(const struct symbol *symbol)
{
	autofree char *name = symbol_demangle(symbol->name);

	return strpbrk(name, "+( *") ? string_copy(symbol->name) : steal(name);
}

static void find_symbols(struct image *image, const struct probe *probe, struct sites *sites)
{
	const char *at = strchrnul(probe->symbol, '@'), *version = at + strspn(at, "@");
	autofree char *pattern = strndup(probe->symbol, at - probe->symbol);
	u64 taken = NO_PLACE;

	image_load_symbols(image);
	/* Backwards, so that of several aliases the best known one names the event. */
	for (size_t i = image->symbols.count; i--;) {
		const struct symbol *symbol = &image->symbols.items[i];
		autofree char *name = NULL;

		if (!symbol_is_function(symbol) || symbol->address == taken ||
		    (*version && !wisp_glob(version, symbol->version ?: "")))
			continue;
		name = spelling_of(symbol);
		if (wisp_glob(pattern, name) || wisp_glob(pattern, symbol->name)) {
			add_symbol(image, probe, symbol, name, sites);
			taken = symbol->address;
		} else {
			suggest(&sites->suggestion, name);
		}
	}
}

/* Where no symbol says where the function starts, the address is taken on trust. */
static void find_address(struct image *image, const struct probe *probe, u64 address,
			 struct sites *sites)
{
	const struct symbol *around = image_function_at(image, address + probe->offset);
	u64 start = around ? around->address : address;

	if (probe_on_return(probe) && start != address) {
		failure_set(0, "a uretprobe goes at a function's start, 0x%llx", start);
		refuse(sites, image, probe->symbol);
	} else {
		add_function(image, probe, probe->symbol, start, address + probe->offset, sites);
	}
}

int sites_find(struct image *image, const struct probe *probe, struct sites *sites)
{
	char *end;
	u64 address = strtoull(probe->symbol, &end, 16);

	if (image->header.e_machine != MACHINE_ELF || image->header.e_ident[EI_CLASS] != ELFCLASS64)
		return fail(-ENOTSUP, "'%s' cannot be probed: it is not for " MACHINE_NAME,
			    image->path);
	if (!sites->typed)
		sites->typed = probe->provider ?
				       string_printf("%s:%s", probe->provider, probe->symbol) :
				       string_copy(probe->symbol);
	sites->suggestion.typed = sites->typed;
	if (probe->kind == PROBE_USDT)
		return find_notes(image, probe, sites);
	if (string_after(probe->symbol, "0x") && !*end)
		find_address(image, probe, address, sites);
	else
		find_symbols(image, probe, sites);
	return 0;
}

int sites_explain(const struct sites *sites, const struct probe *probe, const char *where)
{
	const char *path = *probe->path ? probe->path : "PATH";

	if (sites->refusal)
		return fail(-EINVAL, "%s", sites->refusal);
	if (probe->kind == PROBE_USDT)
		return fail(
			-ENOENT,
			"%s has no probe '%s:%s'%s; \"wisp list -e 'usdt:%s:*'\" shows its probes",
			where, probe->provider, probe->symbol, sites->suggestion.hint, path);
	return fail(-ENOENT,
		    "%s has no function '%s'%s; install its debug symbols, or see "
		    "\"wisp list -e 'uprobe:%s:*'\"",
		    where, probe->symbol, sites->suggestion.hint, path);
}
