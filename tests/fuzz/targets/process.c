// SPDX-License-Identifier: MIT
/*
 * The same bytes as each file that the daemon reads about a process, as the kernel's symbols and
 * as a JIT map. A function that is found holds the address that was asked for.
 * Covers: common/proc/ common/tracefs/kallsyms consumerd/capture/jit
 */
#include <sys/stat.h>
#include <unistd.h>

#include "common/proc/maps.h"
#include "common/proc/presence.h"
#include "common/proc/process.h"
#include "common/proc/stat.h"
#include "common/proc/status.h"
#include "common/tracefs/kallsyms.h"
#include "consumerd/capture/jit.h"
#include "tests/fuzz/fuzz.h"

static struct cursor file;
static const char *jit_map;

__typeof__(file_read) __real_file_read, __wrap_file_read;
__typeof__(lstat) __real_lstat, __wrap_lstat;
int __real_open(const char *path, int flags, mode_t mode),
	__wrap_open(const char *path, int flags, mode_t mode);

int __wrap_file_read(int at, const char *path, size_t limit, struct text *content)
{
	if (!string_after(path, "/proc/"))
		return __real_file_read(at, path, limit, content);
	content->length = 0;
	text_add(content, file.at, file.left);
	return 0;
}

int __wrap_lstat(const char *path, struct stat *status)
{
	return __real_lstat(jit_map ?: path, status);
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
	return __real_open(jit_map ?: path, flags, mode);
}

static void visit_function(void *address, u64 start, u64 size, const char *name)
{
	require(*(u64 *)address - start < size && strlen(name) < file.left);
}

static void read_jit_map(u64 address)
{
	struct jit *jit = jit_new(1, geteuid());

	jit_map = write_file("map", file.at, file.left);
	jit_want(jit, address);
	jit_resolve(jit, visit_function, &address);
	jit_map = NULL;
	jit_free(jit);
}

void fuzz(struct cursor input)
{
	u64 address = cursor_get(&input, u16);
	autokallsyms struct kallsyms table = {};
	automaps struct code_maps maps = {};
	const struct kallsym *symbol;
	struct proc_stat thread;

	file = input;
	refused(process_read_maps(1, true, &maps));
	vector_for_each(map, &maps)
		require(strlen(map->path) < file.left);
	free(process_variable(1, "WISP_HOME"));
	proc_status_read(1, &(struct proc_status){});
	presence_of(1);
	require(!proc_stat_read(1, &thread) || strlen(thread.name) < sizeof(thread.name));
	require(!kallsyms_load(&table));
	symbol = kallsyms_find(&table, address);
	require(!symbol || (symbol->address <= address && address < symbol[1].address));
	read_jit_map(address);
}
