/* SPDX-License-Identifier: MIT */
/*
 * Picks a compression level for each packet: the best that keeps up with the ring's writers.
 *
 * Compressing takes CPU time from the traced host, and leaves a fifth to a tenth of the bytes. So
 * streaming does it where the link needs that. A local folder does it only on request, as it also
 * rules out direct writes.
 */
#ifndef WISP_CONSUMERD_DRAIN_COMPRESS_H
#define WISP_CONSUMERD_DRAIN_COMPRESS_H

#include "common/ctf/compress/pack.h"
#include "consumerd/drain/buffer.h"

/* As packet_pack(), for a packet from @buffer. If bandwidth is @scarce, always the best level. */
struct ctf_packet compress_packet(struct buffer *buffer, const struct ctf_packet *packet,
				  bool scarce);

#endif
