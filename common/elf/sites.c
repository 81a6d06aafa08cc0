// SPDX-License-Identifier: MIT
#include "common/elf/sites.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/elf/body.h"
#include "common/elf/go.h"
#include "common/elf/returns.h"
#include "core/glob.h"

#define REFUSED_NAMES_MAX 20

/* These do not return once to their own caller, although nothing in their code shows that. */
static const char *const irregular_returns[] = { "*setcontext", "*swapcontext", "runtime.duff*" };

/* A search of one image for the functions that one probe names. */
struct function_search {
	struct image *image;
	const struct probe *probe;
	struct sites *sites;
	struct bounds *bounds;
	struct go_text go;
};

void sites_free(struct sites *sites)
{
	vector_for_each(site, &sites->all)
		free(site->name);
	free(sites->all.items);
	free(sites->refusal);
	text_free(&sites->refused_names);
	free(sites->typed);
	*sites = (struct sites){};
}

static void refuse(struct sites *sites, const struct image *image, const char *name)
{
	free(sites->refusal);
	sites->refusal =
		string_printf("cannot probe '%s' in '%s': %s", name, image->path, failure());
	if (sites->refused < REFUSED_NAMES_MAX)
		text_printf(&sites->refused_names, "%s%s", sites->refused ? ", " : "", name);
	else if (sites->refused == REFUSED_NAMES_MAX)
		text_add_string(&sites->refused_names, ", ...");
	sites->refused++;
}

static int check_note(struct image *image, const struct sdt_note *note)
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

/* @site borrows its name. */
static void add_points(struct function_search *search, struct site site, const return_list *points)
{
	vector_for_each(point, points) {
		site.name = string_copy(site.name);
		site.offset = image_offset_of(site.image, point->address, PF_X);
		site.action = point->action;
		site.rank = point->rank;
		*vector_add(&search->sites->all) = site;
	}
}

static int add_returns(struct function_search *search, struct site site)
{
	autofree return_list points = {};
	int error = returns_find(search->bounds, site.function, site.convention != CONVENTION_C,
				 &points);

	for (size_t i = 0; i < ARRAY_SIZE(irregular_returns); i++)
		if (wisp_glob(irregular_returns[i], site.name))
			error = fail(-ENOTSUP, "it does not return as other functions do");
	if (error)
		return fail(error, "%s; use a uprobe", failure());
	add_points(search, site, &points);
	return 0;
}

/* Whether register @number is sure to be at @address as it was at the function's entry. */
static bool is_kept(const struct site *site, u64 address, u8 number)
{
	struct flow flow;

	for (u64 at = site->function; at < address; at += flow.size)
		if (!code_flow_at(site->image, at, &flow) || !flow_goes_on(&flow) ||
		    flow.kind == FLOW_CALL || code_may_write(site->image, at, number))
			return false;
	return true;
}

static int check_arguments(struct function_search *search, const struct site *site, u64 entry,
			   u64 address)
{
	vector_for_each(argument, &search->probe->arguments) {
		u8 number = operand_of_argument(site->convention, argument->source).base;

		if (body_is_split_off(search->bounds, &(struct extent){ site->function }) ||
		    (address != entry && !is_kept(site, address, number)))
			return fail(-EINVAL,
				    "'arg%d' may be overwritten by then; record it at the "
				    "function's start",
				    argument->source);
	}
	return 0;
}

/* Symbols may come from another file. The unwind tables are always the code's own. */
static int check_start(struct function_search *search, u64 start)
{
	const struct extent *described = bounds_described(search->bounds, start);
	struct flow flow;
	u64 at = described ? described->start : start;

	while (at < start && code_flow_at(search->image, at, &flow))
		at += flow.size;
	return at == start ? 0 : fail(-ENOEXEC, "its symbol is not at the start of an instruction");
}

static int add_place(struct function_search *search, struct site site, u64 address)
{
	bool is_go = site.convention != CONVENTION_C;
	u64 entry = is_go ? go_skip_stack_check(site.image, site.function) : site.function;
	autofree return_list points = {};
	struct breakpoint_action action = {};
	int error;

	address = address == site.function ? entry : address;
	error = code_check_place(site.image, site.function, address) ?:
			check_arguments(search, &site, entry, address);
	if (error)
		return error;
	if (!search->probe->offset && address == code_skip_vector(site.image, site.function))
		returns_find_loops(search->bounds, site.function, is_go, &points);
	action.kind = points.count ? BREAKPOINT_LOOP_ENTRY : BREAKPOINT_RECORD;
	*vector_add(&points) = (struct return_point){ address, action };
	add_points(search, site, &points);
	return 0;
}

static bool wants_result(const struct probe *probe)
{
	return probe_on_return(probe) && (!probe->has_list || probe->arguments.count);
}

static void add_function(struct function_search *search, const char *name, u64 start, u64 address)
{
	struct site site = { search->image, (char *)name, .function = start,
			     go_convention(&search->go, image_function_at(search->image, start)) };
	int error = check_start(search, start);

	if (!error && site.convention == CONVENTION_GO_STACK && wants_result(search->probe))
		error = fail(-ENOTSUP, "its result is at an unknown place on the stack; end the "
				       "probe with () to go without");
	if (!error)
		error = probe_on_return(search->probe) ? add_returns(search, site) :
							 add_place(search, site, address);
	if (error)
		refuse(search->sites, search->image, name);
}

static void add_symbol(struct function_search *search, const struct symbol *symbol,
		       const char *name)
{
	const struct probe *probe = search->probe;
	struct image *image = search->image;
	autofree address_list starts = {};

	if (symbol->type == STT_GNU_IFUNC && !probe->offset)
		code_find_choices(image, symbol, &starts);
	else if (symbol->type == STT_FUNC && probe->offset < max(symbol->size, 1))
		*vector_add(&starts) = symbol->address;
	vector_for_each(start, &starts)
		add_function(search, name, *start,
			     probe->offset ? *start + probe->offset :
					     code_skip_vector(image, *start));
	if (starts.count)
		return;
	if (symbol->type == STT_FUNC)
		failure_set(0, "+%llu is past its %llu bytes", probe->offset, symbol->size);
	else
		failure_set(0, "it is an indirect symbol; name the implementation that you mean");
	refuse(search->sites, image, name);
}

/* A name that has a space or a bracket in it would not be read back from a probe's text. */
static char *spelling_of(const struct symbol *symbol)
{
	autofree char *name = symbol_demangle(symbol->name);

	return strpbrk(name, "+( *") ? string_copy(symbol->name) : steal(name);
}

static void find_symbols(struct function_search *search)
{
	const struct probe *probe = search->probe;
	struct image *image = search->image;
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
			add_symbol(search, symbol, name);
			taken = symbol->address;
		} else {
			suggest(&search->sites->suggestion, name);
		}
	}
}

/* Only decoding from a function's start shows where its instructions start. */
static void find_address(struct function_search *search, u64 address)
{
	const struct symbol *symbol = image_function_at(search->image, address);
	struct extent around = { symbol ? symbol->address : 0 };

	if (!symbol && !bounds_find(search->bounds, address, &around)) {
		failure_set(0, "it is in no known function, so it may be inside an instruction; "
			       "install the file's debug symbols");
	} else if (probe_on_return(search->probe) && around.start != address) {
		failure_set(0, "a uretprobe goes at a function's start, 0x%llx", around.start);
	} else {
		add_function(search, search->probe->symbol, around.start, address);
		return;
	}
	refuse(search->sites, search->image, search->probe->symbol);
}

int sites_find(struct image *image, const struct probe *probe, struct sites *sites)
{
	autobounds struct bounds bounds = { image };
	struct function_search search = { image, probe, sites, &bounds };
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
	search.go = go_text_of(image);
	if (string_after(probe->symbol, "0x") && !*end)
		find_address(&search, address + probe->offset);
	else
		find_symbols(&search);
	return 0;
}

char *sites_left_out(const struct sites *sites, const char *pattern)
{
	return string_printf("'%s' leaves out %u places (%s); for one, %s", pattern, sites->refused,
			     sites->refused_names.bytes, sites->refusal);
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
