// SPDX-License-Identifier: MIT
/* Functions that end in every way that an optimiser has. Each call's result is printed. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
#define SHOW(function, ...) printf(#function " %d\n", function(__VA_ARGS__))

static volatile int sink;
static jmp_buf way_out;

APART __attribute__((cold)) int rare(int number)
{
	return sink = number;
}

APART int split(int number)
{
	if (number < 0)
		return rare(number) + rare(7) * number;
	return number + 1;
}

APART int switched(int which, int number)
{
	switch (which) {
	case 0:
		return number * 3;
	case 1:
		return number + sink;
	case 2:
		sink = 2;
		return number << 4;
	case 3:
		return rare(number) + rare(1);
	case 4:
		return number ^ 77;
	case 5:
		return -number;
	}
	return 0;
}

APART int switched_leaf(int which, int number)
{
	switch (which) {
	case 0:
		return number * 5;
	case 1:
		return number - sink;
	case 2:
		return number << 3;
	case 3:
		return number / 3;
	case 4:
		return number ^ 55;
	}
	return 9;
}

APART int innermost(int number)
{
	if (number == 13)
		longjmp(way_out, 1);
	return number * 10;
}

APART int middle(int number)
{
	return innermost(number + 1);
}

APART int outermost(int number)
{
	return middle(number * 2);
}

/* With -Os, clang makes this a conditional jump. */
APART int sometimes(int number)
{
	return number > 5 ? innermost(number) : sink - 1;
}

APART int is_odd(int number);

APART int is_even(int number)
{
	return number ? is_odd(number - 1) : 1;
}

APART int is_odd(int number)
{
	return number ? is_even(number - 1) : 0;
}

APART int through_plt(const char *text)
{
	return *text ? puts(text) : -1;
}

APART int through_pointer(int (*function)(int), int number)
{
	return function(number);
}

APART int deep(int depth)
{
	return depth ? (sink = deep(depth - 1)) + 1 : 0;
}

/* Both calls are made by one instruction, at one depth of the stack. */
static APART void strand(void)
{
	static int (*volatile const functions[])(int) = { middle, innermost };

	for (volatile int i = 0; i < 2; i++)
		if (!setjmp(way_out))
			sink = functions[i](12);
}

int main(int count, char **words)
{
	static volatile int numbers[] = { -2, 0, 1, 2, 3, 4, 5, 8 };

	if (count > 1)
		return deep(atoi(words[1])) != atoi(words[1]);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		SHOW(split, numbers[i]);
		SHOW(switched, numbers[i], numbers[7]);
		SHOW(switched_leaf, numbers[i], numbers[7]);
		SHOW(outermost, numbers[i]);
		SHOW(sometimes, numbers[i]);
		sink = innermost(numbers[i]);
	}
	strand();
	SHOW(is_even, numbers[5]);
	SHOW(through_plt, words[0] + __builtin_strlen(words[0]));
	sink = through_plt("said");
	SHOW(through_pointer, count ? split : middle, numbers[4]);
	return 0;
}
