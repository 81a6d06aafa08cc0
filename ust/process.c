// SPDX-License-Identifier: MIT
#include "ust/process.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "ust/clock.h"
#include "ust/system.h"

#define PAGE_ATTEMPTS 8

struct process *process;

/* The first page is wiped by fork. The path is here to keep it off a signal handler's stack. */
struct process_memory {
	union {
		u64 incarnation;
		u8 first_page[WISP_SHM_ALIGN];
	};
	struct process process;
	char working_folder[PATH_MAX];
};

static long try_map_page(const struct process *self)
{
	int fd = system_open(self->tag, self->user, "page", O_RDWR | O_CREAT);
	long result;

	if (fd < 0)
		return fd;
	result = system_hold(fd) ?: system_size(fd, sizeof(struct wisp_page), WISP_PAGE_BACKED);
	if (!result)
		result = system_map(NULL, sizeof(struct wisp_page), READ_WRITE, 0, fd);
	system_call(close, fd);
	return result;
}

static struct wisp_page *map_page(const struct process *self)
{
	long page = -ENOENT;

	for (int attempt = 1; attempt <= PAGE_ATTEMPTS && page == -ENOENT; attempt++)
		page = try_map_page(self);
	if (page < 0)
		return NULL;
	if (!READ_ONCE(((struct wisp_page *)page)->generation))
		wisp_generation_bump(&((struct wisp_page *)page)->generation);
	return (struct wisp_page *)page;
}

/* Decimal numbers, innermost first, with any separator. */
static void read_scopes(struct process *self, const char *list)
{
	for (size_t count = 0; list && *list && count < SCOPES_MAX; list++) {
		if (*list >= '0' && *list <= '9')
			self->scopes[count] = self->scopes[count] * 10 + (*list - '0');
		else
			count++;
	}
}

void process_forget_incarnation(void)
{
	*process->incarnation = 0;
}

static struct process *set_up(void)
{
	long address = system_map(NULL, sizeof(struct process_memory), READ_WRITE, 0, -1);
	struct process_memory *memory = (void *)address;
	const char *home = secure_getenv("WISP_HOME");
	struct process *self, *winner = NULL;

	if (address < 0)
		return NULL;
	self = &memory->process;
	if (home && *home != '/')
		system_call(getcwd, memory->working_folder, sizeof(memory->working_folder));
	self->tag = wisp_tag(home, memory->working_folder);
	self->may_block =
		secure_getenv("WISP_ALLOW_BLOCKING") || secure_getenv("LTTNG_UST_ALLOW_BLOCKING");
	read_scopes(self, secure_getenv("WISP_SCOPE"));
	self->incarnation = &memory->incarnation;
	system_call(madvise, memory, WISP_SHM_ALIGN, MADV_WIPEONFORK);
	clock_set_up();
	self->page = system_users(&self->user, &self->root) ? NULL : map_page(self);

	if (compare_and_swap(&process, &winner, self))
		return self;
	if (self->page)
		system_call(munmap, self->page, sizeof(*self->page));
	system_call(munmap, memory, sizeof(*memory));
	return winner;
}

struct process *process_get(void)
{
	struct process *self = smp_load_acquire(&process) ?: set_up();

	return self && self->page ? self : NULL;
}

u64 process_incarnation(void)
{
	static u32 forks; /* inherited, so a child's number is new to each of its threads */
	u64 known = READ_ONCE(*process->incarnation), fresh;

	if (known)
		return known;
	fresh = (u64)__atomic_add_fetch(&forks, 1, __ATOMIC_RELAXED) << 32;
	return compare_and_swap(process->incarnation, &known, fresh) ? fresh : known;
}

static long map_rules(struct user user)
{
	int fd = system_open(process->tag, user, "rules", O_RDONLY);
	long rules = -ENOENT;

	if (fd < 0)
		return fd;
	if (system_call(lseek, fd, 0, SEEK_END) >= (long)sizeof(struct wisp_rules))
		rules = system_hold(fd) ?:
				system_map(NULL, sizeof(struct wisp_rules), PROT_READ, 0, fd);
	system_call(close, fd);
	return rules;
}

static bool find_rules(enum wisp_daemon daemon)
{
	const struct wisp_rules *none = NULL;
	bool passing;
	long rules;

	if (READ_ONCE(process->rules[daemon]) || (daemon == WISP_OWN_DAEMON && !process->user.uid))
		return true;
	rules = map_rules(daemon == WISP_OWN_DAEMON ? process->user : process->root);
	if (rules >= 0 && !compare_and_swap(&process->rules[daemon], &none, (void *)rules))
		system_call(munmap, rules, sizeof(*none));
	if (rules >= 0 || rules == -ENOENT)
		return true;
	passing = rules == -EMFILE || rules == -ENFILE || rules == -ENOMEM;
	/* While the library waits for a shortage to pass, it serves neither daemon. */
	for (u32 each = 0; each < WISP_DAEMONS; each++)
		if (passing || each == daemon)
			WRITE_ONCE(process->page->blind_error[each], -rules);
	return !passing;
}

bool process_find_rules(u32 generation)
{
	if (smp_load_acquire(&process->looked_for_rules) == generation)
		return true;
	if (!find_rules(WISP_OWN_DAEMON) || !find_rules(WISP_ROOT_DAEMON))
		return false;
	smp_store_release(&process->looked_for_rules, generation);
	return true;
}

bool process_in_scope(u64 scope)
{
	for (size_t i = 0; i < SCOPES_MAX; i++)
		if (process->scopes[i] == scope)
			return true;
	return !scope;
}

void process_lose(u32 slot, int error)
{
	struct wisp_trouble *trouble =
		&process->page->trouble[slot / WISP_SLOTS][slot % WISP_SLOTS];

	/* While backing off, the first failure remains the reason. */
	if (error != -EAGAIN)
		WRITE_ONCE(trouble->error, -error);
	__atomic_add_fetch(&trouble->lost, 1, __ATOMIC_RELEASE);
}
