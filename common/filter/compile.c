// SPDX-License-Identifier: MIT
/* One pass of precedence climbing, which leaves each expression's value in a given register. */
#include "common/filter/compile.h"

#include "common/base/error.h"
#include "common/base/order.h"
#include "common/filter/token.h"

struct filter_compiler {
	const char *expression;
	struct token token;
	int nesting;
	VECTOR(struct wisp_instruction) code;
	VECTOR(struct wisp_operand) operands;
	struct text pool;
};

/* What is known of a value before any event is. */
enum known {
	ANYTHING,
	INTEGER,
	REAL,
	TEXT,
	PATTERN
};

/* As in LTTng, and unlike C, the bit operators bind tighter than comparisons. */
static const struct binary {
	const char *sign;
	u8 precedence;
	u8 opcode;
} binaries[] = {
	{ "||", 1, WISP_OP_OR_ELSE },	  { "&&", 2, WISP_OP_AND_THEN },
	{ "==", 3, WISP_OP_EQUAL },	  { "!=", 3, WISP_OP_UNEQUAL },
	{ "<", 4, WISP_OP_LESS },	  { "<=", 4, WISP_OP_LESS_EQUAL },
	{ ">", 4, WISP_OP_GREATER },	  { ">=", 4, WISP_OP_GREATER_EQUAL },
	{ "|", 5, WISP_OP_OR },		  { "^", 6, WISP_OP_XOR },
	{ "&", 7, WISP_OP_AND },	  { "<<", 8, WISP_OP_SHIFT_LEFT },
	{ ">>", 8, WISP_OP_SHIFT_RIGHT },
};

static int parse(struct filter_compiler *compiler, u8 slot, u8 precedence);

static void compiler_free(struct filter_compiler *compiler)
{
	free(compiler->code.items);
	free(compiler->operands.items);
	text_free(&compiler->pool);
}

static int refuse(const struct filter_compiler *compiler, const char *problem)
{
	const struct token *token = &compiler->token;

	return fail(-EINVAL, "filter '%.200s', at character %zu: %s", compiler->expression,
		    token->start - compiler->expression + 1,
		    token->kind == TOKEN_BAD ? token->problem : problem);
}

static void advance(struct filter_compiler *compiler)
{
	compiler->token = token_at(compiler->token.start + compiler->token.length);
}

static bool accept_sign(struct filter_compiler *compiler, const char *sign)
{
	if (!token_is(&compiler->token, sign))
		return false;
	advance(compiler);
	return true;
}

static size_t emit(struct filter_compiler *compiler, u8 opcode, u8 slot, u32 argument, s64 constant)
{
	*vector_add(&compiler->code) = (struct wisp_instruction){
		.opcode = opcode, .slot = slot, .argument = argument, .constant = constant
	};
	return compiler->code.count - 1;
}

static void emit_load(struct filter_compiler *compiler, u8 slot, const char *name, bool context,
		      u32 index)
{
	size_t number;

	for (number = 0; number < compiler->operands.count; number++) {
		const struct wisp_operand *known = &compiler->operands.items[number];

		if (known->context == context && known->index == index &&
		    string_is(compiler->pool.bytes + known->name, name))
			break;
	}
	if (number == compiler->operands.count) {
		*vector_add(&compiler->operands) =
			(struct wisp_operand){ compiler->pool.length, context, index };
		text_add(&compiler->pool, name, strlen(name) + 1);
	}
	emit(compiler, WISP_OP_LOAD, slot, number, 0);
}

static int parse_operand(struct filter_compiler *compiler, u8 slot)
{
	autofree char *name = strndup(compiler->token.start, compiler->token.length);
	const char *context = string_after(name, "$ctx.");
	u32 index = WISP_NO_INDEX;

	if (*name == '$' && !(context && *context))
		return refuse(compiler, "only $ctx.NAME may start with $");
	advance(compiler);
	if (accept_sign(compiler, "[")) {
		if (compiler->token.kind != TOKEN_INTEGER || (u64)compiler->token.number >= index)
			return refuse(compiler, "an index must be a whole number");
		index = compiler->token.number;
		advance(compiler);
		if (!accept_sign(compiler, "]"))
			return refuse(compiler, "expected ]");
	}
	emit_load(compiler, slot, context ?: name, context, index);
	if (compiler->operands.count > WISP_FILTER_OPERANDS_MAX)
		return refuse(compiler, "this is past the limit of 32 different fields");
	return ANYTHING;
}

static int parse_literal(struct filter_compiler *compiler, u8 slot)
{
	struct token token = compiler->token;
	size_t offset = compiler->pool.length;
	bool pattern;

	if (token.kind == TOKEN_INTEGER || token.kind == TOKEN_REAL) {
		advance(compiler);
		emit(compiler, token.kind == TOKEN_REAL ? WISP_OP_REAL : WISP_OP_INTEGER, slot, 0,
		     token.number);
		return token.kind == TOKEN_REAL ? REAL : INTEGER;
	}
	if (token.kind != TOKEN_STRING)
		return refuse(compiler, "expected a field, a number or a string");
	advance(compiler);
	pattern = token_string(&token, &compiler->pool);
	emit(compiler, pattern ? WISP_OP_PATTERN : WISP_OP_TEXT, slot, offset, 0);
	return pattern ? PATTERN : TEXT;
}

static int parse_term(struct filter_compiler *compiler, u8 slot)
{
	char sign = compiler->token.kind == TOKEN_SIGN ? *compiler->token.start : 0;
	int known;

	if (compiler->token.kind == TOKEN_NAME)
		return parse_operand(compiler, slot);
	if (!sign || compiler->token.length > 1 || !strchr("(+-!~", sign))
		return parse_literal(compiler, slot);
	if (++compiler->nesting > FILTER_NESTING_MAX)
		return refuse(compiler, "this is past the limit of 64 levels of nesting");
	advance(compiler);
	known = sign == '(' ? parse(compiler, slot, 0) : parse_term(compiler, slot);
	compiler->nesting--;
	if (known < 0)
		return known;
	if (sign == '(')
		return accept_sign(compiler, ")") ? known : refuse(compiler, "expected )");
	if (known >= TEXT || (sign == '~' && known == REAL))
		return refuse(compiler, "the sign before this needs another type of value");
	if (sign != '+')
		emit(compiler,
		     sign == '-' ? WISP_OP_NEGATE :
		     sign == '!' ? WISP_OP_NOT :
				   WISP_OP_INVERT,
		     slot, 0, 0);
	return sign == '+' || sign == '-' ? known : INTEGER;
}

static const char *mismatch(u8 opcode, enum known left, enum known right)
{
	enum known low = min(left, right), high = max(left, right);

	if (opcode < WISP_OP_SHIFT_LEFT)
		return high >= TEXT ? "a string is neither true nor false; compare it" : NULL;
	if (opcode < WISP_OP_EQUAL)
		return high >= REAL ? "bit operators need integers" : NULL;
	if (high >= TEXT && low != ANYTHING && low < TEXT)
		return "a string cannot be compared with a number";
	if (high == PATTERN && (low == PATTERN || opcode > WISP_OP_UNEQUAL))
		return "a pattern can only be compared with a string, by == or !=";
	return NULL;
}

/* The right side of && and || replaces the left, which has been used by then. */
static int parse_logical(struct filter_compiler *compiler, u8 slot, const struct binary *binary)
{
	size_t jump = emit(compiler, binary->opcode, slot, 0, 0);
	int known = parse(compiler, slot, binary->precedence);

	if (compiler->code.items[compiler->code.count - 1].opcode < WISP_OP_EQUAL)
		emit(compiler, WISP_OP_TRUTH, slot, 0, 0);
	compiler->code.items[jump].argument = compiler->code.count;
	return known;
}

static int parse_right_side(struct filter_compiler *compiler, u8 slot, const struct binary *binary)
{
	size_t first = compiler->code.count;
	struct wisp_instruction *only;
	int known;

	if (slot + 1 == WISP_FILTER_REGISTERS)
		return refuse(compiler, "this is past the limit of 16 values waiting at once");
	known = parse(compiler, slot + 1, binary->precedence);
	if (known < 0)
		return known;
	only = compiler->code.count == first + 1 ? &compiler->code.items[first] : NULL;
	if (only && only->opcode == WISP_OP_INTEGER && only->constant >= 0)
		*only = (struct wisp_instruction){ binary->opcode, slot, true, 0, only->constant };
	else
		emit(compiler, binary->opcode, slot, 0, 0);
	return known;
}

static const struct binary *binary_ahead(const struct filter_compiler *compiler)
{
	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
		if (token_is(&compiler->token, binaries[i].sign))
			return &binaries[i];
	return NULL;
}

/* Takes operators that bind tighter than @precedence. Returns an enum known, or fails. */
static int parse(struct filter_compiler *compiler, u8 slot, u8 precedence)
{
	int left = parse_term(compiler, slot);
	const struct binary *binary;

	while (left >= 0 && (binary = binary_ahead(compiler)) && binary->precedence > precedence) {
		struct token sign = compiler->token;
		int right;

		advance(compiler);
		right = binary->opcode < WISP_OP_SHIFT_LEFT ?
				parse_logical(compiler, slot, binary) :
				parse_right_side(compiler, slot, binary);
		if (right < 0)
			return right;
		if (mismatch(binary->opcode, left, right)) {
			compiler->token = sign;
			return refuse(compiler, mismatch(binary->opcode, left, right));
		}
		left = INTEGER;
	}
	if (left >= 0 && compiler->token.kind == TOKEN_SIGN &&
	    strchr("+-*/%", *compiler->token.start))
		return refuse(compiler, "filters have no arithmetic");
	return left;
}

static int compile_expression(struct filter_compiler *compiler)
{
	int known;

	if (strlen(compiler->expression) > FILTER_LENGTH_MAX)
		return fail(-E2BIG, "filter '%.40s...' is over the limit of %d bytes",
			    compiler->expression, FILTER_LENGTH_MAX);
	compiler->token = token_at(compiler->expression);
	known = parse(compiler, 0, 0);
	if (known < 0)
		return known;
	if (compiler->token.kind != TOKEN_END)
		return refuse(compiler, "expected an operator");
	return known >= TEXT ? refuse(compiler, mismatch(WISP_OP_TRUTH, known, known)) : 0;
}

static int compare_ids(const void *a, const void *b)
{
	return order_of(*(const s64 *)a, *(const s64 *)b);
}

static void align_pool(struct text *pool)
{
	while (pool->length % sizeof(s64))
		text_add(pool, "", 1);
}

static void compile_set(struct filter_compiler *compiler, const struct filter_set *set)
{
	size_t offset;

	emit_load(compiler, 0, set->context, true, WISP_NO_INDEX);
	align_pool(&compiler->pool);
	offset = compiler->pool.length;
	text_add(&compiler->pool, set->ids.items, set->ids.count * sizeof(s64));
	qsort(compiler->pool.bytes + offset, set->ids.count, sizeof(s64), compare_ids);
	emit(compiler, WISP_OP_IN, 0, offset, set->ids.count);
	emit(compiler, WISP_OP_AND_THEN, 0, 0, 0);
}

/* A jump to another of its kind will jump again, so it can go to the end of the chain at once. */
static void thread_jumps(struct filter_compiler *compiler)
{
	struct wisp_instruction *code = compiler->code.items;

	for (size_t i = compiler->code.count; i--;)
		if ((code[i].opcode == WISP_OP_AND_THEN || code[i].opcode == WISP_OP_OR_ELSE) &&
		    code[i].argument < compiler->code.count &&
		    code[code[i].argument].opcode == code[i].opcode &&
		    code[code[i].argument].slot == code[i].slot)
			code[i].argument = code[code[i].argument].argument;
}

/* Puts the parts together. Offsets into the pool become offsets into the whole. */
static int assemble(struct filter_compiler *compiler, struct wisp_filter **result)
{
	size_t code_size = compiler->code.count * sizeof(struct wisp_instruction);
	size_t operands_size = compiler->operands.count * sizeof(struct wisp_operand);
	size_t pool_start = sizeof(struct wisp_filter) + code_size + operands_size;
	struct wisp_filter header = { 0, compiler->code.count, compiler->operands.count };
	autotext struct text whole = {};

	vector_for_each(step, &compiler->code) {
		if (step->opcode == WISP_OP_TEXT || step->opcode == WISP_OP_PATTERN ||
		    step->opcode == WISP_OP_IN)
			step->argument += pool_start;
		if (step->opcode == WISP_OP_AND_THEN && !step->argument)
			step->argument = compiler->code.count;
	}
	thread_jumps(compiler);
	vector_for_each(operand, &compiler->operands)
		operand->name += pool_start;
	text_add(&compiler->pool, "", 1);
	align_pool(&compiler->pool);
	header.size = pool_start + compiler->pool.length;
	text_add(&whole, &header, sizeof(header));
	text_add(&whole, compiler->code.items, code_size);
	text_add(&whole, compiler->operands.items, operands_size);
	text_add(&whole, compiler->pool.bytes, compiler->pool.length);
	if (compiler->code.count > WISP_FILTER_INSTRUCTIONS_MAX ||
	    !wisp_filter_valid((void *)whole.bytes, whole.length))
		return fail(-E2BIG, "filter '%.40s...' is over the limit of %d steps or %d bytes",
			    compiler->expression ?: "", WISP_FILTER_INSTRUCTIONS_MAX,
			    WISP_FILTER_BYTES_MAX);
	*result = (void *)steal(whole.bytes);
	return 0;
}

int filter_compile(const char *expression, const struct filter_set *sets, size_t set_count,
		   struct wisp_filter **filter)
{
	__attribute__((cleanup(compiler_free))) struct filter_compiler compiler = { expression };
	int error;

	*filter = NULL;
	if (!expression && !set_count)
		return 0;
	for (size_t i = 0; i < set_count; i++)
		compile_set(&compiler, &sets[i]);
	error = expression ? compile_expression(&compiler) : 0;
	return error ?: assemble(&compiler, filter);
}

bool filter_tests_field(const char *expression, const char *field)
{
	autofree struct wisp_filter *filter = NULL;

	filter_compile(expression, NULL, 0, &filter);
	wisp_for_each_operand(operand, filter)
		if (!operand.context && string_is(operand.name, field))
			return true;
	return false;
}
