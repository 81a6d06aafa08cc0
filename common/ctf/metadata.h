/* SPDX-License-Identifier: MIT */
/* Appends the declarations of a CTF 1.8 `metadata` file to a text. */
#ifndef WISP_COMMON_CTF_METADATA_H
#define WISP_COMMON_CTF_METADATA_H

#include "common/base/text.h"
#include "common/ctf/clock.h"
#include "common/ctf/packet.h"
#include "common/ctf/schema.h"

#define TRACE_FORMAT 1 /* `producer_format` in the metadata: see doc/formats.md */

struct ctf_trace_facts {
	u8 uuid[CTF_UUID_SIZE];
	const char *domain; /* "kernel" and "ust" are laid out as LTTng's are */
	const char *name;
	struct ctf_clock clock;
	int followed_pid; /* if not 0, the trace is of this process and its descendants */
	const char *followed_cgroup; /* or of this cgroup, if not NULL */
	u64 followed_cgroup_id;
	/* Optional; doc/trace-format.md describes them. */
	const char *tracer_pids;
	const char *coverage;
};

void ctf_new_uuid(u8 uuid[CTF_UUID_SIZE]);

void ctf_declare_trace(struct text *metadata, const struct ctf_trace_facts *facts);
/* Each record of the stream class has @contexts, if not NULL, between header and fields. */
void ctf_declare_stream(struct text *metadata, u32 stream_class, const struct ctf_schema *contexts);
void ctf_declare_event(struct text *metadata, u32 stream_class, u16 id,
		       const struct ctf_schema *event);

/*
 * babeltrace2 2.0 aborts on a stream class that has a sequence among its contexts, and no event.
 * This gives it one, under an id that no record can have.
 */
#define CTF_PLACEHOLDER "wisp:placeholder"
void ctf_declare_placeholder(struct text *metadata, u32 stream_class);

#endif
