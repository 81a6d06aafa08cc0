// SPDX-License-Identifier: MIT
#include "reader/window.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "reader/stream.h"

#define WINDOW_SIZE (2 * MIB)

static volatile sig_atomic_t cut;
static size_t page_size;

static void blank_page(int number, siginfo_t *fault, void *unused)
{
	void *page = (void *)((uintptr_t)fault->si_addr & -page_size);

	cut = true;
	if (fault->si_code != BUS_ADRERR ||
	    mmap(page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
		    page)
		signal(SIGBUS, SIG_DFL);
}

static void survive_shrinking_files(void)
{
	struct sigaction action = { .sa_sigaction = blank_page, .sa_flags = SA_SIGINFO };

	page_size = sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS, &action, NULL);
}

bool window_was_cut(void)
{
	return __atomic_exchange_n(&cut, false, __ATOMIC_RELAXED);
}

void window_close(struct window *window)
{
	if (window->bytes)
		munmap(window->bytes, window->size + page_size);
	*window = (struct window){};
}

static int open_file(const struct stream_file *file, int mode)
{
	autoclose int fd = open(file->path, mode | O_CLOEXEC | O_NONBLOCK);
	struct statx status;

	if (fd < 0 || inode_is_at(&file->inode, fd, "", &status))
		return steal_fd(fd);
	errno = ENOENT;
	return -1;
}

static int window_move(struct window *window, const struct stream_file *file, u64 offset, u64 size)
{
	autoclose int fd = open_file(file, O_RDONLY);
	u64 start;
	void *bytes;

	if (fd < 0 && errno == ENOENT && !trace_search(file->trace))
		fd = open_file(file, O_RDONLY);
	if (fd < 0)
		return fail_errno("cannot open it");
	if (!page_size)
		survive_shrinking_files();
	window_close(window);
	start = offset & -(u64)page_size;
	size = min(max(offset + size - start, WINDOW_SIZE), file->size - start);
	/* An anonymous page after the file's bytes provides the slack. */
	bytes = mmap(NULL, size + page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return fail_errno("cannot map it");
	*window = (struct window){ NULL, bytes, start, size };
	if (mmap(bytes, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, start) == MAP_FAILED)
		return fail_errno("cannot map it");
	window->file = file;
	return 0;
}

const u8 *window_view(struct window *window, const struct stream_file *file, u64 offset, u64 size)
{
	bool inside = window->file == file && offset >= window->offset &&
		      offset + size <= window->offset + window->size;

	if (!inside && window_move(window, file, offset, size))
		return NULL;
	return window->bytes + (offset - window->offset);
}

void stream_file_consume(struct stream_file *file, u64 offset)
{
	autoclose int fd = -1;

	if (offset < file->consumed + WINDOW_SIZE)
		return;
	file->consumed = offset;
	fd = open_file(file, O_WRONLY);
	fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, offset);
}
