/* SPDX-License-Identifier: MIT */
/* The SDT notes in which a program says where its USDT probes and their arguments are. */
#ifndef WISP_COMMON_ELF_NOTES_H
#define WISP_COMMON_ELF_NOTES_H

#include "common/elf/image.h"
#include "core/registers.h"

/* Its strings are the image's. */
struct sdt_note {
	const char *provider;
	const char *name;
	const char *arguments;
	u64 address;
	u64 semaphore; /* its address, or 0 */
};

typedef VECTOR(struct sdt_note) note_list;

int notes_read(const struct image *image, note_list *notes);

u32 note_argument_count(const struct sdt_note *note);

/* Fails for an argument that is missing, or in a place that a probe cannot reach. */
int note_argument(struct image *image, const struct sdt_note *note, u32 number,
		  struct operand *operand);

#endif
