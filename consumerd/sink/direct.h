/* SPDX-License-Identifier: MIT */
/*
 * Writes packets with O_DIRECT, straight from the ring's memory. consumerd/drain/bulk.h decides
 * when, and gives the costs.
 *
 * Direct I/O moves whole pages, to whole pages of the file. So each packet is padded until the next
 * one's records have the same offset in a page of the file as they have in memory. Only headers and
 * the partial pages at both ends of the records are copied:
 *
 *   header records ... header | records | records | records .... header | records | ...
 *   '--------- copied --------'--- in place ------'------ copied -------'
 *
 * Nothing can pad the packet before the first, so the first is all copied, and should be small.
 */
#ifndef WISP_CONSUMERD_SINK_DIRECT_H
#define WISP_CONSUMERD_SINK_DIRECT_H

#include "common/ctf/packet.h"

#define CTF_DIRECT_PACKETS_MAX 33

/*
 * Stores all of them or none, and waits for the disk. It adds the padding to their headers. After
 * a failure, which leaves no error line, use ctf_stream_append().
 */
int ctf_stream_append_direct(struct ctf_stream *stream, struct ctf_packet *packets, u32 count);

#endif
