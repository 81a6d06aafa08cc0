/* SPDX-License-Identifier: MIT */
/* Makes whole the trace that a killed daemon was writing, whatever its sources. */
#ifndef WISP_CONSUMERD_SESSION_RECOVERY_REPAIR_H
#define WISP_CONSUMERD_SESSION_RECOVERY_REPAIR_H

#include "consumerd/session/recovery/manifest.h"

struct repair {
	int top; /* the trace's folder; negative if that is gone, or another session's by now */
	VECTOR(struct stored) stored;
	VECTOR(struct cut_buffer) buffers;
	u64 flush_ns;		/* the caller sets it, from the manifests */
	bool has_programs_rest; /* the caller has added what programs' rings held to this trace */
	struct ctf_packet_header latest; /* of all its packets */
	int latest_fd;
};

/* Cuts off torn packets, as the session's owner, and finds how far each stream goes. */
void repair_begin(struct repair *repair, const struct manifest *manifest);
/*
 * Once the rings are @recovered, the trace counts as finished. Each buffer whose rest it lacks gets
 * a gap until now; if there is none, the trace gets one at its end.
 */
void repair_end(struct repair *repair, const struct manifest *manifest, bool recovered);

/* Cuts a spool too. That may be sent and gone before recovery, so the manifest gets the result. */
void repair_spool(struct manifest *manifest);

#endif
