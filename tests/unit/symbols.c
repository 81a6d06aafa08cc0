// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include <link.h>

#include "common/elf/image.h"

static char zeroed[100];
static int filled[3] = { 1, 2, 3 };

static const char *own_object_at(const void *pointer)
{
	static struct image *image;
	const struct symbol *symbol;

	if (!image)
		assert_int_equal(image_open("", "/proc/self/exe", &image), 0);
	symbol = image_object_at(image, (uintptr_t)pointer - _r_debug.r_map->l_addr);
	return symbol ? symbol->name : "";
}

static void a_static_object_is_found_by_any_of_its_bytes(void **state)
{
	assert_string_equal(own_object_at(zeroed), "zeroed");
	assert_string_equal(own_object_at(zeroed + 99), "zeroed");
	assert_string_not_equal(own_object_at(zeroed + 100), "zeroed");
	assert_string_equal(own_object_at(&filled[1]), "filled");
}

static void a_function_is_no_object(void **state)
{
	assert_string_equal(own_object_at(own_object_at), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_static_object_is_found_by_any_of_its_bytes),
		cmocka_unit_test(a_function_is_no_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
