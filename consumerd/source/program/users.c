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

static void visit_user(uid_t uid, void (*visit)(const struct user_folder *, void *), void *data)
{
	struct place_path path = place_folder(uid);
	autoclose int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (folder >= 0 && !fstat(folder, &status) && status.st_uid == uid)
		visit(&(struct user_folder){ uid, folder, path.text }, data);
}

void for_each_user(void (*visit)(const struct user_folder *user, void *data), void *data)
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

int user_open(const struct user_folder *user, const char *name, u64 size)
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

char *own_file_path(const char *name)
{
	return string_printf("%s/%s", place_folder(geteuid()).text, name);
}

int own_file_make(const char *name, mode_t mode, u64 size, u64 allocated)
{
	autofree char *path = own_file_path(name);
	autoclose int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode);

	if (fd < 0 || fallocate(fd, 0, 0, allocated) || ftruncate(fd, size))
		return fail_errno("cannot make '%s'", path);
	return steal_fd(fd);
}

/* A page that is not there yet belongs to a program that has yet to read the rules. */
static struct wisp_page *map_page(const struct user_folder *user)
{
	autoclose int fd = user_open(user, "page", PAGE_HEAD_SIZE);
	void *page = fd < 0 ? MAP_FAILED :
			      mmap(NULL, PAGE_HEAD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return page == MAP_FAILED ? NULL : page;
}

static void bump(const struct user_folder *user, void *unused)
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

static enum wisp_daemon this_daemon(void)
{
	return geteuid() ? WISP_OWN_DAEMON : WISP_ROOT_DAEMON;
}

static void take_losses(const struct user_folder *user, void *opaque)
{
	struct wisp_page *page = map_page(user);
	struct program_losses *total = opaque;
	enum wisp_daemon self = this_daemon();
	struct wisp_slot_losses *losses;
	u64 lost;

	if (!page)
		return;
	losses = &page->losses[self][total->slot];
	total->rules_error = __atomic_exchange_n(&page->rules_error[self], 0, __ATOMIC_RELAXED) ?:
				     total->rules_error;
	lost = __atomic_exchange_n(&losses->lost, 0, __ATOMIC_ACQUIRE);
	if (lost && lost < WISP_LOST_MAX) {
		u64 not_first = __atomic_exchange_n(&losses->not_first, 0, __ATOMIC_RELAXED);
		u64 last = __atomic_exchange_n(&losses->last, 0, __ATOMIC_RELAXED);

		total->sum.not_first = max(total->sum.not_first, not_first ?: -1ULL);
		total->sum.last = max(total->sum.last, last ?: -1ULL);
		total->sum.lost += lost;
		total->sum.error = READ_ONCE(losses->error);
	}
	munmap(page, PAGE_HEAD_SIZE);
}

struct program_losses users_take_losses(u32 slot)
{
	struct program_losses total = { slot };

	for_each_user(take_losses, &total);
	return total;
}

struct outsider_search {
	u32 slot;
	bool forget;
	u64 found;
};

static void add_outsiders(const struct user_folder *user, void *opaque)
{
	struct outsider_search *search = opaque;
	struct wisp_page *page = map_page(user);
	u64 *word;

	if (!page)
		return;
	word = &page->losses[this_daemon()][search->slot].outsiders;
	search->found |= __atomic_fetch_and(word, search->forget ? 0 : ~0ULL, __ATOMIC_SEQ_CST);
	munmap(page, PAGE_HEAD_SIZE);
}

u64 users_outsiders(u32 slot, bool forget)
{
	struct outsider_search search = { slot, forget };

	for_each_user(add_outsiders, &search);
	return search.found;
}

/* Returns 0 for no entry. Unlike a mapping, pread allocates no memory for a hole. */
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
		/* pread is not atomic: the first read may have seen half of a new entry. */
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
