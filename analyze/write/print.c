// SPDX-License-Identifier: MIT
#include "analyze/write/print.h"

#include "analyze/write/digits.h"
#include "analyze/write/value.h"
#include "common/base/units.h"

#define STRIDE 16     /* fixed text is copied in pieces of this size */
#define LINE_HEAD 128 /* room for the time and the CPU */

enum filling {
	FILL_UNSIGNED,
	FILL_SIGNED,
	FILL_HEX,
	FILL_TEXT,
	FILL_LIST,
	FILL_OTHER,
	FILL_NOTHING,
};

/* Fixed text, then a value. */
struct piece {
	u32 start;
	u32 size;
	enum filling filling;
	enum filling item_filling;
	const struct field *field;
};

struct stencil {
	struct text fixed;
	size_t room; /* for a line's fixed text and numbers */
	VECTOR(struct piece) pieces;
};

static enum filling integer_filling(const struct printer *printer, const struct type *type)
{
	if (type->labels.count)
		return FILL_OTHER;
	if (type->base == 16 && !printer->json)
		return FILL_HEX;
	return type->is_signed ? FILL_SIGNED : FILL_UNSIGNED;
}

static void end_piece(const struct printer *printer, struct stencil *stencil,
		      const struct field *field)
{
	struct piece *piece = vector_add(&stencil->pieces);

	piece->start = stencil->pieces.count > 1 ? piece[-1].start + piece[-1].size : 0;
	piece->size = stencil->fixed.length - piece->start;
	piece->field = field;
	piece->filling = field ? FILL_OTHER : FILL_NOTHING;
	if (!field)
		return;
	if (field->form == FORM_WORD)
		piece->filling = integer_filling(printer, field->type);
	else if (field->form == FORM_TEXT)
		piece->filling = FILL_TEXT;
	else if (field->form == FORM_WORDS && !field->type->element->labels.count)
		piece->filling = FILL_LIST;
	if (piece->filling == FILL_LIST)
		piece->item_filling = integer_filling(printer, field->type->element);
}

/* Gives how many there were. */
static size_t add_fields(const struct printer *printer, struct stencil *stencil,
			 const struct event_class *class, bool contexts, const char *opening)
{
	size_t count = 0;

	vector_for_each(field, &class->fields) {
		if (field->is_context != contexts || field->is_length)
			continue;
		text_add_string(&stencil->fixed, !count++ ? opening : printer->json ? "," : " ");
		text_printf(&stencil->fixed, printer->json ? "\"%s\":" : "%s=", field->name);
		end_piece(printer, stencil, field);
	}
	return count;
}

static void lay_out_json(const struct printer *printer, struct stencil *stencil,
			 const struct event_class *class)
{
	if (printer->trace->hosts.count > 1) {
		text_add_string(&stencil->fixed, ",\"host\":");
		quote_json(&stencil->fixed, span_of(class->schema->host));
	}
	text_add_string(&stencil->fixed, ",\"name\":");
	quote_json(&stencil->fixed, span_of(class->name));
	text_add_string(&stencil->fixed, ",\"context\":{");
	add_fields(printer, stencil, class, true, "");
	text_add_string(&stencil->fixed, "},\"fields\":{");
	add_fields(printer, stencil, class, false, "");
	text_add_string(&stencil->fixed, "}}\n");
}

static void lay_out_text(const struct printer *printer, struct stencil *stencil,
			 const struct event_class *class)
{
	struct text *fixed = &stencil->fixed;

	if (printer->trace->hosts.count > 1) {
		text_add_string(fixed, " ");
		text_add_printable(fixed, class->schema->host, strlen(class->schema->host));
	}
	text_add_string(fixed, printer->colour ? " \033[1m" : " ");
	text_add_printable(fixed, class->name, strlen(class->name));
	text_add_string(fixed, printer->colour ? "\033[m" : "");
	if (add_fields(printer, stencil, class, true, printer->colour ? " \033[2m[" : " ["))
		text_add_string(fixed, printer->colour ? "]\033[m" : "]");
	add_fields(printer, stencil, class, false, " ");
	text_add_string(fixed, "\n");
}

static void free_stencils(struct printer *printer)
{
	vector_for_each(stencil, &printer->stencils) {
		if (!*stencil)
			continue;
		text_free(&(*stencil)->fixed);
		free((*stencil)->pieces.items);
		free(steal(*stencil));
	}
}

static __noinline const struct stencil *make_stencil(struct printer *printer,
						     const struct event_class *class)
{
	struct stencil *stencil = zalloc(sizeof(*stencil));

	/* A second host has appeared in a growing trace: all lines name theirs from now on. */
	if (class->schema->host_index == 1 && !printer->names_hosts) {
		free_stencils(printer);
		printer->names_hosts = true;
	}
	(printer->json ? lay_out_json : lay_out_text)(printer, stencil, class);
	end_piece(printer, stencil, NULL);
	text_reserve(&stencil->fixed, STRIDE);
	stencil->room = LINE_HEAD + stencil->fixed.length + stencil->pieces.count * DIGITS_ROOM;
	return *vector_reach(&printer->stencils, class->index) = stencil;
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

static __always_inline char *put_integer(char *to, enum filling filling, u64 word, u32 shift)
{
	if (filling == FILL_SIGNED)
		return put_signed(to, narrow(word, shift, true));
	word = narrow(word, shift, false);
	return filling == FILL_HEX ? put_hex(to, word) : put_decimal(to, word);
}

static char *put_list(char *to, const struct event *event, const struct piece *piece)
{
	size_t count = event_count(event, piece->field);

	*to++ = '[';
	for (size_t i = 0; i < count; i++) {
		to = put_integer(to, piece->item_filling, event_item(event, piece->field, i),
				 piece->field->shift);
		*to++ = ',';
	}
	return put_literal(to - !!count, "]");
}

/* The top bit is set in the first byte that is NUL or needs quoting, and maybe in later ones. */
static inline u64 special_bytes(u64 word)
{
	u64 quotes = word ^ '"' * EACH_BYTE, slashes = word ^ '\\' * EACH_BYTE;

	return ((word - ' ' * EACH_BYTE) | (word + EACH_BYTE) | word | (quotes - EACH_BYTE) |
		(slashes - EACH_BYTE)) &
	       0x80 * EACH_BYTE;
}

/* NULL if the text needs quoting. It reads into the event's slack. */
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
					    const struct event *event, const struct piece *piece)
{
	struct span bytes = event_bytes(event, piece->field);
	struct text *out = &printer->output->text;
	char *end;

	/* No byte takes more than "0xff," or "-128,". */
	to = make_room(out, to, room + 5 * bytes.size);
	if (piece->filling == FILL_TEXT && (end = put_plain_text(to, bytes)))
		return end;
	if (piece->filling == FILL_LIST)
		return put_list(to, event, piece);
	out->length = to - out->bytes;
	value_write(out, event, piece->field, printer->json);
	return text_reserve(out, room);
}

static inline void print_event(struct printer *printer, const struct event *event)
{
	u32 index = event->class->index;
	const struct stencil *stencil =
		index < printer->stencils.count ? printer->stencils.items[index] : NULL;
	struct text *out = &printer->output->text;
	const char *fixed;
	char *to;

	stencil = stencil ?: make_stencil(printer, event->class);
	fixed = stencil->fixed.bytes;
	to = make_room(out, out->bytes ? out->bytes + out->length : text_reserve(out, 0),
		       stencil->room);
	to = printer->json ? put_json_head(to, event) : put_text_head(printer, to, event);
	for (const struct piece *next = stencil->pieces.items;; next++) {
		struct piece piece = *next;

		for (u32 done = 0; done < piece.size; done += STRIDE)
			memcpy(to + done, fixed + piece.start + done, STRIDE);
		to += piece.size;
		if (piece.filling <= FILL_HEX)
			to = put_integer(to, piece.filling,
					 load_word(event_place(event, piece.field)),
					 piece.field->shift);
		else if (piece.filling != FILL_NOTHING)
			to = put_long_value(printer, to, stencil->room, event, next);
		else
			break;
	}
	*to = '\0';
	out->length = to - out->bytes;
	output_pace(printer->output);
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
	free_stencils(printer);
	free(printer->stencils.items);
}
