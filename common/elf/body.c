// SPDX-License-Identifier: MIT
#include "common/elf/body.h"

#include "common/base/error.h"
#include "common/base/units.h"

#define PART_SIZE_MAX (16 * MIB)
#define NEIGHBOURS 8 /* on each side */
#define NEIGHBOUR_SIZE_MAX 16384

enum byte_mark {
	MARK_UNSEEN,
	MARK_START,
	MARK_INSIDE,
	MARK_DATA,
};

/* The state of body_read(). */
struct body_decoder {
	struct bounds *bounds;
	struct body *body;
	u8 *bytes[FUNCTION_PARTS_MAX];
	u8 *marks[FUNCTION_PARTS_MAX]; /* one for each byte */
	address_list waiting;	       /* to be decoded from */
	address_list data;	       /* that its instructions read, wherever that is */
	bool has_hidden_entries;       /* control may arrive where no instruction jumps to */
};

static void decoder_free(struct body_decoder *decoder)
{
	for (int i = 0; i < FUNCTION_PARTS_MAX; i++) {
		free(decoder->bytes[i]);
		free(decoder->marks[i]);
	}
	free(decoder->waiting.items);
	free(decoder->data.items);
}

void body_free(struct body *body)
{
	free(body->parts.items);
	free(body->exits.items);
}

/* The number of the part that has @address, or -1. */
static int part_of(const struct body *body, u64 address)
{
	vector_for_each(part, &body->parts)
		if (extent_has(part, address))
			return part - body->parts.items;
	return -1;
}

bool body_has(const struct body *body, u64 address)
{
	return part_of(body, address) >= 0;
}

bool body_is_entered_at(const struct body *body, u64 target)
{
	return target >= body->parts.items->start && target <= body->entry;
}

bool body_is_split_off(struct bounds *bounds, const struct extent *extent)
{
	const struct symbol *symbol = image_function_at(bounds->image, extent->start);
	const char *cold = symbol ? strstr(symbol->name, ".cold") : NULL;

	/* In Go, main.cold is a function like any other; there it has no unwind table. */
	if (cold && (!cold[strlen(".cold")] || cold[strlen(".cold")] == '.') &&
	    !image_section(bounds->image, ".go.buildinfo", &(GElf_Shdr){}))
		return true;
	return !code_is_in_plt(bounds->image, extent->start) &&
	       bounds_frame_at(bounds, extent->start) == FRAME_BUILT;
}

static int add_part(struct body_decoder *decoder, const struct extent *part)
{
	const struct image *image = decoder->bounds->image;
	u64 offset = image_offset_of(image, part->start, PF_X);
	size_t number = decoder->body->parts.count;

	if (number == FUNCTION_PARTS_MAX)
		return fail(-E2BIG, "it is in more than %d parts", FUNCTION_PARTS_MAX);
	if (offset == NO_PLACE || part->size > PART_SIZE_MAX ||
	    image_offset_of(image, part->start + part->size - 1, PF_X) != offset + part->size - 1)
		return fail(-ENOEXEC, "its code at 0x%llx is not all in the file", part->start);
	decoder->bytes[number] = zalloc(part->size);
	decoder->marks[number] = zalloc(part->size);
	if (image_read(image, part->start, PF_X, decoder->bytes[number], part->size) != part->size)
		return fail(-EIO, "its code at 0x%llx cannot be read", part->start);
	*vector_add(&decoder->body->parts) = *part;
	decoder->has_hidden_entries |= part->has_landing_pads;
	return 0;
}

static int take_jump(struct body_decoder *decoder, const struct flow *flow)
{
	struct bounds *bounds = decoder->bounds;
	struct body *body = decoder->body;
	struct extent other;

	if (body_has(body, flow->target)) {
		if (body_is_entered_at(body, flow->target))
			*vector_add(&body->exits) = *flow;
		*vector_add(&decoder->waiting) = flow->target;
		return 0;
	}
	if (code_is_in_plt(bounds->image, flow->target)) {
		*vector_add(&body->exits) = *flow;
		return 0;
	}
	/* Compilers point a branch that is never taken at the address just past the function. */
	if (!bounds_find(bounds, flow->target, &other))
		return body_has(body, flow->target - 1) ?
			       0 :
			       fail(-ENOEXEC, "it jumps to 0x%llx, which is in no known function",
				    flow->target);
	/* In a stripped file, a cold part may show only by following its function in .eh_frame. */
	if (body_is_split_off(bounds, &other) ||
	    (other.start == body->parts.items->successor &&
	     bounds_frame_at(bounds, flow->target) == FRAME_BUILT)) {
		*vector_add(&decoder->waiting) = flow->target;
		return add_part(decoder, &other);
	}
	if (flow->target != other.start && bounds_frame_at(bounds, flow->target) != FRAME_NONE)
		return fail(-ENOTSUP, "it jumps into the middle of another function, at 0x%llx",
			    flow->target);
	*vector_add(&body->exits) = *flow;
	return 0;
}

/* NULL outside the body. */
static u8 *mark_of(const struct body_decoder *decoder, u64 address)
{
	int part = part_of(decoder->body, address);

	return part < 0 ? NULL :
			  &decoder->marks[part][address - decoder->body->parts.items[part].start];
}

static void mark_data(struct body_decoder *decoder, const struct flow *flow)
{
	if (flow->reads)
		*vector_add(&decoder->data) = flow->reads;
	for (u64 at = flow->target; at - flow->target < flow->literal_size; at++)
		if (mark_of(decoder, at))
			*mark_of(decoder, at) = MARK_DATA;
}

/* Data may be mistaken for code after a call that never returns, or among a switch's cases. */
static int check_data(const struct body_decoder *decoder)
{
	u64 doubtful = 0;

	vector_for_each(address, &decoder->data)
		if (mark_of(decoder, *address) && *mark_of(decoder, *address) != MARK_UNSEEN)
			doubtful = *address;
	vector_for_each(exit, &decoder->body->exits)
		if (*mark_of(decoder, exit->address) == MARK_DATA)
			doubtful = exit->address;
	return doubtful ?
		       fail(-ENOEXEC, "its data at 0x%llx cannot be told from its code", doubtful) :
		       0;
}

static int take(struct body_decoder *decoder, const struct flow *flow, enum flow_kind previous)
{
	struct body *body = decoder->body;

	mark_data(decoder, flow);
	switch (flow->kind) {
	case FLOW_JUMP:
		return take_jump(decoder, flow);
	case FLOW_CALL:
		if (part_of(body, flow->target) || flow->target == body->parts.items->start)
			return 0;
		return fail(-ENOTSUP,
			    "it calls a part of itself at 0x%llx, so not every return "
			    "is its own",
			    flow->address);
	case FLOW_RETURN:
		if (previous == FLOW_PUSH)
			return fail(-ENOTSUP, "it makes its own return address, at 0x%llx",
				    flow->address);
		*vector_add(&body->exits) = *flow;
		return 0;
	case FLOW_INDIRECT:
		*vector_add(&body->exits) = *flow;
		decoder->has_hidden_entries |= flow->test.value.base != REGISTER_IP;
		return 0;
	case FLOW_TABLE:
		decoder->has_hidden_entries = true;
		return 0;
	default:
		return 0;
	}
}

/* Assembly may run on into the next function. The last instruction then stands for a jump. */
static int run_on(struct body_decoder *decoder, const struct flow *last)
{
	const struct image *image = decoder->bounds->image;
	struct flow jump = { last->address, last->size, FLOW_JUMP, last->address + last->size },
		    gap;

	if (last->kind == FLOW_JUMP ||
	    bounds_frame_at(decoder->bounds, last->address) != FRAME_NONE ||
	    code_may_write(image, last->address, REGISTER_SP) ||
	    code_check_place(image, last->address, last->address))
		return fail(-ENOTSUP, "it runs on past its end, at 0x%llx", jump.target);
	while (!bounds_described(decoder->bounds, jump.target) &&
	       code_flow_at(image, jump.target, &gap) && gap.kind == FLOW_PADDING)
		jump.target += gap.size;
	return take_jump(decoder, &jump);
}

/* Decodes from @address up to a jump, a return, or code that has been decoded already. */
static int follow(struct body_decoder *decoder, u64 address)
{
	int number = part_of(decoder->body, address), error;
	struct extent part = decoder->body->parts.items[number];
	u8 *marks = decoder->marks[number];
	enum flow_kind previous = FLOW_PADDING;
	struct flow flow = {};

	for (u64 at = address - part.start; at < part.size; at += flow.size) {
		if (marks[at] == MARK_START || marks[at] == MARK_DATA)
			return 0;
		if (!code_decode(decoder->bytes[number] + at, part.size - at, part.start + at,
				 &flow))
			return fail(-ENOEXEC, "there is no instruction at 0x%llx", part.start + at);
		/* Some code jumps over a lock prefix, into the same instruction without it. */
		if (marks[at] == MARK_INSIDE && flow.kind == FLOW_ON &&
		    marks[at - 1] == MARK_START &&
		    code_is_lock_prefix(decoder->bytes[number][at - 1]))
			return 0;
		for (u32 i = 0; i < flow.size; i++) {
			if (marks[at + i] != MARK_UNSEEN)
				return fail(-ENOEXEC, "its instructions overlap at 0x%llx",
					    flow.address);
			marks[at + i] = i ? MARK_INSIDE : MARK_START;
		}
		error = take(decoder, &flow, previous);
		if (error || !flow_goes_on(&flow))
			return error;
		previous = flow.kind == FLOW_PADDING ? previous : flow.kind;
	}
	/* A call that never returns may come last, and so may what a compiler knows to be dead. */
	if (previous == FLOW_CALL || previous == FLOW_PADDING ||
	    bounds_frame_at(decoder->bounds, part.start + part.size - 1) == FRAME_BUILT)
		return 0;
	return run_on(decoder, &flow);
}

static int follow_waiting(struct body_decoder *decoder)
{
	int error = 0;

	for (size_t i = 0; !error && i < decoder->waiting.count; i++)
		error = follow(decoder, decoder->waiting.items[i]);
	decoder->waiting.count = 0;
	return error;
}

/* Only a jump table may lead to the cold part. Its unwind entry comes right after the hot one's. */
static int add_unnamed_part(struct body_decoder *decoder)
{
	const struct extent *hot = decoder->body->parts.items;
	struct extent cold;

	if (!hot->successor || body_has(decoder->body, hot->successor) ||
	    !bounds_find(decoder->bounds, hot->successor, &cold) ||
	    !body_is_split_off(decoder->bounds, &cold))
		return 0;
	return add_part(decoder, &cold);
}

static int follow_the_rest(struct body_decoder *decoder)
{
	const struct body *body = decoder->body;
	int error = add_unnamed_part(decoder);

	for (size_t part = 0; part < body->parts.count; part++)
		for (u64 at = 0; !error && at < body->parts.items[part].size; at++)
			if (decoder->marks[part][at] == MARK_UNSEEN)
				error = follow(decoder, body->parts.items[part].start + at) ?:
						follow_waiting(decoder);
	return error;
}

/* Some compilers write no unwind rows for epilogues, so the tables show a frame that is gone. */
static bool describes_epilogues(struct bounds *bounds, const struct body *body)
{
	bool any = false;

	vector_for_each(exit, &body->exits) {
		bool unframed = bounds_frame_at(bounds, exit->address) == FRAME_NONE;

		if (exit->kind == FLOW_INDIRECT)
			continue;
		if (!unframed)
			return false;
		any |= bounds_frame_at(bounds, exit->address - 1) == FRAME_BUILT;
	}
	return any;
}

/* A jump with the frame still in place is no tail call. The others get a test of their target. */
static void settle_indirect_jumps(struct bounds *bounds, struct body *body)
{
	bool trusted = describes_epilogues(bounds, body);
	size_t kept = 0;

	vector_for_each(exit, &body->exits) {
		bool indirect = exit->kind == FLOW_INDIRECT;

		if (indirect && trusted && bounds_frame_at(bounds, exit->address) == FRAME_BUILT)
			continue;
		/* Without the entry itself, since a jump to that is a new call. */
		for (size_t i = 0; indirect && i < body->parts.count; i++) {
			exit->test.parts[i].start = body->parts.items[i].start + !i - exit->address;
			exit->test.parts[i].size = body->parts.items[i].size - !i;
		}
		body->exits.items[kept++] = *exit;
	}
	body->exits.count = kept;
}

int body_read(struct bounds *bounds, u64 address, bool is_go, struct body *body)
{
	__attribute__((cleanup(decoder_free))) struct body_decoder decoder = { bounds, body,
									       .has_hidden_entries =
										       is_go };
	struct extent extent;
	int error;

	*body = (struct body){};
	if (!bounds_find(bounds, address, &extent))
		return fail(-ENOEXEC, "neither a symbol nor an unwind table says where it ends");
	body->entry = code_skip_vector(bounds->image, extent.start);
	*vector_add(&decoder.waiting) = extent.start;
	*vector_add(&decoder.waiting) = address;
	error = add_part(&decoder, &extent) ?: follow_waiting(&decoder);
	if (!error && decoder.has_hidden_entries)
		error = follow_the_rest(&decoder);
	error = error ?: check_data(&decoder);
	if (!error)
		settle_indirect_jumps(bounds, body);
	return error;
}

static void scan_jumps(struct bounds *bounds, struct extent *extent)
{
	autofree u8 *bytes = zalloc(min(extent->size, NEIGHBOUR_SIZE_MAX));
	size_t size = image_read(bounds->image, extent->start, PF_X, bytes,
				 min(extent->size, NEIGHBOUR_SIZE_MAX));
	struct flow flow;

	extent->jumps_scanned = true;
	for (size_t at = 0;
	     at < size && code_decode(bytes + at, size - at, extent->start + at, &flow);
	     at += flow.size) {
		struct extent *other =
			flow.kind == FLOW_JUMP ? bounds_described(bounds, flow.target) : NULL;

		if (other && other != extent && flow.target != other->start &&
		    !body_is_split_off(bounds, extent))
			other->joined = true;
	}
}

bool body_is_shared(struct bounds *bounds, const struct body *body)
{
	struct extent *own = bounds_described(bounds, body->parts.items->start);
	size_t number = own ? own - bounds->described.items : 0;

	for (size_t i = number - min(number, NEIGHBOURS);
	     own && i <= number + NEIGHBOURS && i < bounds->described.count; i++)
		if (!bounds->described.items[i].jumps_scanned)
			scan_jumps(bounds, &bounds->described.items[i]);
	return own && own->joined;
}
