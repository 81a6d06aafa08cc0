// SPDX-License-Identifier: MIT
#include "tests/fuzz/fuzz.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/wire/control.h"
#include "tests/fuzz/confine.h"

#define FILE_MARK "\n==> "
#define DESCRIPTORS_MAX 64 /* open between two inputs; more is a leak */

static char home[PATH_MAX], folder[PATH_MAX + sizeof("/input")];
const char *fuzz_folder = folder;

/* A target cannot remove its folders, and may crash. So a child waits for its end. */
static void clean_up_afterwards(void)
{
	int ends[2];

	require(!pipe2(ends, O_CLOEXEC));
	if (fork())
		return;
	setsid();
	close(ends[1]);
	while (read(ends[0], &(char){ 0 }, 1))
		;
	folder_remove(AT_FDCWD, home);
	folder_remove(AT_FDCWD, place_folder(geteuid()).text);
	_exit(0);
}

/* Known inputs may be replayed on any kernel. New ones are tried only in confinement. */
static void require_confined(bool confined)
{
	if (confined || !LLVMFuzzerMutate)
		return;
	complain("cannot confine the fuzzer: %s; it needs seccomp and Landlock", strerror(errno));
	exit(1);
}

/* Before libwisp's constructor, so that no target meets the user's own sessions. */
static __attribute__((constructor(101))) void set_up(void)
{
	struct place_path shared;

	snprintf(home, sizeof(home), "%s/wisp-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	require(mkdtemp(home));
	setenv("WISP_HOME", home, true);
	shared = place_folder(geteuid());
	snprintf(folder, sizeof(folder), "%s/input", home);
	require(!folder_make(AT_FDCWD, folder, 0700) && !folder_make(AT_FDCWD, shared.text, 0700));
	signal(SIGPIPE, SIG_IGN);
	clean_up_afterwards();
	require_confined(
		confine_files((const char *[]){ home, shared.text, getenv("FUZZ_RESULTS") }, 3));
}

static void empty_folder(void)
{
	autoclosedir DIR *entries = folder_open(AT_FDCWD, folder);
	autoclosedir DIR *around = folder_open(AT_FDCWD, home);

	require(entries && dirfd(around) < DESCRIPTORS_MAX);
	for (const char *name; (name = folder_next(entries));)
		folder_remove(dirfd(entries), name);
	require(folder_next(around) && !folder_next(around));
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static bool started;

	if (!started) {
		if (fuzz_start)
			fuzz_start();
		require_confined(confine_calls());
		started = true;
	}
	failure_set(0, "%s", "");
	fuzz(cursor_over(bytes, size));
	empty_folder();
	return 0;
}

/* These two lose memory inside themselves when their input is malformed. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so\nleak:libtraceevent.so\n";
}

void fuzz_fail(const char *condition, const char *file, int line)
{
	complain("%s:%d: this does not hold: %s; the latest error is: %s", file, line, condition,
		 failure());
	abort();
}

bool refused(long result)
{
	require(result >= 0 || *failure());
	return result < 0;
}

char *take_string(struct cursor *input)
{
	char *string = strndup((const char *)input->at, input->left);

	cursor_take(input, min(strlen(string) + 1, input->left));
	return string;
}

void *take_bytes(struct cursor *input, size_t size)
{
	void *bytes = zalloc(size);

	cursor_copy(input, bytes, min(size, input->left));
	return bytes;
}

const char *write_file(const char *name, const void *bytes, size_t size)
{
	static char path[2 * PATH_MAX];
	autofree char *parent = string_printf("%s/%s", folder, name);
	autoclose int fd = -1;

	snprintf(path, sizeof(path), "%s", parent);
	folder_make(AT_FDCWD, dirname(parent), 0700);
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	write_all(fd, bytes, size);
	return path;
}

static struct cursor take_until(struct cursor *input, const char *mark)
{
	const u8 *found = memmem(input->at, input->left, mark, strlen(mark));
	struct cursor before =
		cursor_over(input->at, found ? (size_t)(found - input->at) : input->left);

	cursor_take(input, before.left + (found ? strlen(mark) : 0));
	return before;
}

void take_files(struct cursor *input)
{
	take_until(input, FILE_MARK);
	while (input->left) {
		struct cursor line = take_until(input, "\n");
		autofree char *name = take_string(&line);
		struct cursor content;

		if (!*name)
			return;
		content = take_until(input, FILE_MARK);
		if (!strstr(name, "..") && strlen(name) < NAME_MAX)
			write_file(name, content.at, content.left);
	}
}

int socket_with(struct cursor input, int *peer)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
	write_all(ends[1], input.at, input.left);
	shutdown(ends[1], SHUT_WR);
	*peer = ends[1];
	return ends[0];
}
