/* SPDX-License-Identifier: MIT */
/* Utilisation, saturation and errors (the USE method) for each of the host's resources. */
#ifndef WISP_MONITOR_CHECK_RESOURCES_H
#define WISP_MONITOR_CHECK_RESOURCES_H

#include "common/base/json.h"
#include "monitor/sampler/sample.h"

#define ASPECT_COUNT 3

extern const char *const aspect_names[ASPECT_COUNT];

struct resource {
	const char *kind;
	const char *name; /* "" if the host has only one */
	size_t place;	  /* among those of its kind, the most used first */
	struct {
		const struct counter *counter; /* NULL where the aspect has no meaning */
		double figure;
		char text[64];
	} aspects[ASPECT_COUNT];
};

struct unknown {
	const struct counter *counter;
	const char *reason;
};

/* It points into the figures. */
struct survey {
	VECTOR(struct resource) resources;
	VECTOR(struct unknown) unknowns;
};

struct survey survey_of(const struct counter_sample *figures);
void survey_free(struct survey *survey);
#define autosurvey __attribute__((cleanup(survey_free)))

/* "disk.errors", or "disk" when the whole group is unknown. */
struct counter_name unknown_name(const struct unknown *unknown);

#endif
