// SPDX-License-Identifier: MIT
#include "analyze/write/value.h"

#include <math.h>

#include "analyze/write/digits.h"
#include "reader/walk.h"

struct value_writer {
	struct text *out;
	bool json;
	bool follows; /* a value precedes at this level, so a separator is due */
};

static void write_name(struct value_writer *writer, const char *name)
{
	if (writer->follows)
		text_add_string(writer->out, writer->json || !name ? "," : " ");
	if (name)
		text_printf(writer->out, writer->json ? "\"%s\":" : "%s=", name);
	writer->follows = true;
}

static void write_integer(struct value_writer *writer, const struct type *type, u64 value)
{
	char digits[DIGITS_ROOM];

	if (type->base == 16 && !writer->json)
		text_add(writer->out, digits,
			 put_hex(digits, narrow(value, 64 - type->bits, false)) - digits);
	else
		text_add_integer(writer->out, value, type->is_signed);
}

static void write_enumeration(struct value_writer *writer, const struct type *type, u64 value)
{
	const char *label = type_label(type, value);
	struct text *out = writer->out;

	if (writer->json) {
		text_add_string(out, "{\"value\":");
		write_integer(writer, type, value);
		text_add_string(out, ",\"label\":");
		if (label)
			quote_json(out, span_of(label));
		text_add_string(out, label ? "}" : "null}");
	} else if (label) {
		text_add_printable(out, label, strlen(label));
		text_add_string(out, "(");
		write_integer(writer, type, value);
		text_add_string(out, ")");
	} else {
		write_integer(writer, type, value);
	}
}

static void write_real(struct value_writer *writer, const struct type *type, double value)
{
	const char *mark = writer->json && !isfinite(value) ? "\"" : "";

	text_add_string(writer->out, mark);
	text_add_real(writer->out, value, type_is_single(type) ? 32 : 64);
	text_add_string(writer->out, mark);
}

static void write_number(void *writer, const char *name, const struct type *type, u64 bits)
{
	write_name(writer, name);
	if (type->kind == TYPE_FLOAT)
		write_real(writer, type, real_from_bits(bits, type));
	else if (type->labels.count)
		write_enumeration(writer, type, bits);
	else
		write_integer(writer, type, bits);
}

static void write_text(void *state, const char *name, struct span text)
{
	struct value_writer *writer = state;

	write_name(writer, name);
	(writer->json ? quote_json : quote_terminal)(writer->out, text);
}

static void write_open(void *state, const char *name, bool is_array)
{
	struct value_writer *writer = state;

	write_name(writer, name);
	text_add_string(writer->out, is_array ? "[" : "{");
	writer->follows = false;
}

static void write_close(void *state, bool is_array)
{
	struct value_writer *writer = state;

	text_add_string(writer->out, is_array ? "]" : "}");
	writer->follows = true;
}

void value_write(struct text *out, const struct event *event, const struct field *field, bool json)
{
	static const struct walk_visitor visitor = { write_number, write_text, write_open,
						     write_close };
	struct value_writer writer = { out, json };

	if (field_is_number(field))
		write_number(&writer, NULL, field->type, event_bits(event, field));
	else
		event_visit(event, field, &visitor, &writer);
}

void value_write_bare(struct text *out, const struct event *event, const struct field *field)
{
	const char *label = type_label(field->type, event_integer(event, field));
	struct span text = label ? span_of(label) : event_text(event, field);

	if (label || field->form == FORM_TEXT)
		text_add(out, text.bytes, text.size);
	else
		value_write(out, event, field, false);
}
