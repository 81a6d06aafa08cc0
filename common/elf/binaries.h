/* SPDX-License-Identifier: MIT */
/* Finds and opens ELF files: those that a probe's path means, or that a process or program uses. */
#ifndef WISP_COMMON_ELF_BINARIES_H
#define WISP_COMMON_ELF_BINARIES_H

#include "common/elf/image.h"
#include "common/proc/maps.h"

/* Images, each once. Zeroed is empty. It owns them. */
struct binaries {
	VECTOR(struct image *) images;
};

typedef VECTOR(struct image *) image_list;

void binaries_free(struct binaries *files);
#define autobinaries __attribute__((cleanup(binaries_free)))

/* These three add to @files, and append to @found what it lacks. They pass over what is not ELF. */
void binaries_add_mapped(struct binaries *files, pid_t pid, const struct code_map *map,
			 image_list *found);
int binaries_add_process(struct binaries *files, pid_t pid, image_list *found);
/* A program or a script's interpreter, and the libraries that it names. */
void binaries_add_program(struct binaries *files, const char *path, image_list *found);

/*
 * Appends what the PATH of a probe means. An empty one is all of @own, the target's files. A bare
 * name, such as bash or libc, is one of those or else a command or a library of the system. Any
 * other is what process @pid, if that is not 0, has mapped from there, even if it has since been
 * replaced; or else the file that it would see now; or else the one that is seen from here.
 */
int binaries_named(struct binaries *files, const char *path, pid_t pid, const image_list *own,
		   image_list *found);

#endif
