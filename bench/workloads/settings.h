/* SPDX-License-Identifier: MIT */
/* A workload's command line: words of the form NAME=NUMBER. */
#ifndef WISP_BENCH_SETTINGS_H
#define WISP_BENCH_SETTINGS_H

struct setting {
	const char *name;
	double *value;
	const char *meaning;
};

/* The table ends with an empty row. A bad word ends the program, which then lists the table. */
void settings_read(const struct setting *table, char **arguments);

#endif
