/* SPDX-License-Identifier: MIT */
/*
 * A context that a channel or a filter names. The name is parsed once, here. Which contexts can be
 * recorded depends on the source, so each source refuses those that it lacks, and unknown names.
 */
#ifndef WISP_COMMON_MODEL_CONTEXT_H
#define WISP_COMMON_MODEL_CONTEXT_H

#include "common/model/perf_counter.h"
#include "core/context.h"

struct context {
	char name[64];			    /* with _ in the place of - and : */
	int number;			    /* in the table of core/context.h, or -1 */
	const struct perf_counter *counter; /* that it reads, or NULL */
	bool per_cpu;			    /* it reads the CPU's counter, not the thread's */
};

/* Fails for a name that is too long, or that names an unknown counter. */
int context_parse(const char *name, struct context *context);

/* Its number, or -1 if none of @sources, a set of enum wisp_context_source, has it. */
static inline int context_from(const struct context *context, u32 sources)
{
	int number = context->number;

	return number >= 0 && wisp_context(number)->sources & sources ? number : -1;
}

#endif
