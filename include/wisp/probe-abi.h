/* SPDX-License-Identifier: MIT */
/*
 * What <wisp/probe.h> compiles into a program, and so must keep its meaning for good: the event
 * descriptor, the description that it points to, and the layout of a probe's arguments.
 *
 * A description is packed bytes without pointers, so that it reads the same in memory, in a
 * registry and in the ELF section "wisp_events":
 *
 *	u8 version, u8 level, u16 fields, u32 size of all this, "provider:name\0"
 *	for each field:  u8 shape, u16 scalar, u32 count, "name\0"
 *	for each label:  s64 first, s64 last, "label\0"
 *
 * The arguments are packed too, in the order of the fields, with 8 readable bytes after them.
 */
#ifndef WISP_PROBE_ABI_H
#define WISP_PROBE_ABI_H

#include <stdint.h>

#define WISP_ABI_VERSION 1

#define WISP_FIELDS_MAX 32
#define WISP_FIELD_BYTES_MAX 8192 /* of a string or a sequence; the rest is cut */
#define WISP_ARRAY_BYTES_MAX 65536
#define WISP_CUT_MARK "[...cut]" /* ends a string that was cut */
#define WISP_NULL_MARK "(null)"

struct __attribute__((packed)) wisp_description_header {
	uint8_t version;
	uint8_t level;
	uint16_t fields;
	uint32_t size;
};

enum wisp_shape {
	/* The argument is the value. `count` labels follow the name. */
	WISP_SHAPE_SCALAR,
	/* The argument is a pointer, widened to 64 bits. */
	WISP_SHAPE_STRING,
	/* The argument is such a pointer, to `count` scalars. */
	WISP_SHAPE_ARRAY,
	/*
	 * The argument is such a pointer and a 64-bit number of scalars. With a `count` of 0 the
	 * record has a u16 _NAME_length before them and a u8 _NAME_cut after. Otherwise it has
	 * only _NAME_length, of `count` bytes, which the number must fit.
	 */
	WISP_SHAPE_SEQUENCE
};

/* A scalar is its size in bytes, with any of these. */
#define WISP_SCALAR_SIZE 0x00f
#define WISP_SCALAR_SIGNED 0x010
#define WISP_SCALAR_HEX 0x020
#define WISP_SCALAR_FLOAT 0x040
#define WISP_SCALAR_TEXT 0x080 /* an array or sequence of them is a string */
#define WISP_SCALAR_BIG_ENDIAN 0x100
#define WISP_SCALAR_OCTAL 0x200
#define WISP_SCALAR_HIDDEN 0x400 /* filters see the field, but it is not recorded */

/* The numbers are syslog's and LTTng's. */
enum wisp_level {
	WISP_EMERG = 0,
	WISP_ALERT = 1,
	WISP_CRIT = 2,
	WISP_ERR = 3,
	WISP_WARNING = 4,
	WISP_NOTICE = 5,
	WISP_INFO = 6,
	WISP_DEFAULT_LEVEL = 13,
	WISP_DEBUG = 14
};

/* The program owns it and initialises it with WISP_EVENT_INIT; then only the library writes it. */
struct wisp_event {
	/* Low half: the generation at which the library last looked. High half: not 0 if on. */
	uint64_t state;
	const uint32_t *generation;
	void (*emit)(struct wisp_event *event, const void *arguments);
	const void *description;
	uint32_t first_generation; /* stands in until the library is found */
	uint16_t size;
	uint16_t version;
};

#define WISP_EVENT_INIT(self, description)                                                 \
	{                                                                                  \
		0, &(self).first_generation, 0, description, 1, sizeof(struct wisp_event), \
			WISP_ABI_VERSION                                                   \
	}

#ifdef __cplusplus
extern "C" {
#endif

/* The library's way in. Brings the event's state up to date, and says whether it is on. */
__attribute__((visibility("default"))) int wisp_refresh(struct wisp_event *event);

#ifdef __cplusplus
}
#endif

#endif
