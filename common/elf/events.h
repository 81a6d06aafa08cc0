/* SPDX-License-Identifier: MIT */
/* Finds the WISP_EVENTs of programs in their ELF files, without their help. */
#ifndef WISP_COMMON_ELF_EVENTS_H
#define WISP_COMMON_ELF_EVENTS_H

#include <sys/types.h>

#include "common/ctf/schema.h"

/* Descriptions, each once. Zeroed is empty. */
struct program_events {
	VECTOR(void *) descriptions;
	void *index;
	u8 probe_version; /* the highest that was offered, taken or not */
	u8 shm_version;	  /* of a libwisp in the files, if that is not ours */
};

void program_events_free(struct program_events *events);
#define autoevents __attribute__((cleanup(program_events_free)))

/* Takes a copy, unless the description is malformed or known. */
void program_events_add(struct program_events *events, const void *description, size_t size);

/* A file that cannot be read, or is not ELF, adds nothing. */
void program_events_of_file(struct program_events *events, const char *path);
void program_events_of_process(struct program_events *events, pid_t pid);

/* The caller frees it. */
struct ctf_schema *program_event_schema(const void *description);

#endif
