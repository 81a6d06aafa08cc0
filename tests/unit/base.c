// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include <fnmatch.h>

#include "common/base/suggest.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "core/glob.h"

static void sizes_and_durations_are_read_as_typed(void **state)
{
	static const char *const bad[] = { "", "-1", "k", "4 parsecs", "1e40", "nan", "4 " };
	u64 value;

	assert_int_equal(parse_size("1.5M", &value), 0);
	assert_int_equal(value, 1536 * KIB);
	assert_int_equal(parse_duration("250ms", SECOND, &value), 0);
	assert_int_equal(value, 250 * MILLISECOND);
	assert_int_equal(parse_duration("0.1", SECOND, &value), 0);
	assert_int_equal(value, 100 * MILLISECOND);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(parse_size(bad[i], &value), -EINVAL);
	assert_string_equal(show_size(1536 * KIB).text, "1.5 MiB");
	assert_string_equal(show_count(1234567).text, "1,234,567");
}

static void only_a_near_miss_is_suggested(void **state)
{
	struct suggestion near = { .typed = "sotp" }, far = { .typed = "banana" };

	suggest(&near, "start");
	suggest(&near, "stop");
	suggest(&far, "stop");
	assert_string_equal(near.hint, " (did you mean 'stop'?)");
	assert_string_equal(far.hint, "");
}

static void a_terminal_gets_no_escapes(void **state)
{
	static const char raw[] = "é\033[2J\xc2\x9b\xff";
	autotext struct text text = {};

	text_add_printable(&text, raw, strlen(raw));
	assert_string_equal(text_string(&text), "é\\x1b[2J\\xc2\\x9b\\xff");
}

static void patterns_agree_with_fnmatch(void **state)
{
	static const char *const atoms[] = { "a", "b", "*", "\\*" };
	uint64_t seed = 1;

	for (int round = 0; round < 100000; round++) {
		char pattern[16] = "", text[8] = "";

		for (int i = random_below(&seed, 6); i--;)
			strcat(pattern, atoms[random_below(&seed, 4)]);
		for (int i = random_below(&seed, 7); i--;)
			strcat(text, atoms[random_below(&seed, 3)]);
		assert_int_equal(wisp_glob(pattern, text), !fnmatch(pattern, text, 0));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_and_durations_are_read_as_typed),
		cmocka_unit_test(only_a_near_miss_is_suggested),
		cmocka_unit_test(a_terminal_gets_no_escapes),
		cmocka_unit_test(patterns_agree_with_fnmatch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
