// SPDX-License-Identifier: MIT
/* Where a screen gives a verdict, it is that of the filter machine. */
#include "tests/unit/unit.h"

#include "common/base/text.h"
#include "common/filter/compile.h"
#include "consumerd/source/kernel/bpf/screen.h"
#include "core/operand.h"

static uint64_t seed = 1;

#define PICK(list) list[random_below(&seed, ARRAY_SIZE(list))]

/* Each is named by one letter, from a on, and has 16 bytes of the raw record. */
static const struct screen_operand layouts[] = {
	{ 0, 1, .mask = ~0ULL },	 { 16, 2, .is_signed = true, .mask = ~0ULL },
	{ 32, 4, .mask = ~0ULL },	 { 48, 4, .is_signed = true, .mask = ~0ULL },
	{ 64, 8, .mask = ~0ULL },	 { 80, 8, .is_signed = true, .mask = ~0ULL },
	{ 96, 16, true, .mask = ~0ULL },
};
#define NUMBERS (ARRAY_SIZE(layouts) - 1)

static const s64 edges[] = { 0,		1,	    2,	      -1,	 -2,	   127,
			     255,	256,	    32767,    -32768,	 65535,	   INT32_MAX,
			     INT32_MIN, UINT32_MAX, 1L << 32, INT64_MAX, INT64_MIN };
static const char *const texts[] = { "", "a", "ab", "abcdefg", "abcdefgh", "abcdefghijklmno" };

static void add_expression(struct text *text, u32 depth)
{
	static const char *const orders[] = { "==", "!=", "<", "<=", ">", ">=" };
	static const char *const joins[] = { "&&", "||" }, *const ends[] = { "", "*", "*c" };
	char name = 'a' + random_below(&seed, NUMBERS);

	switch (random_below(&seed, depth ? 9 : 6)) {
	case 0:
		return text_printf(text, "%c %s %lld", name, PICK(orders), PICK(edges));
	case 1:
		return text_printf(text, "%llu %s %c", PICK(edges), PICK(orders), name);
	case 2:
		return text_printf(text, "(%c & %llu) %s %lld", name, PICK(edges), PICK(orders),
				   PICK(edges));
	case 3:
		return text_printf(text, "%c", name);
	case 4:
		return text_printf(text, "%c %s a", name, PICK(orders));
	case 5:
		return text_printf(text, "g %s \"%s%s\"", orders[random_below(&seed, 2)],
				   PICK(texts), PICK(ends));
	default:
		text_add_string(text, random_below(&seed, 3) ? "(" : "!(");
		add_expression(text, depth - 1);
		text_printf(text, " %s ", PICK(joins));
		add_expression(text, depth - 1);
		text_add_string(text, ")");
	}
}

struct sample {
	struct screen_operand operands[WISP_FILTER_OPERANDS_MAX];
	u8 raw[2 * WISP_RAW_MAX + sizeof(u64)] __aligned(8);
};

static enum wisp_kind load(const void *source, u32 number, struct wisp_value *value)
{
	const struct sample *sample = source;
	const struct screen_operand *operand = &sample->operands[number];
	struct wisp_type type =
		operand->is_text ?
			WISP_ARRAY_OF(WISP_CHAR, operand->size) :
			WISP_SCALAR_OF(operand->size | operand->is_signed * WISP_SCALAR_SIGNED);

	return wisp_field_value(sample->raw + operand->from, operand->size, type, WISP_NO_INDEX,
				value);
}

static void fill(struct sample *sample)
{
	memset(sample->raw, random_below(&seed, 256), 128);
	for (u32 i = 0; i < NUMBERS; i++)
		memcpy(sample->raw + layouts[i].from, &PICK(edges), layouts[i].size);
	strcpy((char *)sample->raw + layouts[NUMBERS].from, PICK(texts));
}

static void agrees_with_the_machine(void **state)
{
	static struct sample sample;
	u32 verdicts[3] = {};

	for (u32 round = 0; round < 20000; round++) {
		autofree struct wisp_filter *filter = NULL;
		autotext struct text text = {};
		struct screen_plan screen;

		add_expression(&text, 3);
		assert_int_equal(filter_compile(text.bytes, NULL, 0, &filter), 0);
		wisp_for_each_operand(operand, filter)
			sample.operands[operand.number] = layouts[*operand.name - 'a'];
		screen_derive(filter, sample.operands, &screen);
		for (u32 try = 0; try < 30; try++) {
			u32 verdict;

			fill(&sample);
			verdict = screen_run(screen.tests, screen.first, sample.raw);
			verdicts[verdict - SCREEN_REFUSES]++;
			if (verdict == SCREEN_UNDECIDED ?
				    screen.is_whole :
				    (verdict == SCREEN_PASSES) !=
					    wisp_filter_run(filter, load, &sample))
				assert_string_equal(text.bytes,
						    "a filter that the screen gets right");
		}
	}
	assert_true(verdicts[0] > 50000 && verdicts[1] > 50000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_the_machine) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
