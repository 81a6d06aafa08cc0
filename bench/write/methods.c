// SPDX-License-Identifier: MIT
/*
 * Each method by which a daemon could move sub-buffers from shared memory into a file. Prints the
 * seconds until all is on the disk, its own CPU seconds, and the bytes left in the page cache.
 * usage: methods METHOD FILE MEBIBYTES
 */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define SUBBUF (256 << 10)
#define SUBBUFS 32
#define HEADER 84
#define BATCH 4 /* sub-buffers that are ready at once */
#define BEHIND (4 << 20)

static char header[PAGE] __attribute__((aligned(PAGE)));
static struct io_uring uring;
static int file, pipe_ends[2];
static off_t size;

static void check(long result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
}

static void by_writev(struct iovec *parts)
{
	for (int i = 0; i < BATCH; i++)
		check(writev(file, parts + 2 * i, 2), "writev");
}

static void by_batch(struct iovec *parts)
{
	check(writev(file, parts, 2 * BATCH), "writev");
}

/* Starts writing what is new, and drops what has got to the disk since, without waiting. */
static void by_writev_and_drop(struct iovec *parts)
{
	static off_t started;

	by_writev(parts);
	if (size - started < BEHIND)
		return;
	sync_file_range(file, started, size - started, SYNC_FILE_RANGE_WRITE);
	posix_fadvise(file, 0, started + 1, POSIX_FADV_DONTNEED);
	started = size;
}

static void by_splice(struct iovec *parts)
{
	for (int i = 0; i < BATCH; i++) {
		ssize_t left = vmsplice(pipe_ends[1], parts + 2 * i, 2, 0), moved;

		for (check(left, "vmsplice"); left; left -= moved)
			check(moved = splice(pipe_ends[0], NULL, file, NULL, left, SPLICE_F_MOVE),
			      "splice");
	}
}

static void by_uring(struct iovec *parts)
{
	size_t each = parts[0].iov_len + parts[1].iov_len;
	struct io_uring_cqe *done;

	for (int i = 0; i < BATCH; i++)
		io_uring_prep_writev(io_uring_get_sqe(&uring), file, parts + 2 * i, 2,
				     size + i * each);
	io_uring_submit_and_wait(&uring, BATCH);
	for (int i = 0; i < BATCH; i++) {
		if ((errno = -io_uring_wait_cqe(&uring, &done)) || (errno = -done->res) > 0)
			err(1, "io_uring");
		io_uring_cqe_seen(&uring, done);
	}
}

static const struct method {
	const char *name;
	int flags;
	void (*put)(struct iovec *parts);
} methods[] = {
	{ "writev", 0, by_writev },
	{ "writev-batch", 0, by_batch },
	{ "writev-drop", 0, by_writev_and_drop },
	{ "splice", 0, by_splice },
	{ "uring", 0, by_uring },
	{ "direct", O_DIRECT, by_writev },
	{ "direct-batch", O_DIRECT, by_batch },
	{ "uring-direct", O_DIRECT, by_uring },
	{},
};

static double seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static long cached_bytes(void)
{
	unsigned char *pages = calloc(size / PAGE + 1, 1);
	long count = 0;

	check(mincore(mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0), size, pages), "mincore");
	for (long i = 0; i < size / PAGE; i++)
		count += pages[i] & 1;
	free(pages);
	return count * PAGE;
}

int main(int argc, char **argv)
{
	char *ring = mmap(NULL, SUBBUFS * SUBBUF, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const struct method *method = methods;
	double began, used;

	while (argc == 4 && method->name && strcmp(method->name, argv[1]))
		method++;
	if (argc != 4 || !method->name)
		errx(1, "usage: methods METHOD FILE MEBIBYTES");
	check(file = open(argv[2], O_RDWR | O_CREAT | O_EXCL | method->flags, 0600), argv[2]);
	unlink(argv[2]);
	check(pipe(pipe_ends), "pipe");
	fcntl(pipe_ends[0], F_SETPIPE_SZ, 2 * SUBBUF);
	if (method->put == by_uring && (errno = -io_uring_queue_init(BATCH, &uring, 0)))
		err(1, "io_uring");
	memset(ring, 'w', SUBBUFS * SUBBUF);

	began = seconds(CLOCK_MONOTONIC);
	used = seconds(CLOCK_PROCESS_CPUTIME_ID);
	for (long next = 0; size < atol(argv[3]) << 20;) {
		struct iovec parts[2 * BATCH];

		for (int i = 0; i < BATCH; i++) {
			parts[2 * i] = (struct iovec){ header, method->flags ? PAGE : HEADER };
			parts[2 * i + 1] =
				(struct iovec){ ring + next++ % SUBBUFS * SUBBUF, SUBBUF };
		}
		method->put(parts);
		size += BATCH * (parts[0].iov_len + SUBBUF);
	}
	check(fdatasync(file), "fdatasync");
	printf("%f %f ", seconds(CLOCK_MONOTONIC) - began,
	       seconds(CLOCK_PROCESS_CPUTIME_ID) - used);
	printf("%ld\n", cached_bytes());
	return 0;
}
