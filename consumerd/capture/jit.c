// SPDX-License-Identifier: MIT
#include "consumerd/capture/jit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"

#define WANTED_MAX (1U << 20)
#define FILE_MAX (512 * MIB)
#define PAUSE_NS (200 * MILLISECOND)

struct function {
	u64 start;
	u64 size;
	size_t name; /* its place in `text`, so a later line has a greater one */
	bool visited;
};

struct jit {
	char *paths[2]; /* inside the process's namespaces; and for when it is gone */
	int fd;
	u32 pid, owner;
	struct text text;
	size_t parsed;
	VECTOR(struct function) functions; /* by start */
	VECTOR(u64) wanted;
	u64 next_look;
};

struct jit *jit_new(u32 pid, u32 owner)
{
	struct jit jit = { { string_printf("/proc/%u/root/tmp/perf-%u.map", pid,
					   process_inner_pid(pid)),
			     string_printf("/tmp/perf-%u.map", pid) },
			   -1,
			   pid,
			   owner };

	return copy_of(&jit, sizeof(jit));
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	cleanup_close(&jit->fd);
	text_free(&jit->text);
	free(jit->functions.items);
	free(jit->wanted.items);
	free(jit->paths[0]);
	free(jit->paths[1]);
	free(jit);
}

bool jit_want(struct jit *jit, u64 address)
{
	if (jit->wanted.count < WANTED_MAX)
		*vector_add(&jit->wanted) = address;
	return now_ns(CLOCK_MONOTONIC_COARSE) >= jit->next_look;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return a->start != b->start ? (a->start > b->start ? 1 : -1) : (a->name > b->name ? 1 : -1);
}

static bool is_believed(const struct jit *jit, const struct stat *file)
{
	autofree char *path = string_printf("/proc/%u", jit->pid);
	struct stat process;

	return S_ISREG(file->st_mode) &&
	       (file->st_uid == jit->owner ||
		(!stat(path, &process) && file->st_uid == process.st_uid));
}

/* Checks before opening, which can harm a device, and after, since the file may be replaced. */
static int open_map(const struct jit *jit, const char *path)
{
	autoclose int fd = -1;
	struct stat status;

	if (lstat(path, &status) || !is_believed(jit, &status))
		return -1;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	return fd >= 0 && !fstat(fd, &status) && is_believed(jit, &status) ? steal_fd(fd) : -1;
}

static void read_more(struct jit *jit)
{
	struct text *text = &jit->text;
	ssize_t got;

	for (size_t i = 0; jit->fd < 0 && i < ARRAY_SIZE(jit->paths); i++)
		jit->fd = open_map(jit, jit->paths[i]);
	while (jit->fd >= 0 && text->length < FILE_MAX &&
	       (got = read(jit->fd, text_reserve(text, 64 * KIB), 64 * KIB)) > 0)
		text->length += got;
}

static void parse_more(struct jit *jit)
{
	size_t known = jit->functions.count;
	char *bytes = jit->text.bytes, *end, *at;

	for (; bytes && (end = memchr(bytes + jit->parsed, '\n', jit->text.length - jit->parsed));
	     jit->parsed = end + 1 - bytes) {
		struct function function = {};

		*end = '\0';
		function.start = strtoull(bytes + jit->parsed, &at, 16);
		function.size = strtoull(at, &at, 16);
		function.name = at + 1 - bytes;
		if (*at == ' ' && function.size)
			*vector_add(&jit->functions) = function;
	}
	if (jit->functions.count > known)
		qsort(jit->functions.items, jit->functions.count, sizeof(struct function),
		      compare_functions);
}

static struct function *function_at(struct jit *jit, u64 address)
{
	struct function *first = jit->functions.items;
	size_t count = jit->functions.count;

	for (; count > 1; count -= count / 2)
		first += first[count / 2].start <= address ? count / 2 : 0;
	return count && address - first->start < first->size ? first : NULL;
}

void jit_resolve(struct jit *jit, jit_visitor *visit, void *data)
{
	size_t kept = 0;

	jit->next_look = now_ns(CLOCK_MONOTONIC_COARSE) + PAUSE_NS;
	read_more(jit);
	parse_more(jit);
	vector_for_each(address, &jit->wanted) {
		struct function *function = function_at(jit, *address);

		if (!function) {
			jit->wanted.items[kept++] = *address;
		} else if (!function->visited) {
			function->visited = true;
			visit(data, function->start, function->size,
			      jit->text.bytes + function->name);
		}
	}
	jit->wanted.count = kept;
}
