/* SPDX-License-Identifier: MIT */
/* What `report` and `watch` share: the reports' options, and getting one report going. */
#ifndef WISP_CTL_READ_ASKING_H
#define WISP_CTL_READ_ASKING_H

#include "analyze/report.h"
#include "ctl/read/input.h"

/* -o, --top, --folded, and the parameters of every report. */
extern struct poptOption asking_options[];

struct asking {
	const struct report *report;
	const char *values[PARAMETERS_MAX];
	struct output output;
	struct answer answer;
	struct input input;
	struct analysis *analysis;
	struct inquiry *inquiry;
};

/* Checks the name and the options, before any work is done. */
int asking_prepare(struct asking *asking, const char *name);
/* Once `input` is open: starts the report, then opens the output. */
int asking_start(struct asking *asking);
void asking_close(struct asking *asking);
#define autoasking __attribute__((cleanup(asking_close)))

void list_reports(void);
void help_print_reports(void);

#endif
