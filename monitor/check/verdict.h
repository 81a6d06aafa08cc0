/* SPDX-License-Identifier: MIT */
/* What one interval's figures say about a machine. It borrows the figures, and owns the rest. */
#ifndef WISP_MONITOR_CHECK_VERDICT_H
#define WISP_MONITOR_CHECK_VERDICT_H

#include "common/base/json.h"
#include "common/base/text.h"
#include "monitor/sampler/sample.h"

#define CULPRITS_MAX 3

/* These are also the exit statuses that monitoring systems expect. */
enum severity {
	SEVERITY_NONE,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
	SEVERITY_UNKNOWN,
};

struct culprit {
	int pid;
	char *name;
	char *detail;
};

struct finding {
	const char *id;
	enum severity severity;
	bool past;   /* it happened well before the interval */
	size_t rank; /* causes come before their symptoms */
	char *subject;
	char *title;
	struct text evidence;
	struct text threshold;
	json_t *figures; /* the evidence, by counter */
	VECTOR(struct culprit) culprits;
	char *command;
};

/* A setting that costs performance. */
struct advice {
	const char *id;
	char *problem;
	char *remedy;
};

struct verdict {
	const struct counter_sample *figures;
	int root; /* of the machine's /proc and /sys; -1 to go by the figures alone */
	const char *const *ignored; /* ids, ending with NULL; or NULL */
	VECTOR(struct finding) findings;
	VECTOR(struct advice) advice;
};

/* Fills in the findings, worst first, and the advice. */
void verdict_reach(struct verdict *verdict);
void verdict_free(struct verdict *verdict);
#define autoverdict __attribute__((cleanup(verdict_free)))

enum severity verdict_severity(const struct verdict *verdict);
const char *severity_name(enum severity severity);

/* Fails unless some finding has this id. */
int verdict_check_id(const char *id, bool or_advice);

#endif
