// SPDX-License-Identifier: MIT
#include "reader/filter.h"

#include "common/base/error.h"
#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/filter/compile.h"
#include "core/filter_run.h"

/* The filter's operands in one event class. A NULL field stands for cpu_id. */
struct operands {
	bool known;
	bool possible;
	const struct field *fields[WISP_FILTER_OPERANDS_MAX];
};

struct event_filter {
	char *patterns;
	struct wisp_filter *program;
	VECTOR(struct operands) by_class;
};

struct event_operands {
	const struct wisp_filter *program;
	const struct operands *operands;
	const struct event *event;
};

/* @text ends at a space or a NUL. */
static bool pattern_matches(const char *text, const char *name)
{
	autofree char *pattern = strndup(text, strcspn(text, " "));
	const char *open = strchr(pattern, '{'), *close = open ? strchr(open, '}') : NULL;

	if (!close)
		return wisp_glob(pattern, name);
	for (const char *choice = open + 1; choice < close; choice += strcspn(choice, ",}") + 1) {
		autofree char *chosen = string_copy(pattern);

		strcpy(mempcpy(chosen + (open - pattern), choice, strcspn(choice, ",}")),
		       close + 1);
		if (wisp_glob(chosen, name))
			return true;
	}
	return false;
}

/* Most patterns fail on their literal start, and then need not be copied. */
static bool start_differs(const char *pattern, const char *name)
{
	for (;
	     *pattern && *pattern != '*' && *pattern != '{' && *pattern != '\\' && *pattern != ' ';
	     pattern++)
		if (*pattern != *name++)
			return true;
	return false;
}

bool names_match(const char *patterns, const char *name)
{
	while (patterns) {
		const char *pattern = patterns + (*patterns == '!'), *space = strchr(patterns, ' ');

		if (!start_differs(pattern, name) && pattern_matches(pattern, name))
			return *patterns != '!';
		patterns = space ? space + 1 : NULL;
	}
	return false;
}

/* The length up to the first comma outside braces. */
static size_t pattern_length(const char *list)
{
	size_t length = strcspn(list, ",{");

	length += list[length] == '{' ? strcspn(list + length, "}") : 0;
	return length + strcspn(list + length, ",");
}

/* The first match decides, so exclusions go first. */
char *names_of_lists(const char *const *lists)
{
	autotext struct text excluded = {}, included = {};

	for (; *lists; lists++)
		for (const char *at = *lists; *at; at += *at == ',') {
			int length = pattern_length(at);

			if (*at == '!')
				text_printf(&excluded, "%.*s ", length, at);
			else
				text_printf(&included, included.length ? " %.*s" : "%.*s", length,
					    at);
			at += length;
		}
	return string_printf("%s%s", text_string(&excluded),
			     included.length ? included.bytes : "*");
}

const struct event_class *trace_find_class(const struct trace *trace, const char *patterns)
{
	vector_for_each(class, &trace->classes)
		if (names_match(patterns, (*class)->name))
			return *class;
	return NULL;
}

int trace_check_event(const struct trace *trace, const char *patterns)
{
	struct suggestion suggestion = { .typed = patterns };

	if (trace->options.follow_margin || trace_find_class(trace, patterns))
		return 0;
	vector_for_each(class, &trace->classes)
		suggest(&suggestion, (*class)->name);
	return fail(-ENOENT,
		    "'%s' matches no event of this trace%s; 'wisp report summary' lists them",
		    patterns, suggestion.hint);
}

int trace_check_field(const struct trace *trace, const char *patterns, const char *name)
{
	int error = trace_check_event(trace, patterns);
	struct suggestion suggestion = {};

	if (error || !name || trace->options.follow_margin)
		return error;
	suggestion.typed = string_after(name, "$ctx.") ?: name;
	vector_for_each(class, &trace->classes) {
		if (!names_match(patterns, (*class)->name))
			continue;
		if (class_lookup(*class, name))
			return 0;
		vector_for_each(field, &(*class)->fields)
			suggest(&suggestion, field->name);
	}
	return fail(-ENOENT, "'%s' is not a field of %s%s; 'wisp view' shows the fields", name,
		    string_is(patterns, "*") ? "any event" : patterns, suggestion.hint);
}

/* Returns the name in the form that class_lookup() takes, or NULL for cpu_id. */
static char *operand_name(struct wisp_named_operand operand)
{
	if (!operand.context)
		return string_copy(operand.name);
	return string_is(operand.name, "cpu_id") ? NULL : string_printf("$ctx.%s", operand.name);
}

static int check_names(const struct event_filter *filter, const struct trace *trace)
{
	int error =
		string_is(filter->patterns, "*") ? 0 : trace_check_event(trace, filter->patterns);

	wisp_for_each_operand(operand, filter->program) {
		autofree char *name = operand_name(operand);

		if (name && !error)
			error = trace_check_field(trace, filter->patterns, name);
	}
	return error;
}

int event_filter_new(const struct trace *trace, const char *patterns, const char *expression,
		     struct event_filter **made)
{
	struct event_filter *filter;
	int error;

	if (!patterns && !expression)
		return 0;
	filter = zalloc(sizeof(*filter));
	filter->patterns = string_copy(patterns ?: "*");
	error = filter_compile(expression, NULL, 0, &filter->program) ?: check_names(filter, trace);
	if (error)
		event_filter_free(filter);
	else
		*made = filter;
	return error;
}

void event_filter_free(struct event_filter *filter)
{
	if (!filter)
		return;
	free(filter->patterns);
	free(filter->program);
	free(filter->by_class.items);
	free(filter);
}

static void bind_operands(const struct event_filter *filter, struct operands *operands,
			  const struct event_class *class)
{
	operands->known = true;
	operands->possible = names_match(filter->patterns, class->name);
	wisp_for_each_operand(operand, filter->program) {
		autofree char *name = operand_name(operand);

		operands->fields[operand.number] = name ? class_lookup(class, name) : NULL;
		operands->possible &= !name || operands->fields[operand.number];
	}
}

static enum wisp_kind load_operand(const void *from, u32 number, struct wisp_value *value)
{
	const struct event_operands *input = from;
	const struct event *event = input->event;
	const struct field *field = input->operands->fields[number];
	u32 index = wisp_filter_operand(input->program, number)->index;

	if (index != WISP_NO_INDEX) {
		if (index >= event_count(event, field))
			return WISP_KIND_NONE;
		value->integer = event_item(event, field, index);
	} else if (field_is_real(field)) {
		value->real = event_real(event, field);
		return WISP_KIND_REAL;
	} else if (!field || field_is_number(field)) {
		value->integer = field ? event_integer(event, field) : event->cpu;
	} else {
		value->text = event_bytes(event, field).bytes;
		value->limit = event_bytes(event, field).size;
		return field->form == FORM_TEXT ? WISP_KIND_TEXT : WISP_KIND_NONE;
	}
	return wisp_integer_kind(value->integer, field && field->is_signed);
}

static const struct operands *operands_of(struct event_filter *filter,
					  const struct event_class *class)
{
	struct operands *operands = vector_reach(&filter->by_class, class->index);

	if (!operands->known)
		bind_operands(filter, operands, class);
	return operands;
}

bool event_filter_admits(struct event_filter *filter, const struct event_class *class)
{
	return !filter || operands_of(filter, class)->possible;
}

bool event_filter_run(struct event_filter *filter, const struct event *event)
{
	const struct operands *operands = operands_of(filter, event->class);
	struct event_operands input = { filter->program, operands, event };

	return operands->possible &&
	       (!filter->program || wisp_filter_run(filter->program, load_operand, &input));
}
