// SPDX-License-Identifier: MIT
/* Fields get the types that the kernel's format files declare, however those are spelled. */
#include "tests/unit/unit.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/ctf/schema.h"
#include "common/tracefs/tracepoint.h"

static const char *const folders[] = { "events", "events/a", "events/a/b" };

static void describe(const char *declaration, u32 size, bool is_signed, struct kernel_event *event)
{
	char path[] = "/tmp/wisp-formats-XXXXXX";
	autoclose int root = open(mkdtemp(path), O_DIRECTORY);
	autoclose int format = -1;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		assert_int_equal(mkdirat(root, folders[i], 0700), 0);
	format = openat(root, "events/a/b/format", O_CREAT | O_WRONLY, 0600);
	dprintf(format,
		"name: b\nID: 1\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		"\tfield:%s;\toffset:8;\tsize:%u;\tsigned:%d;\n\nprint fmt: \"\"\n",
		declaration, size, is_signed);
	assert_int_equal(tracepoint_describe(root, "a:b", event), 0);
	assert_int_equal(event->fields.count, 1);
	unlinkat(root, "events/a/b/format", 0);
	for (size_t i = ARRAY_SIZE(folders); i--;)
		unlinkat(root, folders[i], AT_REMOVEDIR);
	rmdir(path);
}

static void an_array_has_the_elements_that_it_declares(void **state)
{
	static const struct {
		const char *declaration;
		u32 size;
		bool is_signed;
		const char *type;
	} cases[] = {
		{ "__data_loc unsigned int[] x", 4, false, "u32[]" },
		{ "__data_loc int[] x", 4, true, "s32[]" },
		{ "__data_loc __u16[] x", 4, false, "u16[]" },
		{ "__data_loc u64[] x", 4, false, "u64[]" },
		{ "__data_loc unsigned long[] x", 4, false, "x64[]" },
		{ "__data_loc cpumask_t x", 4, false, "x64[]" },
		{ "__data_loc struct point[] x", 4, false, "u8[]" },
		{ "__data_loc char[] x", 4, true, "string" },
		{ "__rel_loc char[] x", 4, false, "string" },
		{ "char x[TASK_COMM_LEN]", 16, true, "char[16]" },
		{ "char x[14 + 2]", 16, true, "char[16]" },
		{ "u32 x[2 + 2]", 16, false, "u32[4]" },
		{ "int x[COUNT]", 12, true, "s32[3]" },
		{ "__u8 x[sizeof(struct sockaddr_in6)]", 28, false, "u8[28]" },
		{ "unsigned long x[6]", 48, false, "u64[6]" },
		{ "pid_t x[2]", 8, true, "s32[2]" },
		{ "struct point x", 12, false, "u8[12]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		autoevent struct kernel_event event = {};
		autofree char *type = NULL;

		describe(cases[i].declaration, cases[i].size, cases[i].is_signed, &event);
		type = ctf_type_name(event.fields.items->type, CTF_AS_KERNEL);
		assert_string_equal(type, cases[i].type);
	}
}

static void a_relative_place_counts_from_the_end_of_its_field(void **state)
{
	autoevent struct kernel_event event = {};

	describe("__rel_loc char[] x", 4, false, &event);
	assert_int_equal(event.fields.items->steps->add, 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_array_has_the_elements_that_it_declares),
		cmocka_unit_test(a_relative_place_counts_from_the_end_of_its_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
