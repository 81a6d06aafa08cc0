/* SPDX-License-Identifier: MIT */
/* The sampler's private state. Each poller reads some files, and fills in some groups of `now`. */
#ifndef WISP_MONITOR_SAMPLER_POLL_H
#define WISP_MONITOR_SAMPLER_POLL_H

#include <unistd.h>

#include "common/base/file.h"
#include "common/proc/mounts.h"
#include "monitor/sampler/sampler.h"
#include "monitor/sampler/keys.h"

struct counter_sampler {
	struct counter_options options;
	int root;
	bool live;     /* the root is this kernel's, so netlink and perf describe the same host */
	bool own_pids; /* its pids are those of our namespace, so system calls take them */
	u64 round;     /* how many readings were taken */
	double tick;   /* seconds */
	double page;   /* bytes */
	double cost;   /* seconds */
	struct counter_sample *before; /* NULL in the first round */
	struct counter_sample *now;
	struct text buffer;
	struct mount_list mounts;

	/* Each of these is one poller's own. */
	struct {
		double sum;
		unsigned int count;
	} run_queue;
	bool sockets_listed;
	struct delay_link *delays;
	struct hardware_counters *hardware;
	struct kernel_log *log;
};

/* A file under the root, in the sampler's buffer until the next read; or NULL, with errno. */
char *poll_read(struct counter_sampler *sampler, const char *path);
/* The same under @at, for a file that the kernel hands over in one piece. */
char *poll_read_short(struct counter_sampler *sampler, int at, const char *path);
/* The first number in such a file. */
__printf(2, 3) double poll_number(struct counter_sampler *sampler, const char *format, ...);

/* Like poll_read(), but a failure becomes the reason for @counter. */
char *poll_read_for(struct counter_sampler *sampler, const char *path, enum counter_id counter);
/* Fills in groups without labels from a file, by @scan, and explains what it lacked. */
void poll_keys(struct counter_sampler *sampler, const char *path, const struct scan_key *keys,
	       void (*scan)(char *text, const struct scan_key *keys, struct scan_target target));

/*
 * The row of a process or cgroup that has not run since the last reading is copied instead of read.
 * It is still read once in this many rounds, spread evenly by @key.
 */
#define POLL_REFRESH_ROUNDS 32

static inline bool poll_may_copy(const struct counter_sampler *sampler, u64 key)
{
	return !sampler->options.thorough && (sampler->round + key) % POLL_REFRESH_ROUNDS;
}

void poll_cpus(struct counter_sampler *sampler);
void poll_run_queue(struct counter_sampler *sampler); /* between readings, for a mean */
void poll_pressure(struct counter_sampler *sampler);
void poll_interrupts(struct counter_sampler *sampler);
void poll_limits(struct counter_sampler *sampler);
void poll_memory(struct counter_sampler *sampler);
void poll_disks(struct counter_sampler *sampler);
void poll_filesystems(struct counter_sampler *sampler);
void poll_interfaces(struct counter_sampler *sampler);
void poll_protocols(struct counter_sampler *sampler);
void poll_sockets(struct counter_sampler *sampler);
void poll_cgroups(struct counter_sampler *sampler);
void poll_processes(struct counter_sampler *sampler);
void poll_hardware(struct counter_sampler *sampler);
void poll_log(struct counter_sampler *sampler);
void poll_log_close(struct kernel_log *log);

/* The seconds of stall on the line of a pressure file that starts with @line. */
double pressure_total(const char *text, const char *line);

#endif
