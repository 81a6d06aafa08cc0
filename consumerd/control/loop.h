/* SPDX-License-Identifier: MIT */
/* The control thread's event loop. Sessions, channels and rules are touched only from it. */
#ifndef WISP_CONSUMERD_CONTROL_LOOP_H
#define WISP_CONSUMERD_CONTROL_LOOP_H

#include <sys/epoll.h>

#include "core/port.h"

struct watch;
typedef void watch_callback(void *data);

/* Calls back while @fd is readable. The watch owns the descriptor from here on. */
struct watch *loop_watch(int fd, watch_callback *callback, void *data);
void loop_wait_for(struct watch *watch, u32 epoll_events);

/* A timer that is not running yet. */
struct watch *loop_timer(watch_callback *callback, void *data);
/* A first delay of 0 stops it; a period of 0 makes it fire once. */
void loop_set_timer(struct watch *timer, u64 first_ns, u64 period_ns);

/* Calls back soon after loop_poke(), which any thread may call. */
struct watch *loop_signal(watch_callback *callback, void *data);
void loop_poke(struct watch *signal);

/* Marks a watch whose delay would cost events. They are @owner's, or with NULL anybody's. */
void loop_make_urgent(struct watch *watch, const void *owner);
/* From a callback: serves the urgent watches but those of @busy, until @fd is readable. */
void loop_serve_others(const void *busy, int fd);

void loop_remove(struct watch *watch); /* takes NULL too */

void loop_run(void);
void loop_quit(void);

#endif
