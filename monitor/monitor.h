/* SPDX-License-Identifier: MIT */
/*
 * The host monitor. It passes each sample, live or replayed from a trace, to the outputs that its
 * options ask for. An output is one file, which owns its state, so one monitor runs at a time.
 */
#ifndef WISP_MONITOR_MONITOR_H
#define WISP_MONITOR_MONITOR_H

#include <poll.h>

#include "common/base/error.h"
#include "monitor/history.h"
#include "monitor/sampler/sampler.h"

#define MONITOR_OUTPUTS_MAX 4

/* The monitor borrows the strings. */
struct monitor_options {
	u64 interval;
	u64 samples;	       /* how many to take */
	const char *replaying; /* the trace that the samples come from, or NULL */
	bool lines;	       /* print lines, even on a terminal or beside other outputs */
	bool json;

	const char *archive; /* a folder, or NULL */
	u64 archive_size;

	const char *listen; /* the address for Prometheus, or NULL */
	void (*add_metrics)(struct text *page);

	const char **alarms; /* thresholds and ids of findings, ending with NULL; or NULL */
	u64 alarm_hold;	     /* how long one must be true before it fires */
	u64 alarm_rest;	     /* and how long until it may fire again */
	void (*on_alarm)(void);
};

/* The caller fills in the first three members, and zeroes the rest. */
struct monitor {
	struct monitor_options options;
	struct history history;		 /* what to show, and how */
	struct counter_options wanted;	 /* outputs add to it as they open */
	struct counter_sampler *sampler; /* NULL while they open, and in a replay */
	struct counter_sample *figures;	 /* the latest, or NULL */
	bool done;

	size_t output_count;
	const struct monitor_output *outputs[MONITOR_OUTPUTS_MAX];
	struct pollfd fds[MONITOR_OUTPUTS_MAX + 2]; /* the outputs', the timer and the signals */
};

struct monitor_output {
	int (*open)(struct monitor *monitor, int *fd); /* may set @fd, for the monitor to poll */
	int (*take)(struct monitor *monitor);	       /* optional: there are new figures */
	void (*on_readable)(struct monitor *monitor);
	int (*close)(struct monitor *monitor);
};

extern const struct monitor_output archive_output, prometheus_output, alarm_output,
	dashboard_output, lines_output;

bool dashboard_has_terminal(void);

/* Call monitor_close() even if this fails. */
int monitor_open(struct monitor *monitor);
/* Samples the host until it has enough samples, or a signal ends it. */
int monitor_run(struct monitor *monitor);
/* Passes @figures to the outputs, and takes them. */
int monitor_take(struct monitor *monitor, struct counter_sample *figures);
/* Returns @error with its error line or, if that is 0, an output's failure to close. */
int monitor_close(struct monitor *monitor, int error);

#endif
