/* SPDX-License-Identifier: MIT */
/* How hard a draining thread compresses: as well as it can without falling behind the writers. */
#ifndef WISP_CONSUMERD_DRAIN_COMPRESS_H
#define WISP_CONSUMERD_DRAIN_COMPRESS_H

#include "common/ctf/compress/pack.h"
#include "consumerd/drain/buffer.h"

/* As packet_pack(), for a packet from @buffer. It never backs off if bytes are @scarce. */
struct ctf_packet compress_packet(struct buffer *buffer, const struct ctf_packet *packet,
				  bool scarce);

#endif
