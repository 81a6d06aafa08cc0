// SPDX-License-Identifier: MIT
/*
 * A stream's file, as a killed writer left it. Repair keeps a part of it that ends with the last
 * whole packet, or leaves all of it, and a second repair changes nothing.
 * Covers: common/ctf/packet
 */
#include <unistd.h>

#include "common/ctf/packet.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct cursor input)
{
	autoclose int fd = open(write_file("stream", input.at, input.left), O_RDWR | O_CLOEXEC);
	struct ctf_packet_header last;
	long count = ctf_stream_repair(fd, &last);
	off_t kept = lseek(fd, 0, SEEK_END);

	require(count < 0 ? kept == (off_t)input.left : !count == !kept);
	require(count <= 0 || !memcmp(input.at + kept - last.packet_bits / 8, &last, sizeof(last)));
	require(ctf_stream_repair(fd, &last) == count && lseek(fd, 0, SEEK_END) == kept);
}
