/* SPDX-License-Identifier: MIT */
/* The kernel announces new modules and CPUs, though not in every network namespace. */
#ifndef WISP_CONSUMERD_CAPTURE_UEVENTS_H
#define WISP_CONSUMERD_CAPTURE_UEVENTS_H

#include <stdbool.h>

/* For the user, where events could be opened on a CPU only once it had been announced. */
#define UEVENT_CPU_GAP \
	"CPU %u came online while recording; the trace marks the gap until it was traced"

struct uevent {
	int cpu;     /* that has come online, or -1 */
	bool module; /* one has loaded, or may have */
};

/* A descriptor, which the caller owns; or -1. */
int uevents_open(void);
/* Returns false if none is waiting. */
bool uevents_next(int fd, struct uevent *event);

#endif
