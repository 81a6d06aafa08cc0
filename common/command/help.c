// SPDX-License-Identifier: MIT
/* What --help prints. dist/man/from-help.awk reads this layout. */
#include "common/command/command.h"

#define LINE_WIDTH 80

static void print_folded(const char *words)
{
	int column = 0;

	while (*words) {
		int length = strcspn(words, " ");

		if (column && column + 1 + length > LINE_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%s%.*s", column ? " " : "", length, words);
		words += length + strspn(words + length, " ");
	}
	putchar('\n');
}

void help_print_item(const char *term, const char *meaning)
{
	printf("  %-*s  %s\n", HELP_COLUMN - 4, term, meaning);
}

static void print_option(const struct poptOption *option)
{
	autotext struct text term = {};

	if (option->shortName)
		text_printf(&term, "-%c, ", option->shortName);
	else
		text_add_string(&term, "    ");
	text_printf(&term, "--%s", option->longName);
	if (option->argDescrip)
		text_printf(&term, option->argInfo & POPT_ARGFLAG_OPTIONAL ? "[=%s]" : " %s",
			    option->argDescrip);
	help_print_item(text_string(&term), option->descrip);
}

void command_print_help(const struct command *command)
{
	autofree option_list options = command_options(command);

	printf("usage: %s%s%s%s\n\n%s\n", command_prefix(command), command->name,
	       command->usage ? " " : "", command->usage ?: "", command->summary);
	if (command->details) {
		putchar('\n');
		print_folded(command->details);
	}
	if (command->print_more)
		command->print_more();
	printf("\nOptions:\n");
	vector_for_each(option, &options)
		print_option(*option);
	printf("\nExamples:\n%s", command->examples);
	if (command->page)
		printf("\nThe manual has more in %s.\n", command->page);
}
