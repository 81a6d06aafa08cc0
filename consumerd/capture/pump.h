/* SPDX-License-Identifier: MIT */
/*
 * A pump is a thread that empties one perf ring for each CPU, in time order. Forks and mappings go
 * to its recorder's processes, and samples to its owner, so that a stack is always unwound against
 * the code that its process had then.
 */
#ifndef WISP_CONSUMERD_CAPTURE_PUMP_H
#define WISP_CONSUMERD_CAPTURE_PUMP_H

#include "consumerd/capture/perf_clock.h"
#include "consumerd/capture/recorder.h"

typedef VECTOR(int) descriptor_list;
void descriptors_close(descriptor_list *descriptors);

/* A sampling event that counts the samples for which its ring had no room. */
struct loss_count {
	int fd; /* borrowed */
	u32 cpu;
	u64 lost; /* as last read */
};

struct pump_cpu {
	u64 heard_until; /* the time of its ring's last record, on the session's clock */
	u64 undated;	 /* samples that are counted as lost, and that no record has told of yet */
};

struct pump {
	/* The owner sets these. The functions are called under `lock`. */
	u64 ring_size; /* at most */
	/* Optional. @body is what follows the id, the thread and the time. */
	void (*take_sample)(struct pump *pump, u64 id, struct origin *origin, struct cursor body);
	/* Optional. Takes records from elsewhere, calling pump_catch_up() before each. */
	void (*take_others)(struct pump *pump);
	int others_fd; /* wakes the thread, if there is such a function */
	/* Optional. A CPU has come online, without the events that were the whole machine's. */
	void (*cpu_came_online)(struct pump *pump);
	/* Optional. A kernel module has loaded. */
	void (*module_loaded)(struct pump *pump);

	struct recorder recorder;
	struct processes *processes; /* the recorder's, or for pump_watch() the owner's */
	bool overrun;		     /* it has missed some of what they did */
	struct channel *channel;     /* NULL until it is open */
	struct perf_clock clock;
	struct perf_ring *rings;
	struct pump_cpu *cpus;
	int *watchers;	  /* by CPU: the event that reports all processes there, or negative */
	bool watches_all; /* processes, not just the target's */
	int uevents;
	descriptor_list descriptors;
	VECTOR(struct loss_count) loss_counts;
	bool counts_lost; /* the kernel does, in those */
	u64 horizon;	  /* the rings had every record older than this when last looked at */
	u64 next_time;	  /* of the first of those that is not taken yet */
	pthread_mutex_t lock;
	pthread_t thread;
	int poller;
	int leave; /* an eventfd */
};

/* @folder and @implied are for recorder_open(). After a failure, the pump is as it was. */
int pump_open(struct pump *pump, struct channel *channel, const char *folder,
	      const char *const *implied);
/* The same without a recorder: it only keeps `processes` up to date. */
int pump_watch(struct pump *pump, struct channel *channel);
void pump_close(struct pump *pump);

/* Opens an event for the target, or else the machine. Appends its descriptors even on failure. */
int pump_add_event(struct pump *pump, struct perf_event_attr *attributes, const char *what,
		   descriptor_list *descriptors);
/* Under `lock`: closes such events, and takes their last samples and losses. */
void pump_drop_events(struct pump *pump, descriptor_list *descriptors);

/* Under `lock`: takes the records up to a time of perf's; and all there are. */
void pump_catch_up(struct pump *pump, u64 time);
void pump_drain(struct pump *pump);
/* In a call that a record has led to: its time, on the session's clock. */
static inline u64 pump_record_time(const struct pump *pump)
{
	return perf_clock_convert(&pump->clock, pump->next_time);
}

/* Under `lock`: acts on news of CPUs and modules that the thread has not come to yet. */
void pump_take_uevents(struct pump *pump);

/* For a source's operations of the same names. They do nothing before it is open. */
void pump_flush(struct pump *pump);
void pump_restate(struct pump *pump);

#endif
