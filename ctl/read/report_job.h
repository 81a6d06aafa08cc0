/* SPDX-License-Identifier: MIT */
/*
 * What `wisp report` and `wisp watch` share: the reports' options, and a job that runs one report.
 * The job owns its input, analysis and output.
 */
#ifndef WISP_CTL_READ_REPORT_JOB_H
#define WISP_CTL_READ_REPORT_JOB_H

#include "analyze/report.h"
#include "ctl/read/input.h"

/* -o, --top, --folded, and the parameters of every report. */
extern struct poptOption report_options[];

struct report_job {
	const struct report *report;
	const char *values[PARAMETERS_MAX];
	struct output_file output;
	struct answer answer;
	struct input input;
	struct analysis *analysis;
	struct report_run *run;
};

/* Finds the report and checks the options, before any trace is opened. */
int report_job_prepare(struct report_job *job, const char *name);
/* Call once `input` is open. Starts the report, then opens the output. */
int report_job_start(struct report_job *job);
void report_job_close(struct report_job *job);
#define autojob __attribute__((cleanup(report_job_close)))

void list_reports(void);
void help_print_reports(void);

#endif
