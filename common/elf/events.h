/* SPDX-License-Identifier: MIT */
/* Finds the descriptions of programs' WISP_EVENTs in their ELF files, without running them. */
#ifndef WISP_COMMON_ELF_EVENTS_H
#define WISP_COMMON_ELF_EVENTS_H

#include <sys/types.h>

#include "common/base/map.h"
#include "common/ctf/schema.h"

struct image;

/* Descriptions, each once. Zeroed is empty. */
struct program_events {
	VECTOR(const void *) descriptions; /* in the order found */
	struct map known;		   /* owns them, as its keys */
	u8 probe_version; /* the highest of any description, even of one that was refused */
	u8 shm_version;	  /* of a libwisp in the files, if that is not ours */
};

void program_events_free(struct program_events *events);
#define autoevents __attribute__((cleanup(program_events_free)))

/* Takes a copy, unless the description is malformed or known. */
void program_events_add(struct program_events *events, const void *description, size_t size);

void program_events_of_image(struct program_events *events, const struct image *image);
/* A file that cannot be read, or is not ELF, adds nothing. */
void program_events_of_file(struct program_events *events, const char *path);
void program_events_of_process(struct program_events *events, pid_t pid);

/* The caller frees it. */
struct ctf_schema *program_event_schema(const void *description);

#endif
