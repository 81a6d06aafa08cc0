/* SPDX-License-Identifier: MIT */
/* A diagnosis as a screen of text, or as JSON. Each part of the screen is whole lines. */
#ifndef WISP_MONITOR_CHECK_SCREEN_H
#define WISP_MONITOR_CHECK_SCREEN_H

#include "monitor/check/resources.h"
#include "monitor/check/diagnosis.h"

struct screen {
	struct text text;
	bool colour;
	bool every_device; /* rather than the most used few of each kind */
};

void screen_add_summary(struct screen *screen, const struct counter_sample *figures);
void screen_add_resources(struct screen *screen, struct survey *survey);
/* @rows ends with NULL; at most @limit of them are shown. */
void screen_add_rows(struct screen *screen, enum counter_group_id group, const void **rows,
		     size_t limit);
void screen_add_finding_title(struct screen *screen, const struct finding *finding);

/* The whole of what `wisp check` prints. */
void screen_add_diagnosis(struct screen *screen, struct diagnosis *diagnosis);
json_t *diagnosis_json(struct diagnosis *diagnosis);

#endif
