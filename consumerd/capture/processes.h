/* SPDX-License-Identifier: MIT */
/*
 * The machine's processes and their code, as they were at the latest perf record taken. /proc
 * fills in what came before the first. Ids are those of the daemon's pid namespace.
 */
#ifndef WISP_CONSUMERD_CAPTURE_PROCESSES_H
#define WISP_CONSUMERD_CAPTURE_PROCESSES_H

#include <sys/stat.h>

#include "common/proc/maps.h"
#include "consumerd/capture/perf_ring.h"
#include "consumerd/session/session.h"

#define PROCESS_BUCKETS 4096
#define TASK_NAME_SIZE 16

struct mapping {
	struct code_map map; /* it owns the path */
	struct code_file *file;
	u64 generation; /* of the catalog that set `file`, or 0 */
};

/* A thread has one too, for its name. */
struct process {
	struct process *next;
	u32 id;
	char name[TASK_NAME_SIZE];
	u32 uid, gid;  /* as last found, or its parent's; or -1 */
	u64 began;     /* when its exec or its parent's was seen, or 0 */
	bool followed; /* it is the session's target or descends from it, or there is no target */
	bool waiting;  /* it is still wisp, about to run the command */
	bool exited;
	bool scanned;			 /* `mappings` has them all */
	bool has_library;		 /* libwisp is there, and records its probes */
	bool reported;			 /* it has said so, since its exec */
	VECTOR(struct mapping) mappings; /* by address */
};

struct processes {
	const struct target *target;
	struct process *buckets[PROCESS_BUCKETS];
	size_t count;
	size_t next_sweep;
	bool wants_owners; /* so a parent's is looked up at each fork */

	/* Optional. An id has come to mean a new process, or none. */
	void (*on_change)(void *data, const struct process *process);
	/* Optional. A followed process has mapped a file's code. */
	void (*on_code)(void *data, u32 pid, const struct code_map *map);
	/* Optional. A process is done with its program, by an exit or an exec. */
	void (*on_end)(void *data, const struct process *process);
	void *data;
	/* The last followed process whose exec ended its own perf events, for the owner to clear.
	 */
	u32 detached;
};

void processes_free(struct processes *processes);

/* Makes an event report what processes_take() needs. */
void processes_ask(struct perf_event_attr *attributes);
/* Takes any record but a sample. */
void processes_take(struct processes *processes, const struct perf_event_header *record);

/* Made if it is new. It lasts until the next record is taken. */
struct process *processes_get(struct processes *processes, u32 id);
const char *processes_name(struct processes *processes, u32 tid);

/*
 * Reads the target's mappings and names now, since it may be gone by the time that they
 * are needed.
 */
void processes_scan_target(struct processes *processes);
/* Brings `uid` and `gid` up to date, if the process is still there. */
void process_find_owner(struct process *process);
void process_scan(struct process *process);
struct mapping *process_mapping_at(struct process *process, u64 address); /* or NULL */

#endif
