/* SPDX-License-Identifier: MIT */
/*
 * Does a piece of the control thread's work for each group of CPUs at once, so that a request takes
 * no longer on many CPUs than on few. The helper threads last for one call, and each starts more
 * while work is left.
 */
#ifndef WISP_CONSUMERD_CONTROL_PARALLEL_H
#define WISP_CONSUMERD_CONTROL_PARALLEL_H

#include "core/port.h"

/* Takes its descriptor now, so that a flush has one more when they are short. */
void parallel_start_up(void);

typedef void parallel_work(void *data, u32 group);

/*
 * Calls @work for each group below @count. It may use whatever the caller has locked. The caller
 * does a small job alone, since on a busy machine a new thread may wait long for a CPU.
 */
void parallel_for(u32 count, parallel_work *work, void *data);

/*
 * Does long @work on a helper thread, while the caller does as loop_serve_others() does. The work
 * may call any of these in its turn.
 */
void parallel_aside(void (*work)(void *data), void *data, const void *busy);

/* Both at once, on at most @threads but at least one. */
void parallel_for_serving(u32 count, u32 threads, parallel_work *work, void *data,
			  const void *busy);

#endif
