// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/model/probe.h"

static void a_kprobe_has_an_offset_and_dereferences(void **state)
{
	autoprobe struct probe probe = {};
	const struct probe_argument *name;

	assert_int_equal(
		probe_parse("kprobe:vfs_read+0x10(n=arg2:s32, name=*(*(arg0+24)-8)+4:str,arg1)",
			    &probe),
		0);
	assert_string_equal(probe.symbol, "vfs_read");
	assert_int_equal(probe.offset, 16);
	assert_int_equal(probe.arguments.count, 3);
	assert_true(probe.arguments.items[0].type->scalar & WISP_SCALAR_SIGNED);
	name = &probe.arguments.items[1];
	assert_int_equal(name->depth, 2);
	assert_memory_equal(name->offsets, ((s64[]){ 24, -8, 4 }), 3 * sizeof(s64));
	assert_int_equal(name->type->shape, WISP_SHAPE_STRING);
	assert_string_equal(probe.arguments.items[2].name, "arg1");
	assert_null(probe.arguments.items[2].type);
}

static void a_usdt_probe_may_leave_its_path_out(void **state)
{
	autoprobe struct probe probe = {};

	assert_int_equal(probe_parse("usdt::python:*", &probe), 0);
	assert_string_equal(probe.path, "");
	assert_string_equal(probe.provider, "python");
	assert_string_equal(probe.symbol, "*");
	assert_false(probe.has_list);
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{ "kprob:f", "did you mean 'kprobe'" },
		{ "uprobe:/bin/sh", "write uprobe:PATH:SYMBOL" },
		{ "kprobe:f(a=arg0:s33)", "'s33' is not a type" },
		{ "kprobe:f(a=retval)", "known only on return" },
		{ "kretprobe:f(a=arg0)", "gone on return" },
		{ "kretprobe:f+4", "takes no offset" },
		{ "kprobe:f(a=arg0,a=arg1)", "two fields are named 'a'" },
		{ "kprobe:f(a=*****arg0)", "at most 4 dereferences" },
		{ "kprobe:f(a=arg0", "expected ',' or ')' at its end" },
		{ "kprobe:f(a=arg0)x", "expected nothing more at 'x'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autoprobe struct probe probe = {};

		assert_int_equal(probe_parse(cases[i][0], &probe), -EINVAL);
		if (!strstr(failure(), cases[i][1]))
			assert_string_equal(failure(), cases[i][1]);
	}
}

static void any_text_is_parsed_or_quoted_back(void **state)
{
	static const char *const pieces[] = { "f",  "(", ")", "*",   "+",   "-", "8", "arg1",
					      "a=", ",", ":", "str", "u16", " ", "/", "retval" };
	uint64_t seed = 1;

	for (int round = 0; round < 50000; round++) {
		autoprobe struct probe probe = {};
		autotext struct text text = {};

		text_printf(&text, "%s:f(", probe_kind_name(random_below(&seed, 5)));
		for (u64 count = random_below(&seed, 12); count; count--)
			text_add_string(&text, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
		if (probe_parse(text.bytes, &probe))
			assert_non_null(strstr(failure(), text.bytes));
		else
			assert_true(*probe.symbol);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kprobe_has_an_offset_and_dereferences),
		cmocka_unit_test(a_usdt_probe_may_leave_its_path_out),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(any_text_is_parsed_or_quoted_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
