// SPDX-License-Identifier: MIT
#include "analyze/write/print.h"

#include "analyze/write/digits.h"
#include "analyze/write/value.h"
#include "common/base/units.h"

#define STRIDE 16     /* fixed text is copied in pieces of this size */
#define LINE_HEAD 128 /* room for the time and the CPU */

enum value_format {
	PRINT_UNSIGNED,
	PRINT_SIGNED,
	PRINT_HEX,
	PRINT_TEXT,
	PRINT_LIST,
	PRINT_OTHER,
	PRINT_NOTHING,
};

/* Fixed text, then a value. */
struct line_piece {
	u32 start;
	u32 size;
	enum value_format format;
	enum value_format item_format;
	const struct field *field;
};

struct line_template {
	struct text fixed;
	size_t room; /* for a line's fixed text and numbers */
	VECTOR(struct line_piece) pieces;
};

static enum value_format integer_format(const struct printer *printer, const struct type *type)
{
	if (type->labels.count)
		return PRINT_OTHER;
	if (type->base == 16 && !printer->json)
		return PRINT_HEX;
	return type->is_signed ? PRINT_SIGNED : PRINT_UNSIGNED;
}

static void end_piece(const struct printer *printer, struct line_template *template,
		      const struct field *field)
{
	struct line_piece *piece = vector_add(&template->pieces);

	piece->start = template->pieces.count > 1 ? piece[-1].start + piece[-1].size : 0;
	piece->size = template->fixed.length - piece->start;
	piece->field = field;
	piece->format = field ? PRINT_OTHER : PRINT_NOTHING;
	if (!field)
		return;
	if (field->form == FORM_WORD)
		piece->format = integer_format(printer, field->type);
	else if (field->form == FORM_TEXT)
		piece->format = PRINT_TEXT;
	else if (field->form == FORM_WORDS && !field->type->element->labels.count)
		piece->format = PRINT_LIST;
	if (piece->format == PRINT_LIST)
		piece->item_format = integer_format(printer, field->type->element);
}

/* Adds either the contexts or the payload fields. Returns how many there were. */
static size_t add_fields(const struct printer *printer, struct line_template *template,
			 const struct event_class *class, bool contexts, const char *opening)
{
	size_t count = 0;

	vector_for_each(field, &class->fields) {
		if (field->is_context != contexts || field->is_length)
			continue;
		text_add_string(&template->fixed, !count++ ? opening : printer->json ? "," : " ");
		text_printf(&template->fixed, printer->json ? "\"%s\":" : "%s=", field->name);
		end_piece(printer, template, field);
	}
	return count;
}

static void lay_out_json(const struct printer *printer, struct line_template *template,
			 const struct event_class *class)
{
	if (printer->trace->hosts.count > 1) {
		text_add_string(&template->fixed, ",\"host\":");
		quote_json(&template->fixed, span_of(class->schema->host));
	}
	text_add_string(&template->fixed, ",\"name\":");
	quote_json(&template->fixed, span_of(class->name));
	text_add_string(&template->fixed, ",\"context\":{");
	add_fields(printer, template, class, true, "");
	text_add_string(&template->fixed, "},\"fields\":{");
	add_fields(printer, template, class, false, "");
	text_add_string(&template->fixed, "}}\n");
}

static void lay_out_text(const struct printer *printer, struct line_template *template,
			 const struct event_class *class)
{
	struct text *fixed = &template->fixed;

	if (printer->trace->hosts.count > 1) {
		text_add_string(fixed, " ");
		text_add_printable(fixed, class->schema->host, strlen(class->schema->host));
	}
	text_add_string(fixed, printer->colour ? " \033[1m" : " ");
	text_add_printable(fixed, class->name, strlen(class->name));
	text_add_string(fixed, printer->colour ? "\033[m" : "");
	if (add_fields(printer, template, class, true, printer->colour ? " \033[2m[" : " ["))
		text_add_string(fixed, printer->colour ? "]\033[m" : "]");
	add_fields(printer, template, class, false, " ");
	text_add_string(fixed, "\n");
}

static void free_templates(struct printer *printer)
{
	vector_for_each(template, &printer->templates) {
		if (!*template)
			continue;
		text_free(&(*template)->fixed);
		free((*template)->pieces.items);
		free(steal(*template));
	}
}

static __noinline const struct line_template *make_template(struct printer *printer,
							    const struct event_class *class)
{
	struct line_template *template = zalloc(sizeof(*template));

	/* A second host has appeared in a growing trace: all lines name theirs from now on. */
	if (class->schema->host_index == 1 && !printer->names_hosts) {
		free_templates(printer);
		printer->names_hosts = true;
	}
	(printer->json ? lay_out_json : lay_out_text)(printer, template, class);
	end_piece(printer, template, NULL);
	text_reserve(&template->fixed, STRIDE);
	template->room = LINE_HEAD + template->fixed.length + template->pieces.count *DIGITS_ROOM;
	return *vector_reach(&printer->templates, class->index) = template;
}

#define put_literal(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

static char *put_text_head(struct printer *printer, char *to, const struct event *event)
{
	u64 gap = event->time - (printer->previous_time ?: event->time);
	bool backwards = (s64)gap < 0;

	if (unlikely(event->time / SECOND != printer->second || !*printer->clock.text)) {
		printer->second = event->time / SECOND;
		printer->clock = show_local_time("%T.", event->time);
	}
	printer->previous_time = event->time;
	gap = backwards ? -gap : gap;
	to = put_nine(mempcpy(to, printer->clock.text, strlen("00:00:00.")), event->time % SECOND);
	*to++ = ' ';
	*to++ = backwards ? '-' : '+';
	if (likely(gap < SECOND))
		*to++ = '0';
	else
		to = put_decimal(to, gap / SECOND);
	to = put_literal(put_nine(put_literal(to, "."), gap % SECOND), " cpu");
	to = put_decimal(to, event->cpu);
	return event->late ? put_literal(to, " (late)") : to;
}

static char *put_json_head(char *to, const struct event *event)
{
	to = put_decimal(put_literal(to, "{\"time\":"), event->time);
	to = put_decimal(put_literal(to, ",\"cpu\":"), event->cpu);
	return event->late ? put_literal(to, ",\"late\":true") : to;
}

static __always_inline char *put_integer(char *to, enum value_format format, u64 word, u32 shift)
{
	if (format == PRINT_SIGNED)
		return put_signed(to, narrow(word, shift, true));
	word = narrow(word, shift, false);
	return format == PRINT_HEX ? put_hex(to, word) : put_decimal(to, word);
}

static char *put_list(char *to, const struct event *event, const struct line_piece *piece)
{
	size_t count = event_count(event, piece->field);

	*to++ = '[';
	for (size_t i = 0; i < count; i++) {
		to = put_integer(to, piece->item_format, event_item(event, piece->field, i),
				 piece->field->shift);
		*to++ = ',';
	}
	return put_literal(to - !!count, "]");
}

/* Sets the top bit of the first byte that is NUL or needs escaping, and maybe of later ones. */
static inline u64 special_bytes(u64 word)
{
	u64 quotes = word ^ '"' * EACH_BYTE, slashes = word ^ '\\' * EACH_BYTE;

	return ((word - ' ' * EACH_BYTE) | (word + EACH_BYTE) | word | (quotes - EACH_BYTE) |
		(slashes - EACH_BYTE)) &
	       0x80 * EACH_BYTE;
}

/* Returns NULL if the text needs escaping. It reads into the event's slack. */
static __always_inline char *put_plain_text(char *to, struct span text)
{
	size_t length = 0;

	*to++ = '"';
	for (; length < text.size; length += sizeof(u64)) {
		u64 word = load_word(text.bytes + length), special = special_bytes(word);

		put_word(to + length, word, 0);
		if (special) {
			length += __builtin_ctzll(special) / 8;
			break;
		}
	}
	if (length < text.size && text.bytes[length])
		return NULL;
	return put_literal(to + min(length, text.size), "\"");
}

static __always_inline char *make_room(struct text *out, char *to, size_t room)
{
	if (likely(room < (size_t)(out->bytes + out->capacity - to)))
		return to;
	out->length = to - out->bytes;
	return text_reserve(out, room);
}

static __always_inline char *put_long_value(struct printer *printer, char *to, size_t room,
					    const struct event *event,
					    const struct line_piece *piece)
{
	struct span bytes = event_bytes(event, piece->field);
	struct text *out = &printer->output->text;
	char *end;

	/* No byte takes more than "0xff," or "-128,". */
	to = make_room(out, to, room + 5 * bytes.size);
	if (piece->format == PRINT_TEXT && (end = put_plain_text(to, bytes)))
		return end;
	if (piece->format == PRINT_LIST)
		return put_list(to, event, piece);
	out->length = to - out->bytes;
	value_write(out, event, piece->field, printer->json);
	return text_reserve(out, room);
}

static inline void print_event(struct printer *printer, const struct event *event)
{
	u32 index = event->class->index;
	const struct line_template *template =
		index < printer->templates.count ? printer->templates.items[index] : NULL;
	struct text *out = &printer->output->text;
	const char *fixed;
	char *to;

	template = template ?: make_template(printer, event->class);
	fixed = template->fixed.bytes;
	to = make_room(out, out->bytes ? out->bytes + out->length : text_reserve(out, 0),
		       template->room);
	to = printer->json ? put_json_head(to, event) : put_text_head(printer, to, event);
	for (const struct line_piece *next = template->pieces.items;; next++) {
		struct line_piece piece = *next;

		for (u32 done = 0; done < piece.size; done += STRIDE)
			memcpy(to + done, fixed + piece.start + done, STRIDE);
		to += piece.size;
		if (piece.format <= PRINT_HEX)
			to = put_integer(to, piece.format,
					 load_word(event_place(event, piece.field)),
					 piece.field->shift);
		else if (piece.format != PRINT_NOTHING)
			to = put_long_value(printer, to, template->room, event, next);
		else
			break;
	}
	*to = '\0';
	out->length = to - out->bytes;
	output_flush_if_full(printer->output);
}

u64 print_events(struct printer *printer, struct event_filter *filter)
{
	const struct event *event;
	u64 count = 0;

	while (!printer->output->error && (event = trace_next(printer->trace))) {
		if (event_passes(filter, event)) {
			print_event(printer, event);
			count++;
		}
	}
	return count;
}

void printer_free(struct printer *printer)
{
	free_templates(printer);
	free(printer->templates.items);
}
