// SPDX-License-Identifier: MIT
/* `wisp emit`: one event from a shell script, through libwisp like any program's. */
#include <dlfcn.h>

#include <wisp/dynamic.h>

#include "common/base/file.h"
#include "ctl/session/subject.h"

static char *level;

static const struct poptOption options[] = {
	OPTION_TEXT("loglevel", 0, &level, "LEVEL", "such as WARNING or INFO"),
	POPT_TABLEEND,
};

/* Parses @text as a number of @type, and says whether all of it was one that fits. */
static bool parse_value(const char *type, const char *text, union wisp_argument *value)
{
	int unused_bits = (64 - atoi(type + 1)) % 64;
	int base = strstr(text, "0x") || *type == 'x' ? 16 : 10;
	bool fits = true;
	char *end;

	errno = 0;
	if (*type == 'f') {
		value->real = strtod(text, &end);
	} else if (*type == 's') {
		value->integer = strtoll(text, &end, base);
		fits = (s64)(value->integer << unused_bits) >> unused_bits == (s64)value->integer;
	} else {
		value->integer = strtoull(text, &end, base);
		fits = *text != '-' &&
		       value->integer << unused_bits >> unused_bits == value->integer;
	}
	return *text && !*end && !errno && fits;
}

/* Only what is plainly a number is taken for one; 007 and 1e5 stay text. */
static const char *guess_type(const char *text)
{
	const char *digits = text + (*text == '-');
	size_t whole = strspn(digits, "0123456789");
	union wisp_argument unused;

	if (!whole || (whole > 1 && *digits == '0'))
		return "str";
	if (digits[whole] == '.' && !digits[whole + 1 + strspn(digits + whole + 1, "0123456789")])
		return "f64";
	return !digits[whole] && parse_value("s64", text, &unused) ? "s64" : "str";
}

static int add_field(const char *word, struct text *fields, union wisp_argument *value)
{
	autofree char *name = strndup(word, strcspn(word, "="));
	const char *text = word + strlen(name) + 1, *type;
	char *colon = strchr(name, ':');

	if (!word[strlen(name)])
		return fail(-EINVAL, "'%s' is not a field; write NAME=VALUE or NAME:TYPE=VALUE",
			    word);
	if (colon)
		*colon = '\0';
	type = colon ? colon + 1 : guess_type(text);
	value->address = text;
	if (!string_is(type, "str") &&
	    (!*type || !strchr("usxfp", *type) || !parse_value(type, text, value)))
		return fail(-EINVAL, "'%s' is not a value of type '%s'", text, type);
	text_printf(fields, "%s%s %s", fields->length ? "," : "", type, name);
	return 0;
}

static int emit(const char **arguments)
{
	autofree char *path = installed_path("lib/libwisp.so.1");
	int number = level ? level_parse(level) : WISP_DEFAULT_LEVEL, error = min(number, 0);
	union wisp_argument values[WISP_FIELDS_MAX];
	__typeof__(&wisp_probe_define) define;
	__typeof__(&wisp_probe_fire) fire;
	autotext struct text fields = {};
	struct wisp_probe *probe;
	void *library;

	for (int i = 0; !error && arguments[i + 1]; i++)
		error = add_field(arguments[i + 1], &fields, &values[i]);
	if (error)
		return error;
	/* Linking it would make every `wisp` command a traced program. */
	library = dlopen(path, RTLD_NOW);
	define = library ? dlsym(library, "wisp_probe_define") : NULL;
	fire = define ? dlsym(library, "wisp_probe_fire") : NULL;
	if (!fire)
		return fail(-ENOENT, "cannot load the library: %s", dlerror());
	if (define(arguments[0], text_string(&fields), number, &probe))
		return fail(-EINVAL,
			    "'%s' with '%s' is not an event: it needs PROVIDER:NAME, known types, "
			    "and different field names of letters, digits and _",
			    arguments[0], text_string(&fields));
	fire(probe, values);
	return 0;
}

TABLE_ROW(command, emit) = {
	.name = "emit",
	.group = GROUP_RECORD,
	.summary = "Fire one event, from a script, into whatever session wants it.",
	.usage = "PROVIDER:NAME [FIELD[:TYPE]=VALUE]...",
	.details = "Without a TYPE, a plain integer is s64, a plain decimal f64, and anything "
		   "else str. It does nothing if no session wants the event.",
	.examples = "  wisp emit deploy:step name=migrate seconds=1.5\n"
		    "  wisp emit --loglevel WARNING deploy:retry attempt:u8=3\n",
	.page = "probes.md",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 1 + WISP_FIELDS_MAX,
	.run = emit,
};
