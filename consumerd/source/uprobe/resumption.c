// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/resumption.h"

/* Python 3.11's Include/cpython/pystate.h, Include/internal/pycore_frame.h and Include/opcode.h. */
#define PYTHON_VERSION_MASK 0xffff00f0
#define PYTHON_3_11_FINAL 0x030b00f0
#define PYTHON_THREAD_CFRAME 56
#define PYTHON_CFRAME_FRAME 8
#define PYTHON_FRAME_INSTRUCTION 56
#define PYTHON_RETURN_GENERATOR 75
#define PYTHON_RESUME_QUICK 150
#define PYTHON_RESUME 151
#define PYTHON_RUNTIME_WORDS 128

/* Zend/zend_compile.h: the high half of This.u1.type_info, and ZEND_CALL_GENERATOR in it. */
#define PHP_FRAME_FLAGS 42
#define PHP_CALL_GENERATOR 0x100

/* The ABI that extensions must match, and the offset of executor_globals.current_execute_data. */
static const struct {
	const char *build_id;
	u32 current_frame;
} php_builds[] = {
	{ "API20190902,NTS", 488 }, /* 7.4 */
	{ "API20200930,NTS", 488 }, /* 8.0 */
	{ "API20210902,NTS", 488 }, /* 8.1 */
	{ "API20220829,NTS", 488 }, /* 8.2 */
	{ "API20230831,NTS", 488 }, /* 8.3 */
	{ "API20240924,NTS", 488 }, /* 8.4 */
	{ "API20250925,NTS", 512 }, /* 8.5 */
};

/* Reads the first @size bytes that the file gives to a variable. Gives its address, or 0. */
static u64 read_variable(struct image *image, const char *name, void *to, size_t size)
{
	const struct symbol *symbol = image_symbol_named(image, name);

	if (!symbol || symbol->size < size ||
	    image_read(image, symbol->address, 0, to, size) != size)
		return 0;
	return symbol->address;
}

/* Loads the pointer that is at @address in the site's file. */
static void load_pointer(uprobe_steps *steps, const struct site *site, u64 address)
{
	steps_load(steps,
		   &(struct operand){ address - site->note.address, REGISTER_IP, REGISTER_NONE,
				      .size = sizeof(u64), .in_memory = true });
}

/*
 * The address of _PyRuntime.gilstate.tstate_current, or 0. libc's mutexes lie before it, so its
 * offset is not the same everywhere. But it follows `check_enabled`, which starts as 1, and the
 * only earlier member that does not start as 0 is `next_id`, which is -1.
 */
static u64 find_python_thread(struct image *image)
{
	s64 words[PYTHON_RUNTIME_WORDS];
	u64 runtime = read_variable(image, "_PyRuntime", words, sizeof(words));
	s64 expected = -1;

	for (size_t i = 0; runtime && i < ARRAY_SIZE(words); i++) {
		if (!words[i])
			continue;
		if (words[i] != expected)
			break;
		if (expected == 1)
			return runtime + (i + 1) * sizeof(*words);
		expected = 1;
	}
	return 0;
}

/*
 * An instruction is an opcode under its argument. The probe fires at a RESUME, whose argument is 0
 * only at a function's start. For throw() and close() it fires wherever the generator had stopped,
 * which for one that has never run is its RETURN_GENERATOR.
 */
static bool add_python_steps(const struct site *site, uprobe_steps *steps)
{
	u64 thread = find_python_thread(site->image);
	u32 version;

	if (!thread || !read_variable(site->image, "Py_Version", &version, sizeof(version)) ||
	    (version & PYTHON_VERSION_MASK) != PYTHON_3_11_FINAL)
		return false;
	load_pointer(steps, site, thread);
	steps_add(steps, WISP_STEP_FOLLOW, sizeof(u64), PYTHON_THREAD_CFRAME);
	steps_add(steps, WISP_STEP_FOLLOW, sizeof(u64), PYTHON_CFRAME_FRAME);
	steps_add(steps, WISP_STEP_FOLLOW, sizeof(u64), PYTHON_FRAME_INSTRUCTION);
	steps_add(steps, WISP_STEP_FOLLOW, sizeof(u16), 0);
	*vector_add(steps) = (struct wisp_step){
		WISP_STEP_NOT_IN,
		.list = { PYTHON_RESUME, PYTHON_RESUME_QUICK, PYTHON_RETURN_GENERATOR,
			  PYTHON_RESUME },
		.mask = UINT16_MAX,
	};
	return true;
}

/* The call that makes a generator runs in a plain frame, and all the rest in a flagged copy. */
static bool add_php_steps(const struct site *site, uprobe_steps *steps)
{
	const struct symbol *globals = image_symbol_named(site->image, "executor_globals");
	const Elf_Data *literals = image_section_data(site->image, ".rodata");

	for (size_t i = 0; globals && literals && i < ARRAY_SIZE(php_builds); i++) {
		const char *id = php_builds[i].build_id;

		if (!memmem(literals->d_buf, literals->d_size, id, strlen(id) + 1))
			continue;
		load_pointer(steps, site, globals->address + php_builds[i].current_frame);
		steps_add(steps, WISP_STEP_FOLLOW, sizeof(u16), PHP_FRAME_FLAGS);
		steps_add(steps, WISP_STEP_NOT_IN, 0, 0)->mask = PHP_CALL_GENERATOR;
		return true;
	}
	return false;
}

bool resumption_add_steps(const struct site *site, uprobe_steps *steps)
{
	if (string_is(site->name, "python:function__entry"))
		return add_python_steps(site, steps);
	return string_is(site->name, "php:function__entry") && add_php_steps(site, steps);
}
