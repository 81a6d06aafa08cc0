// SPDX-License-Identifier: MIT
#include "consumerd/source/program/users.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/wire/control.h"
#include "core/description.h"

#define PAGE_HEAD_SIZE offsetof(struct wisp_page, seen)

static void visit_user(uid_t uid, void (*visit)(const struct user *, void *), void *data)
{
	struct place_path path = place_folder(uid);
	autoclose int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (folder >= 0 && !fstat(folder, &status) && status.st_uid == uid)
		visit(&(struct user){ uid, folder, path.text }, data);
}

void for_each_user(void (*visit)(const struct user *user, void *data), void *data)
{
	autoclosedir DIR *all = geteuid() ? NULL : folder_open(AT_FDCWD, WISP_SHM_ROOT);
	char prefix[WISP_SHM_PATH_MAX];
	const char *name, *number;

	visit_user(geteuid(), visit, data);
	wisp_put_folder_prefix(prefix, place_tag());
	while ((name = folder_next(all)))
		if ((number = string_after(name, prefix)) && *number > '0' &&
		    !number[strspn(number, "0123456789")])
			visit_user(strtoul(number, NULL, 10), visit, data);
}

int user_open(const struct user *user, const char *name, u64 size)
{
	autoclose int fd = openat(user->folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
		return fail_errno("cannot open a file of user %u", user->uid);
	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    status.st_uid != user->uid || status.st_nlink != 1 || (u64)status.st_size < size)
		return -ENOENT;
	return steal_fd(fd);
}

/* A page that is not there yet belongs to a program that has yet to read the rules. */
static struct wisp_page *map_page(const struct user *user)
{
	autoclose int fd = user_open(user, "page", PAGE_HEAD_SIZE);
	void *page = fd < 0 ? MAP_FAILED :
			      mmap(NULL, PAGE_HEAD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return page == MAP_FAILED ? NULL : page;
}

static void bump(const struct user *user, void *unused)
{
	struct wisp_page *page = map_page(user);

	if (!page)
		return;
	wisp_generation_bump(&page->generation);
	munmap(page, PAGE_HEAD_SIZE);
}

void users_bump(void)
{
	for_each_user(bump, NULL);
}

static void take_trouble(const struct user *user, void *opaque)
{
	struct wisp_page *page = map_page(user);
	struct troubles *total = opaque;
	enum wisp_daemon self = geteuid() ? WISP_OWN_DAEMON : WISP_ROOT_DAEMON;
	struct wisp_trouble *trouble;
	u64 lost;

	if (!page)
		return;
	trouble = &page->trouble[self][total->slot];
	total->blind_error = __atomic_exchange_n(&page->blind_error[self], 0, __ATOMIC_RELAXED) ?:
				     total->blind_error;
	lost = __atomic_exchange_n(&trouble->lost, 0, __ATOMIC_ACQUIRE);
	if (lost && lost < WISP_LOST_MAX) {
		u64 not_first = __atomic_exchange_n(&trouble->not_first, 0, __ATOMIC_RELAXED);
		u64 last = __atomic_exchange_n(&trouble->last, 0, __ATOMIC_RELAXED);

		total->sum.not_first = max(total->sum.not_first, not_first ?: -1ULL);
		total->sum.last = max(total->sum.last, last ?: -1ULL);
		total->sum.lost += lost;
		total->sum.error = READ_ONCE(trouble->error);
	}
	munmap(page, PAGE_HEAD_SIZE);
}

struct troubles users_take_troubles(u32 slot)
{
	struct troubles total = { slot };

	for_each_user(take_trouble, &total);
	return total;
}

/* Through pread, which copies, and gives a hole no memory. Gives 0 where there is none. */
static u64 entry_of(const struct registry_reader *reader, u32 id)
{
	off_t at = reader->offset + offsetof(struct wisp_registry, index) + id * sizeof(u64);
	u64 entry = 0;

	return id < WISP_REGISTRY_EVENTS && pread(reader->fd, &entry, sizeof(entry), at) > 0 ?
		       entry :
		       0;
}

bool registry_has_more(const struct registry_reader *reader)
{
	return entry_of(reader, smp_load_acquire(&reader->next_id));
}

void registry_read(struct registry_reader *reader,
		   void (*visit)(u32 id, const void *bytes, size_t size, void *data), void *data)
{
	for (; registry_has_more(reader);
	     smp_store_release(&reader->next_id, reader->next_id + 1)) {
		/*
		 * A copy is not one load; this second one sees all of an entry that was
		 * being set.
		 */
		u64 entry = entry_of(reader, reader->next_id);
		struct wisp_description_header header = {};
		autofree void *bytes = NULL;
		ssize_t size;

		if (pread(reader->fd, &header, sizeof(header), reader->offset + (u32)entry) < 0)
			break;
		size = min(header.size, WISP_DESCRIPTION_BYTES_MAX);
		reader->bytes += size;
		if (reader->bytes > WISP_REGISTRY_HEAP)
			size = 0;
		bytes = zalloc(size);
		size = pread(reader->fd, bytes, size, reader->offset + (u32)entry);
		visit(reader->next_id, bytes, max(size, 0), data);
	}
}
