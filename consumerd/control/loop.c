// SPDX-License-Identifier: MIT
#include "consumerd/control/loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/units.h"

struct watch {
	int fd;
	bool counts; /* reading the descriptor gives a count, and makes it quiet */
	watch_callback *callback;
	void *data;
	const void *owner; /* if it is urgent */
};

static int epoll = -1;
static bool quitting;
static VECTOR(struct watch *) urgent;

struct watch *loop_watch(int fd, watch_callback *callback, void *data)
{
	struct watch *watch = copy_of(&(struct watch){ fd, false, callback, data }, sizeof(*watch));

	if (epoll < 0)
		epoll = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { watch } });
	return watch;
}

void loop_wait_for(struct watch *watch, u32 epoll_events)
{
	epoll_ctl(epoll, EPOLL_CTL_MOD, watch->fd,
		  &(struct epoll_event){ epoll_events, { watch } });
}

static struct watch *watch_counter(int fd, watch_callback *callback, void *data)
{
	struct watch *watch = loop_watch(fd, callback, data);

	watch->counts = true;
	return watch;
}

struct watch *loop_timer(watch_callback *callback, void *data)
{
	return watch_counter(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), callback,
			     data);
}

void loop_set_timer(struct watch *timer, u64 first_ns, u64 period_ns)
{
	struct itimerspec times = { timespec_of(period_ns), timespec_of(first_ns) };

	timerfd_settime(timer->fd, 0, &times, NULL);
}

struct watch *loop_signal(watch_callback *callback, void *data)
{
	return watch_counter(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), callback, data);
}

void loop_poke(struct watch *signal)
{
	eventfd_write(signal->fd, 1);
}

void loop_remove(struct watch *watch)
{
	if (!watch)
		return;
	for (size_t i = urgent.count; i--;)
		if (urgent.items[i] == watch)
			vector_remove(&urgent, &urgent.items[i]);
	epoll_ctl(epoll, EPOLL_CTL_DEL, watch->fd, NULL);
	close(watch->fd);
	free(watch);
}

static void serve(struct watch *watch)
{
	u64 count;

	if (!watch->counts || read(watch->fd, &count, sizeof(count)) > 0)
		watch->callback(watch->data);
}

void loop_make_urgent(struct watch *watch, const void *owner)
{
	watch->owner = owner;
	*vector_add(&urgent) = watch;
}

void loop_serve_others(const void *busy, int fd)
{
	for (;;) {
		autofree VECTOR(struct pollfd) fds = {};
		size_t ready = 0;

		*vector_add(&fds) = (struct pollfd){ fd, POLLIN };
		vector_for_each(watch, &urgent)
			*vector_add(&fds) =
				(struct pollfd){ (*watch)->owner == busy ? -1 : (*watch)->fd,
						 POLLIN };
		if (poll(fds.items, fds.count, -1) <= 0)
			continue;
		while (!fds.items[ready].revents)
			ready++;
		if (!ready)
			return;
		serve(urgent.items[ready - 1]);
	}
}

/* One event at a time, so that a callback may remove any watch. */
void loop_run(void)
{
	struct epoll_event event;

	for (quitting = false; !quitting;)
		if (epoll_wait(epoll, &event, 1, -1) == 1)
			serve(event.data.ptr);
}

void loop_quit(void)
{
	quitting = true;
}
