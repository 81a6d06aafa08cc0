// SPDX-License-Identifier: MIT
#include "ust/process.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "ust/arena.h"
#include "ust/clock.h"
#include "ust/inherited.h"
#include "ust/seccomp.h"
#include "ust/space.h"
#include "ust/system.h"
#include "ust/thread.h"

#define PAGE_ATTEMPTS 8
#define PAGE_LOOK_NS 1000000 /* less than it takes a new daemon to start a session */

struct traced_process *process;

/* The first page is wiped by fork. The path is here to keep it off a signal handler's stack. */
struct process_memory {
	union {
		struct {
			u64 incarnation, epoch;
		};
		u8 first_page[WISP_SHM_ALIGN];
	};
	struct traced_process process;
	char working_folder[PATH_MAX];
};

static size_t page_size(const struct traced_process *self)
{
	return offsetof(struct wisp_page, seen.heap) + self->seen_heap_size;
}

static long try_map_page(const struct traced_process *self)
{
	int fd = system_open(self->tag, self->user, "page", O_RDWR | O_CREAT);
	long result;

	if (fd < 0)
		return fd;
	result = system_hold(fd) ?: system_size(fd, sizeof(struct wisp_page), WISP_PAGE_BACKED);
	if (!result)
		result = system_map(NULL, page_size(self), READ_WRITE, 0, fd);
	system_call(close, fd);
	return result;
}

static struct wisp_page *map_page(const struct traced_process *self)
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
static void read_scopes(struct traced_process *self, const char *list)
{
	for (size_t count = 0; list && *list && count < SCOPES_MAX; list++) {
		if (*list >= '0' && *list <= '9')
			self->scopes[count] = self->scopes[count] * 10 + (*list - '0');
		else
			count++;
	}
}

void process_forked(void)
{
	*process->incarnation = *process->epoch = 0;
	seccomp_forget_calls();
	arena_forget_other_hazards();
}

static struct traced_process *set_up(void)
{
	const char *home = secure_getenv("WISP_HOME");
	struct traced_process *self, *winner = NULL;
	struct process_memory *memory;

	inherited_filters_recall();
	memory = (void *)system_map(NULL, sizeof(*memory), READ_WRITE, 0, -1);
	if ((long)memory < 0)
		return NULL;
	self = &memory->process;
	inherited_filters_learn();
	if (home && *home != '/')
		system_call(getcwd, memory->working_folder, sizeof(memory->working_folder));
	self->tag = wisp_tag(home, memory->working_folder);
	self->may_block =
		secure_getenv("WISP_ALLOW_BLOCKING") || secure_getenv("LTTNG_UST_ALLOW_BLOCKING");
	read_scopes(self, secure_getenv("WISP_SCOPE"));
	self->incarnation = &memory->incarnation;
	self->epoch = &memory->epoch;
	system_call(madvise, memory, WISP_SHM_ALIGN, MADV_WIPEONFORK);
	clock_set_up();
	self->seen_heap_size = space_for_descriptions();
	if (!system_users(&self->user, &self->root)) {
		self->page = map_page(self);
		self->next_look_for_page = !self->page && !seccomp_allows_all_needed(NULL);
	}

	if (compare_and_swap(&process, &winner, self))
		return self;
	if (self->page)
		system_call(munmap, self->page, page_size(self));
	system_call(munmap, memory, sizeof(*memory));
	return winner;
}

/* Without a page there is no generation to watch, so probes poll here until a daemon makes one. */
static void look_for_page(struct traced_process *self)
{
	u64 now = thread.no_clock ? 0 : clock_monotonic();
	struct wisp_page *page, *none = NULL;

	if (now < READ_ONCE(self->next_look_for_page))
		return;
	WRITE_ONCE(self->next_look_for_page, now + PAGE_LOOK_NS);
	page = map_page(self);
	if (page && !compare_and_swap(&self->page, &none, page))
		system_call(munmap, page, page_size(self));
}

bool process_awaits_page(void)
{
	struct traced_process *self = smp_load_acquire(&process);

	return self && READ_ONCE(self->next_look_for_page);
}

struct traced_process *process_get(void)
{
	struct traced_process *self = smp_load_acquire(&process) ?: set_up();

	if (self && READ_ONCE(self->next_look_for_page) && !READ_ONCE(self->page))
		look_for_page(self);
	return self && smp_load_acquire(&self->page) ? self : NULL;
}

static u64 number_at(u64 *place)
{
	static u32 numbers; /* inherited, so a child's number is new to each of its threads */
	u64 known = smp_load_acquire(place), fresh;

	if (known)
		return known;
	fresh = (u64)__atomic_add_fetch(&numbers, 1, __ATOMIC_RELAXED) << 32;
	return compare_and_swap(place, &known, fresh) ? fresh : known;
}

u64 process_incarnation(void)
{
	return number_at(process->incarnation);
}

u64 process_epoch(void)
{
	return number_at(process->epoch);
}

void process_end_epoch(void)
{
	struct traced_process *self = smp_load_acquire(&process);

	if (self)
		smp_store_release(self->epoch, 0);
}

static long map_rules(struct mapped_user user)
{
	int fd = system_open(process->tag, user, "rules", O_RDONLY);
	long rules = -ENOENT;

	if (fd < 0)
		return fd;
	if (system_has_size(fd, sizeof(struct wisp_rules)))
		rules = system_hold(fd) ?:
				system_map_unlocked(sizeof(struct wisp_rules), PROT_READ, fd);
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
	/* Until a shortage has passed, the library records for neither daemon, so tell both. */
	for (u32 each = 0; each < WISP_DAEMONS; each++)
		if (passing || each == daemon)
			WRITE_ONCE(process->page->rules_error[each], -rules);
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

void process_expect_rules(void)
{
	enum wisp_daemon own = process->user.uid ? WISP_OWN_DAEMON : WISP_ROOT_DAEMON;
	int fd = READ_ONCE(process->rules[own]) ?
			 -EEXIST :
			 system_open(process->tag, process->user, "rules", O_RDWR | O_CREAT);

	if (fd >= 0) {
		system_call(fchmod, fd, 0644);
		system_size(fd, sizeof(struct wisp_rules), offsetof(struct wisp_rules, copies));
		system_call(close, fd);
	}
	find_rules(WISP_OWN_DAEMON);
	find_rules(WISP_ROOT_DAEMON);
}

bool process_in_scope(u64 scope)
{
	for (size_t i = 0; i < SCOPES_MAX; i++)
		if (process->scopes[i] == scope)
			return true;
	return !scope;
}

static void raise_to(u64 *word, u64 value)
{
	u64 seen = READ_ONCE(*word);

	while (seen < value && !compare_and_swap(word, &seen, value))
		;
}

void process_lose_at(u32 slot, int error, u64 time)
{
	struct wisp_slot_losses *losses =
		&process->page->losses[slot / WISP_SLOTS][slot % WISP_SLOTS];

	/* While backing off, the first failure remains the reason. */
	if (error != -EAGAIN)
		WRITE_ONCE(losses->error, -error);
	raise_to(&losses->not_first, ~time);
	raise_to(&losses->last, time ?: -1ULL);
	__atomic_add_fetch(&losses->lost, 1, __ATOMIC_RELEASE);
}
