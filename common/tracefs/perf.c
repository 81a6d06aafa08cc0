// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/guard.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "common/tracefs/perf.h"

/* Closing holds a lock of the kernel's that opening needs. */
#define QUIET (200 * MILLISECOND)

static u64 last_opened;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(int) unclosed;
static bool closing;

int perf_open(struct perf_event_attr *attributes, pid_t pid, int cpu, const char *what)
{
	return perf_open_in_group(attributes, pid, cpu, -1, 0, what);
}

int perf_open_in_group(struct perf_event_attr *attributes, pid_t pid, int cpu, int group, u32 flags,
		       const char *what)
{
	int fd;

	WRITE_ONCE(last_opened, now_ns(CLOCK_MONOTONIC));
	attributes->size = sizeof(*attributes);
	fd = syscall(SYS_perf_event_open, attributes, pid, cpu, group,
		     flags | PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0)
		return fd;
	if ((errno == EACCES || errno == EPERM) && geteuid())
		return fail(-EACCES,
			    "'%s' needs privileges: run as root, or with CAP_PERFMON, or lower "
			    "kernel.perf_event_paranoid",
			    what);
	if (errno == EMFILE)
		return fail(
			-EMFILE,
			"no descriptor is left for '%s': ask for fewer events, or raise ulimit -Hn",
			what);
	return fail_errno("the kernel refuses a perf event for '%s'", what);
}

u64 perf_take_lost(int fd, u64 *known)
{
	u64 before = *known;
	struct {
		u64 hits, lost;
	} counts;

	if (read(fd, &counts, sizeof(counts)) == sizeof(counts))
		*known = counts.lost;
	return *known - before;
}

static int read_pmu_number(const char *pmu, const char *file, const char *format)
{
	autofree char *path = string_printf("/sys/bus/event_source/devices/%s/%s", pmu, file);
	int number;

	if (sscanf(file_read_line(AT_FDCWD, "%s", path).text, format, &number) != 1)
		return fail(-ENOENT, "this kernel's perf events have no %s: '%s' is missing", pmu,
			    path);
	return number;
}

int perf_pmu_type(const char *pmu)
{
	return read_pmu_number(pmu, "type", "%d");
}

int perf_pmu_bit(const char *pmu, const char *field)
{
	autofree char *file = string_printf("format/%s", field);

	return read_pmu_number(pmu, file, "config:%d");
}

static int next_unclosed(void)
{
	GUARD(&lock);

	WRITE_ONCE(closing, !!unclosed.count);
	return closing ? unclosed.items[--unclosed.count] : -1;
}

static void *close_all(void *unused)
{
	const struct timespec quiet = timespec_of(QUIET);

	for (int fd; (fd = next_unclosed()) >= 0; close(fd))
		while (now_ns(CLOCK_MONOTONIC) - READ_ONCE(last_opened) < QUIET)
			nanosleep(&quiet, NULL);
	return NULL;
}

void perf_close_later(int fd)
{
	pthread_t closer;

	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	GUARD(&lock);
	*vector_add(&unclosed) = fd;
	if (!closing && !pthread_create(&closer, NULL, close_all, NULL)) {
		pthread_detach(closer);
		closing = true;
	}
}

bool perf_is_closing(void)
{
	return READ_ONCE(closing);
}

void perf_finish_closing(void)
{
	const struct timespec pause = timespec_of(MILLISECOND);

	while (READ_ONCE(closing))
		nanosleep(&pause, NULL);
}
