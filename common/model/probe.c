// SPDX-License-Identifier: MIT
#include <ctype.h>

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/model/probe.h"

#define SOURCE_MAX 31
#define NESTING_MAX 16

static const struct {
	const char *name;
	const char *form;
} kinds[] = {
	[PROBE_KPROBE] = { "kprobe", "kprobe:SYMBOL" },
	[PROBE_KRETPROBE] = { "kretprobe", "kretprobe:SYMBOL" },
	[PROBE_UPROBE] = { "uprobe", "uprobe:PATH:SYMBOL" },
	[PROBE_URETPROBE] = { "uretprobe", "uretprobe:PATH:SYMBOL" },
	[PROBE_USDT] = { "usdt", "usdt:PATH:PROVIDER:NAME" },
};

const char *probe_kind_name(enum probe_kind kind)
{
	return kinds[kind].name;
}

const struct wisp_type *probe_type_named(const char *name)
{
	for (size_t i = 0; i < WISP_NAMED_ARGUMENT_TYPES; i++)
		if (string_is(wisp_named_type(i)->name, name))
			return &wisp_named_type(i)->type;
	return NULL;
}

/* Each take_ function moves *@at past what it takes. */
static bool take(const char **at, char wanted)
{
	*at += strspn(*at, " ");
	if (**at != wanted)
		return false;
	++*at;
	return true;
}

static char *take_bytes(const char **at, size_t size)
{
	*at += size;
	return string_printf("%.*s", (int)size, *at - size);
}

static char *take_word(const char **at)
{
	size_t size = 0;

	*at += strspn(*at, " ");
	while (isalnum((u8)(*at)[size]) || (*at)[size] == '_')
		size++;
	return take_bytes(at, size);
}

static int expected(const char *what, const char *at)
{
	return *at ? fail(-EINVAL, "expected %s at '%s'", what, at) :
		     fail(-EINVAL, "expected %s at its end", what);
}

static int take_number(const char **at, u64 *number)
{
	autofree char *word = take_word(at);
	char *end;

	*number = strtoull(word, &end, string_after(word, "0x") ? 16 : 10);
	if (end == word || *end || *number > INT32_MAX)
		return fail(-EINVAL, "'%s' is not an offset; write one below 2G, as 16 or 0x10",
			    word);
	return 0;
}

static int take_source(const char **at, struct probe_argument *argument)
{
	autofree char *word = take_word(at);
	const char *digits = string_after(word, "arg");
	char *end;

	argument->source = PROBE_RETVAL;
	if (string_is(word, "retval"))
		return 0;
	if (digits && isdigit((u8)*digits)) {
		unsigned long number = strtoul(digits, &end, 10);

		argument->source = number;
		if (!*end && number <= SOURCE_MAX)
			return 0;
	}
	return expected("a value such as arg0, retval or *(arg1+8)", *at - strlen(word));
}

static int take_sum(const char **at, struct probe_argument *argument, int nesting);

static int take_term(const char **at, struct probe_argument *argument, int nesting)
{
	int error;

	if (nesting > NESTING_MAX)
		return fail(-EINVAL, "a value is nested more than %d deep; simplify it",
			    NESTING_MAX);
	if (take(at, '(')) {
		error = take_sum(at, argument, nesting + 1);
		return error ?: take(at, ')') ? 0 : expected("')'", *at);
	}
	if (!take(at, '*'))
		return take_source(at, argument);
	error = take_term(at, argument, nesting + 1);
	if (!error && argument->depth++ == PROBE_DEPTH_MAX)
		return fail(-EINVAL, "a value may have at most %d dereferences", PROBE_DEPTH_MAX);
	return error;
}

static int take_sum(const char **at, struct probe_argument *argument, int nesting)
{
	int error = take_term(at, argument, nesting);

	while (!error) {
		int sign = take(at, '+') ? 1 : -take(at, '-');
		u64 offset;

		if (!sign)
			break;
		error = take_number(at, &offset);
		argument->offsets[argument->depth] += sign * offset;
	}
	return error;
}

static int take_type(const char **at, struct probe_argument *argument)
{
	autofree char *name = take_word(at);
	struct suggestion suggestion = { .typed = name };

	argument->type = probe_type_named(name);
	if (argument->type)
		return 0;
	for (size_t i = 0; i < WISP_NAMED_ARGUMENT_TYPES; i++)
		suggest(&suggestion, wisp_named_type(i)->name);
	return fail(-EINVAL,
		    "'%s' is not a type%s; use u8 to u64, s8 to s64, x8 to x64, ptr or str", name,
		    suggestion.hint);
}

static int check_argument(const struct probe *probe, const struct probe_argument *argument)
{
	if (argument->source == PROBE_RETVAL && !probe_on_return(probe))
		return fail(-EINVAL,
			    "'retval' is known only on return; use kretprobe or uretprobe");
	if (argument->source != PROBE_RETVAL && probe_on_return(probe))
		return fail(-EINVAL, "'arg%d' is gone on return; record it with a probe on entry",
			    argument->source);
	for (const struct probe_argument *other = probe->arguments.items; other < argument; other++)
		if (string_is(other->name, argument->name))
			return fail(-EINVAL, "two fields are named '%s'; rename one", other->name);
	return 0;
}

static int take_argument(const char **at, struct probe *probe)
{
	struct probe_argument *argument = vector_add(&probe->arguments);
	const char *start = *at;
	autofree char *name = take_word(at);
	int error;

	if (!take(at, '='))
		*at = start;
	else if (!*name || isdigit((u8)*name))
		return expected("a field's name", start);
	else
		argument->name = steal(name);
	error = take_sum(at, argument, 0);
	if (!error && take(at, ':'))
		error = take_type(at, argument);
	if (!argument->name)
		argument->name = argument->source == PROBE_RETVAL ?
					 string_copy("retval") :
					 string_printf("arg%d", argument->source);
	return error ?: check_argument(probe, argument);
}

static int take_list(const char **at, struct probe *probe)
{
	probe->has_list = take(at, '(');
	if (!probe->has_list || take(at, ')'))
		return 0;
	do {
		int error;

		if (probe->arguments.count == PROBE_ARGUMENTS_MAX)
			return fail(-E2BIG, "it may have at most %d fields", PROBE_ARGUMENTS_MAX);
		error = take_argument(at, probe);
		if (error)
			return error;
	} while (take(at, ','));
	return take(at, ')') ? 0 : expected("',' or ')'", *at);
}

static int take_kind(const char **at, struct probe *probe)
{
	autofree char *name = take_bytes(at, strcspn(*at, ":"));
	struct suggestion suggestion = { .typed = name };

	for (probe->kind = 0; probe->kind < ARRAY_SIZE(kinds); probe->kind++) {
		if (string_is(name, kinds[probe->kind].name))
			return 0;
		suggest(&suggestion, kinds[probe->kind].name);
	}
	return fail(-EINVAL,
		    "'%s' is not a kind of probe%s; start with kprobe:, kretprobe:, uprobe:, "
		    "uretprobe: or usdt:",
		    name, suggestion.hint);
}

static char *take_part(const char **at, const char *ends)
{
	return take(at, ':') ? take_bytes(at, strcspn(*at, ends)) : NULL;
}

static int take_place(const char **at, struct probe *probe)
{
	if (!probe_in_kernel(probe))
		probe->path = take_part(at, ":");
	if (probe->kind == PROBE_USDT)
		probe->provider = take_part(at, ":(");
	probe->symbol = take_part(at, "+( ");
	if (!probe->symbol || !*probe->symbol || string_is(probe->provider, ""))
		return fail(-EINVAL, "a part is missing; write %s", kinds[probe->kind].form);
	if (!take(at, '+'))
		return 0;
	if (probe_on_return(probe) || probe->kind == PROBE_USDT)
		return fail(-EINVAL, "a %s takes no offset; write %s", kinds[probe->kind].name,
			    kinds[probe->kind].form);
	return take_number(at, &probe->offset);
}

int probe_parse(const char *text, struct probe *probe)
{
	const char *at = text;
	int error;

	*probe = (struct probe){};
	if (strlen(text) > PROBE_LENGTH_MAX)
		return fail(-E2BIG, "probe '%.40s...' is longer than %d bytes", text,
			    PROBE_LENGTH_MAX);
	error = take_kind(&at, probe) ?: take_place(&at, probe) ?: take_list(&at, probe);
	if (!error && !take(&at, '\0'))
		error = expected("nothing more", at);
	return error ? fail(error, "probe '%s': %s", text, failure()) : 0;
}

void probe_free(struct probe *probe)
{
	vector_for_each(argument, &probe->arguments)
		free(argument->name);
	free(probe->arguments.items);
	free(probe->path);
	free(probe->provider);
	free(probe->symbol);
	*probe = (struct probe){};
}
