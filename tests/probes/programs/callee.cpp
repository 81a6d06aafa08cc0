// SPDX-License-Identifier: MIT
// Functions of each kind that a uprobe can name.
#include <cstdio>
#include <cstring>

#define APART __attribute__((noipa))

namespace shop
{
struct Till {
	APART int ring(int amount)
	{
		return amount + 1;
	}
	APART int ring(const char *item)
	{
		return item[0];
	}
};

template <typename Number> APART Number twice(Number number)
{
	return 2 * number;
}
} // namespace shop

extern "C" {
APART long many(long a, long b, long c, long d, long e, long f, long g, const char *h)
{
	return a + b + c + d + e + f + g + h[0];
}

static APART int step_one(int number)
{
	return number * 1000 + 1;
}
static APART int step_two(int number)
{
	return -number;
}

// Its first instruction is not one that a breakpoint may replace. It is never called.
APART void wide()
{
	asm volatile("vpxor %xmm0, %xmm0, %xmm0");
}

static APART int slow_choice(int number)
{
	return number + 100;
}
static APART int fast_choice(int number)
{
	return number + 200;
}
static volatile bool is_fast = true;
static int (*choose())(int)
{
	return is_fast ? fast_choice : slow_choice;
}
int chosen(int) __attribute__((ifunc("choose")));
}

int main()
{
	shop::Till till;

	printf("%ld\n", many(1, 2, 3, 4, 5, 6, 7, "eight") + step_one(3) + step_two(4) +
				till.ring(5) + till.ring("tea") + shop::twice(6) + chosen(7));
}
