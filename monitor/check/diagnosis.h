/* SPDX-License-Identifier: MIT */
/*
 * The result of `wisp check`: the problems that one interval's figures show on the host (findings),
 * and the settings that cost performance (advice). It borrows the figures, and owns the rest.
 */
#ifndef WISP_MONITOR_CHECK_DIAGNOSIS_H
#define WISP_MONITOR_CHECK_DIAGNOSIS_H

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

struct diagnosis {
	const struct counter_sample *figures;
	int root; /* the folder with proc/ and sys/, or -1 to use only the figures */
	const char *const *ignored; /* ids, ending with NULL; or NULL */
	VECTOR(struct finding) findings;
	VECTOR(struct advice) advice;
};

/* Fills in the findings, worst first, and the advice. */
void diagnose(struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);
#define autodiagnosis __attribute__((cleanup(diagnosis_free)))

enum severity diagnosis_severity(const struct diagnosis *diagnosis);
const char *severity_name(enum severity severity);

/* Fails unless some finding has this id. */
int diagnosis_check_id(const char *id, bool or_advice);

#endif
