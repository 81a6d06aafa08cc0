/* SPDX-License-Identifier: MIT */
/*
 * Opens the trace that a reading command names, and applies --begin, --end, --event and --filter.
 * An input owns its trace and its filter.
 */
#ifndef WISP_CTL_READ_INPUT_H
#define WISP_CTL_READ_INPUT_H

#include "analyze/model/analysis.h"
#include "ctl/command.h"

/* Each table includes the one before: --filter; --begin and --end; --event. */
extern const struct poptOption filter_options[], input_options[], event_options[];

bool input_is_filtered(void);
/* Whether a bare name in it may be a context, which only a reader would look for. */
bool input_filter_needs_reader(void);
/* The expression of --filter, or NULL. Inputs then no longer apply it. The caller owns it. */
char *input_take_filter(void);

struct input {
	struct trace *trace;
	struct scope scope;
};

/* @name is a folder, a session, or NULL for the latest recording. The caller frees the result. */
char *input_path(const char *name);

/* With @seeks, events outside --begin and --end are skipped. Otherwise all are read. */
int input_open(struct input *input, const char *name, const struct trace_options *options,
	       bool seeks);
void input_close(struct input *input);
#define autoinput __attribute__((cleanup(input_close)))

/* Warns of losses, and fails if there was damage. */
int input_verdict(const struct input *input);

#endif
