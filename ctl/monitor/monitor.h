/* SPDX-License-Identifier: MIT */
/*
 * `wisp monitor` hands each sample, fresh or from an archive, to the outlets that its options ask
 * for. An outlet is one file, which holds its options and its state.
 */
#ifndef WISP_CTL_MONITOR_MONITOR_H
#define WISP_CTL_MONITOR_MONITOR_H

#include "ctl/command.h"
#include "monitor/history.h"
#include "monitor/sampler/sampler.h"

struct monitor {
	u64 interval;
	struct history history;		 /* what to show, and how */
	struct counter_options wanted;	 /* outlets add to it as they open */
	struct counter_sampler *sampler; /* NULL while they open, and for an archive */
	struct counter_sample *figures;	 /* the latest, or NULL */
	const char *replaying;		 /* the trace that the samples come from, or NULL */
	bool has_purpose;		 /* an earlier outlet opened, so nothing need be shown */
	bool done;
};

#define OUTLET_UNWANTED 1

struct outlet {
	/* May set @fd, for the monitor to watch. Gives 0, OUTLET_UNWANTED or an error. */
	int (*open)(struct monitor *monitor, int *fd);
	int (*take)(struct monitor *monitor);
	void (*attend)(struct monitor *monitor); /* its descriptor is readable */
	int (*close)(struct monitor *monitor);
};

extern const struct outlet archive_outlet, endpoint_outlet, alarm_outlet, dashboard_outlet,
	lines_outlet;
extern const struct poptOption archive_options[], endpoint_options[], alarm_options[],
	lines_options[];

/* Whether the options ask for lines even on a terminal. */
bool lines_are_asked_for(const struct monitor *monitor);

#endif
