/* SPDX-License-Identifier: MIT */
/*
 * perf events, by the names that the perf tool has for them. An evsel is one kind of event, with a
 * descriptor for each CPU, or for each CPU and followed thread. An evlist is a set of evsels that
 * share one ring on each CPU. A source owns both, and gets their samples from the perf reader. If
 * the target is a cgroup, the kernel gives records only of the tasks that are in it.
 *
 * The evlist does what is the same for every source. It follows CPUs that come online, and it
 * counts or marks in the source's buffer all that perf fails to give (see evlist_loss.c).
 *
 * Functions are for the control thread, under READER_GUARD, unless they say otherwise.
 */
#ifndef WISP_CONSUMERD_CAPTURE_EVLIST_H
#define WISP_CONSUMERD_CAPTURE_EVLIST_H

#include "consumerd/capture/perf_reader.h"

/* It borrows from the ring. A member that the evsel's `sample_type` lacks is empty. */
struct perf_sample {
	struct sample_context context;
	u64 address;
	const u64 *counts; /* of the members of its group */
	const u64 *callchain;
	u64 callchain_size;
	struct cursor raw;
	struct cursor rest; /* registers, stack and cgroup; `failed` if the sample is cut short */
};

/* The bits of `sample_type` that can be read. An evsel with any other is refused. */
#define EVSEL_SAMPLE_TYPES                                                                  \
	(PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | \
	 PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |                 \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CGROUP)

struct evsel {
	/* If it is `disabled`, evlist_enable() switches it. Otherwise it is always on. */
	struct perf_event_attr attributes;
	const char *name;	    /* for messages */
	const char *filter;	    /* for the kernel, or NULL */
	const struct evsel *leader; /* of its group on each CPU, or NULL */
	bool per_thread;	    /* opened on the followed threads, and inherited */
	bool whole_host;	    /* even if the target is a cgroup */
	bool auxiliary;		    /* its records are no events, so none counts as lost */
	/* Optional. Returns false to get the sample again; see perf_reader_others_reached(). */
	bool (*take)(struct evsel *evsel, struct perf_sample *sample);
	/* Optional. It has a new descriptor for all of that CPU. */
	int (*opened)(struct evsel *evsel, u32 cpu, int fd);

	bool partial; /* some threads may lack it */
};

struct perf_fd {
	u64 id;
	int fd;
	struct evsel *evsel;
	u64 lost; /* as last read */
};

struct evlist_cpu {
	struct record_queue queue;
	struct evlist *evlist;
	u32 number;
	struct perf_ring ring;	    /* unmapped until the CPU has been online */
	VECTOR(struct perf_fd) fds; /* by id */
	u32 interruptions;	    /* how often records have gone missing */
	u64 last_cpu_sample; /* of an evsel that is not `per_thread`, or when it was enabled */

	/* For evlist_loss.c. */
	u64 last_record;
	u64 unplaced_samples, unplaced_others; /* counted as lost, with no interval yet */
	u64 reported_early; /* ahead of the PERF_RECORD_LOST that will count them */
	u64 throttled_at;
} __aligned(WISP_CACHE_LINE);

struct evlist {
	/* The owner sets these before evlist_open(). */
	struct buffer *buffer; /* for losses and gaps, or NULL */
	u64 ring_size;	       /* at most; a power of two */
	u32 watermark;	       /* bytes that wake the reader, or 0 for an eighth of the ring */
	bool reads_groups;     /* its samples have counts, so its events cannot count losses */
	/* Optional. For records that are neither samples nor about losses. */
	void (*take_other)(struct evlist *evlist, const struct perf_event_header *record);
	/* Optional. A full ring has dropped records, or may have, between these times of perf's. */
	void (*overflowed)(struct evlist *evlist, u64 begin, u64 end);
	/* Its `detached` is the evlist's own. The rest is optional. */
	struct task_observer observer;

	struct target *target; /* NULL until it is open */
	struct cds_list_head link;
	struct evlist_cpu *cpus;
	VECTOR(struct evsel *) evsels;
	bool enabled;
	bool has_samples;  /* it has had an evsel that is not auxiliary */
	bool counts_lost;  /* each event does, on this kernel */
	u64 lacking_since; /* some threads lack its events, and no gap is marked yet; or 0 */
};

/* The target must be watched. @what names the events in an error. */
int evlist_open(struct evlist *evlist, struct target *target, const char *what);
/* If it is open. This one takes READER_GUARD itself. */
void evlist_close(struct evlist *evlist);

/* Whole or not at all. */
int evlist_add(struct evlist *evlist, struct evsel *evsel);
/* First takes the evsel's samples. */
void evlist_remove(struct evlist *evlist, struct evsel *evsel);
/* Switching off takes all samples, and accounts for all losses. */
void evlist_enable(struct evlist *evlist, bool on);

/* The sum of an evsel's counts. */
u64 evlist_count(const struct evlist *evlist, const struct evsel *evsel);
/* The evsel's first descriptor on that CPU, or -1. */
int evlist_fd(const struct evlist *evlist, const struct evsel *evsel, u32 cpu);

/* For the target. @offline_at is a time of perf's at which the CPU was offline, or 0. */
void evlist_cpu_online(struct evlist *evlist, u32 cpu, u64 offline_at);

/* From any thread: an unknown number of events is missing between these times of perf's. */
void evlist_mark_gap(const struct evlist *evlist, u32 cpu, u64 begin, u64 end);

/* In evlist_loss.c. The first two are called by whoever reads that CPU's ring. */
void evlist_take_loss_record(struct evlist_cpu *cpu, const struct perf_event_header *record);
/* With @final, the ring gets no more records for now. */
void evlist_settle_losses(struct evlist_cpu *cpu, bool final);
void evlist_read_lost(struct evlist_cpu *cpu, struct perf_fd *fd);
/* Begins or ends the gap for threads that lack events. With @flush, marks it so far. */
void evlist_review_threads(struct evlist *evlist, u64 time, bool flush);
void evlist_take_detachment(struct task_observer *observer, const struct task *task);

/* In evlist_read.c: the functions of a CPU's queue. */
struct record_queue evlist_queue(int fd);

#endif
