// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/spool.h"

#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/format.h"
#include "common/base/guard.h"
#include "common/base/order.h"
#include "common/base/path.h"

#define FILE_BYTES (4 * MIB)
#define NAME_DIGITS 16
#define MANIFEST "manifest.json"
#define MANIFEST_MAX (64 * KIB)

static struct shown name_of(u64 start)
{
	struct shown name;

	snprintf(name.text, sizeof(name.text), "%0*llx", NAME_DIGITS, start);
	return name;
}

static int open_in(const struct spool *spool, const char *name, int flags)
{
	int fd = openat(spool->folder, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);

	return fd < 0 ? fail_errno("cannot open '%s/%s'", spool->path, name) : fd;
}

static u64 last_start(const struct spool *spool)
{
	return spool->files.items[spool->files.count - 1];
}

static int start_file(struct spool *spool)
{
	int fd = open_in(spool, name_of(spool->end).text, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);

	if (fd < 0)
		return fd;
	cleanup_close(&spool->last_file);
	spool->last_file = fd;
	*vector_add(&spool->files) = spool->end;
	return 0;
}

void spool_free(struct spool *spool)
{
	cleanup_close(&spool->folder);
	cleanup_close(&spool->grown);
	cleanup_close(&spool->last_file);
	cleanup_close(&spool->read_file);
	json_decref(spool->manifest);
	free(spool->files.items);
	free(spool->path);
	free(spool);
}

static int enter(struct spool *spool, const char *path, mode_t mode)
{
	*spool = (struct spool){ .path = string_copy(path),
				 .grown = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
				 .last_file = -1,
				 .read_file = -1 };
	spool->folder = path_open_folder(AT_FDCWD, path, mode, setfsuid(-1));
	if (spool->folder < 0)
		return spool->folder;
	if (spool->grown < 0 || flock(spool->folder, LOCK_EX | LOCK_NB))
		return fail(-EBUSY, "another daemon is sending the spool '%s'", path);
	return 0;
}

static int store_manifest(struct spool *spool, json_t *manifest)
{
	autoclose int fd = open_in(spool, MANIFEST, O_WRONLY | O_CREAT | O_EXCL);

	spool->manifest = json_incref(manifest);
	json_object_set_new(manifest, "format", json_integer(WIRE_VERSION));
	if (fd >= 0 && json_dumpfd(manifest, fd, JSON_INDENT(1)))
		return fail_errno("cannot write in the spool '%s'", spool->path);
	return min(fd, 0);
}

/* The folder goes last, and only if nothing else was put in it. */
void spool_delete(struct spool *spool)
{
	unlinkat(spool->folder, MANIFEST, 0);
	vector_for_each(start, &spool->files)
		unlinkat(spool->folder, name_of(*start).text, 0);
	rmdir(spool->path);
}

int spool_create(const char *path, json_t *manifest, struct spool **result)
{
	struct spool *spool = zalloc(sizeof(*spool));
	int error = enter(spool, path, 0700) ?: store_manifest(spool, manifest);

	error = error ?: start_file(spool);
	if (!error) {
		*result = spool;
		return 0;
	}
	spool_delete(spool);
	spool_free(spool);
	return fail(error, "%s; name another place for the spool with --spool", failure());
}

static int load_manifest(struct spool *spool)
{
	int error;

	spool->manifest = json_read(spool->folder, MANIFEST, MANIFEST_MAX);
	error = format_check("spool", spool->path, json_get_integer(spool->manifest, "format"),
			     WIRE_VERSION);
	if (!error && !json_get_string(spool->manifest, "url"))
		return fail(-EINVAL, "'%s' is not a spool: it has no readable " MANIFEST,
			    spool->path);
	return error;
}

static int find_files(struct spool *spool)
{
	autoclosedir DIR *folder = folder_open(spool->folder, ".");

	for (const char *name; (name = folder_next(folder));)
		if (string_is(name_of(strtoull(name, NULL, 16)).text, name))
			*vector_add(&spool->files) = strtoull(name, NULL, 16);
	if (!spool->files.count)
		return fail(-EINVAL, "the spool '%s' has lost its files; remove it", spool->path);
	vector_sort(&spool->files, compare_u64);
	spool->acknowledged = spool->files.items[0];
	return 0;
}

static int find_end(struct spool *spool)
{
	int fd = open_in(spool, name_of(last_start(spool)).text, O_RDWR | O_APPEND);
	u64 size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END), whole = 0;
	struct frame_header header;

	if (fd < 0)
		return fd;
	spool->last_file = fd;
	while (pread(fd, &header, sizeof(header), whole) == sizeof(header) && header.type &&
	       header.size <= size - whole - sizeof(header)) {
		whole += sizeof(header) + header.size;
		spool->ended = header.type == FRAME_END;
	}
	spool->end = last_start(spool) + whole;
	return ftruncate(fd, whole) ? fail_errno("cannot repair the spool '%s'", spool->path) : 0;
}

int spool_adopt(const char *path, struct spool **result)
{
	struct spool *spool = zalloc(sizeof(*spool));
	int error = enter(spool, path, 0) ?: load_manifest(spool);

	error = error ?: find_files(spool) ?: find_end(spool);
	if (error)
		spool_free(spool);
	else
		*result = spool;
	return error;
}

int spool_append(struct spool *spool, enum frame_type type, const struct iovec *parts, int count,
		 u64 bound)
{
	struct frame_header header = { type };
	struct iovec all[1 + SPOOL_PARTS_MAX] = { { &header, sizeof(header) } };
	u64 waiting;
	int error;

	for (int i = 0; i < count; i++) {
		all[1 + i] = parts[i];
		header.size += parts[i].iov_len;
	}
	GUARD(&spool->lock);
	waiting = spool->end - spool->acknowledged;
	if (waiting && waiting + sizeof(header) + header.size > bound)
		return fail(-ENOBUFS, "the spool '%s' is full", spool->path);
	error = spool->end - last_start(spool) >= FILE_BYTES ? start_file(spool) : 0;
	if (error)
		return error;
	error = writev_all(spool->last_file, all, 1 + count);
	if (error) {
		if (ftruncate(spool->last_file, spool->end - last_start(spool)))
			start_file(spool);
		return fail(error, "cannot write in the spool '%s': %s", spool->path,
			    strerror(-error));
	}
	smp_store_release(&spool->end, spool->end + sizeof(header) + header.size);
	smp_store_release(&spool->ended, type == FRAME_END);
	eventfd_write(spool->grown, 1);
	return 0;
}

int spool_append_json(struct spool *spool, enum frame_type type, json_t *body, u64 bound)
{
	autofree char *text = json_dumps(body, JSON_COMPACT);

	json_decref(body);
	if (!text)
		return fail(-EILSEQ, "names and paths must be UTF-8");
	return spool_append(spool, type, &(struct iovec){ text, strlen(text) }, 1, bound);
}

int spool_end(struct spool *spool, bool ship, bool incomplete)
{
	return spool_append_json(spool, FRAME_END,
				 json_pack("{sb,sb}", "ship", ship, "incomplete", incomplete),
				 UINT64_MAX);
}

u64 spool_last(struct spool *spool)
{
	GUARD(&spool->lock);

	return last_start(spool);
}

u64 spool_first(struct spool *spool)
{
	GUARD(&spool->lock);

	return spool->files.items[0];
}

u64 spool_waiting(struct spool *spool)
{
	GUARD(&spool->lock);

	return spool->end - spool->acknowledged;
}

/* Returns where the file that holds @position starts, and gives where its frames end. */
static u64 locate(struct spool *spool, u64 position, u64 *end)
{
	GUARD(&spool->lock);
	size_t next = 1;

	while (next < spool->files.count && spool->files.items[next] <= position)
		next++;
	*end = next < spool->files.count ? spool->files.items[next] : spool->end;
	return spool->files.items[next - 1];
}

int spool_find(struct spool *spool, u64 position, struct spool_extent *extent)
{
	u64 end, start = locate(spool, position, &end);

	if (spool->read_file < 0 || spool->read_start != start) {
		cleanup_close(&spool->read_file);
		spool->read_start = start;
		spool->read_file = open_in(spool, name_of(start).text, O_RDONLY);
		if (spool->read_file < 0)
			return spool->read_file;
	}
	*extent = (struct spool_extent){ spool->read_file, position - start, end - position };
	return 0;
}

int spool_damaged(const struct spool *spool)
{
	return fail(-EIO, "the spool's file '%s/%s' is damaged", spool->path,
		    name_of(spool->read_start).text);
}

ssize_t spool_read(struct spool *spool, u64 position, void *bytes, size_t size)
{
	struct spool_extent extent;
	ssize_t got = spool_find(spool, position, &extent);

	if (got)
		return got;
	got = pread(extent.fd, bytes, min(size, extent.size), extent.offset);
	return got > 0 ? got : spool_damaged(spool);
}

static bool pop_acknowledged(struct spool *spool, u64 position, u64 *start)
{
	GUARD(&spool->lock);
	u64 *files = spool->files.items;

	smp_store_release(&spool->acknowledged, position);
	if (spool->files.count < 2 || files[1] > position)
		return false;
	*start = files[0];
	vector_remove(&spool->files, files);
	return true;
}

/* Deleting takes a while, so draining threads are not kept waiting for it. */
void spool_acknowledge(struct spool *spool, u64 position)
{
	u64 start;

	while (pop_acknowledged(spool, position, &start))
		unlinkat(spool->folder, name_of(start).text, 0);
}
