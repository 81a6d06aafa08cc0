// SPDX-License-Identifier: MIT
/* Prints the number of each signal that it gets, and ends with its input. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void print(int number)
{
	char line[] = { '0' + number / 10, '0' + number % 10, '\n' };

	if (write(STDOUT_FILENO, line, sizeof(line)) < 0)
		_exit(1);
}

int main(int argc, char **argv)
{
	char byte;

	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, print);
	if (argc > 1)
		setpgid(0, 0);
	puts("ready");
	fflush(stdout);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	return 0;
}
