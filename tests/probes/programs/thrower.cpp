// SPDX-License-Identifier: MIT
/* Exceptions that pass through some functions, and end in another. */
#include <cstdio>
#include <stdexcept>
#include <string>

extern "C" __attribute__((noinline)) int work(int number)
{
	if (number % 3 == 2)
		throw std::runtime_error("no");
	return number;
}

extern "C" __attribute__((noinline)) int tidy(int number)
{
	std::string held(100 + number, 'x');

	return work(number) + held.size();
}

extern "C" __attribute__((noinline)) int guard(int number)
{
	try {
		return tidy(number);
	} catch (const std::exception &) {
		return -number;
	}
}

int main(int count, char **)
{
	for (int i = count - 1; i < 6; i++)
		printf("%d\n", guard(i));
}
