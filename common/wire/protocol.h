/* SPDX-License-Identifier: MIT */
/* What a collector and its clients say to each other. doc/protocol.md is the specification. */
#ifndef WISP_COMMON_WIRE_PROTOCOL_H
#define WISP_COMMON_WIRE_PROTOCOL_H

#include "common/ctf/compress/pack.h"

#define WIRE_VERSION 1
#define WIRE_PORT "5346"

#define WIRE_FRAME_MAX (PACK_BYTES_MAX + 64 * KIB)
#define WIRE_CONTROL_MAX (4 * KIB) /* a frame that holds only JSON */
#define WIRE_GREETING_NS (10 * SECOND)

/* Beside a session's or a chunk's sub-traces: {"offset_ns", "error_ns"}. */
#define CLOCK_FILE ".clock"

enum frame_type {
	/* From a client. */
	FRAME_HELLO = 'H',
	FRAME_PING = '?',
	FRAME_CLOCK = 'T',

	/* From a sender's spool. Only these count towards its position. */
	FRAME_METADATA = 'M',
	FRAME_PACKET = 'P',
	FRAME_CLOSE = 'C',
	FRAME_FINISH = 'F',
	FRAME_REMOVE = 'R',
	FRAME_END = 'E',

	/* From the collector. */
	FRAME_WELCOME = 'w',
	FRAME_REFUSAL = 'x',
	FRAME_PONG = '!',
	FRAME_ACK = 'a',
	FRAME_SESSION = 's',
	FRAME_WHOLE_FILE = 'f',
	FRAME_FILE_PART = 'p',
	FRAME_CAUGHT_UP = 'c',
};

struct frame_header {
	u8 type;
	u32 size; /* of what follows */
} __packed;

#endif
