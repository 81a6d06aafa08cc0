// SPDX-License-Identifier: MIT
/*
 * Drives /dev/wisp in a guest. "refusals" prints the errno of each malformed request.
 * "random SEED ROUNDS" damages good requests at random, runs those that are taken, and prints how
 * many were taken and refused. "watches" prints which watches a full sub-buffer wakes.
 */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/ioctl.h"

#define STEPS 6

struct sample_recipe {
	u8 header[sizeof(struct wisp_recipe)];
	struct wisp_step steps[STEPS];
	u8 filter[sizeof(struct wisp_filter)];
	struct wisp_instruction instructions[2];
	struct wisp_operand operand;
	char pool[8];
} __aligned(8);

static int device;
static struct wisp_create create = { { 0, WISP_LEVELS, 15, 2, 1 }, 1 };
static struct sample_recipe recipe;
static struct wisp_bind request;

#define HEADER ((struct wisp_recipe *)&recipe)

/* Records getppid's number and a string at its first argument, if the number is not 0. */
static void reset(void)
{
	recipe = (struct sample_recipe){
		.steps = { { WISP_STEP_MOVE, .size = 8, .from = 8, .mask = ~0ULL },
			   { WISP_STEP_LOAD, .from = 16, .mask = ~0ULL },
			   { WISP_STEP_READ_STRING },
			   { WISP_STEP_END },
			   { WISP_STEP_MOVE, .size = 8, .from = 8, .mask = ~0ULL },
			   { WISP_STEP_END } },
		.instructions = { { WISP_OP_LOAD }, { WISP_OP_UNEQUAL, .immediate = 1 } },
		.operand = { .index = WISP_NO_INDEX },
	};
	*HEADER = (struct wisp_recipe){ sizeof(recipe), 1, STEPS, .readings = { { 4, 8 } } };
	*(struct wisp_filter *)recipe.filter =
		(struct wisp_filter){ sizeof(recipe) - offsetof(struct sample_recipe, filter), 2,
				      1 };
	request = (struct wisp_bind){ { WISP_SITE_SYSCALL_ENTRY, .number = SYS_getppid },
				      (uintptr_t)&recipe,
				      sizeof(recipe) };
}

static void report(const char *what, long result)
{
	printf("%s: %s\n", what, result < 0 ? strerrorname_np(errno) : "ok");
}

#define BIND_WITH(change) (reset(), change, report(#change, ioctl(device, WISP_BIND, &request)))
#define CREATE_WITH(change)                                        \
	do {                                                       \
		struct wisp_create bad = create;                   \
		bad.change;                                        \
		report(#change, ioctl(device, WISP_CREATE, &bad)); \
	} while (0)

static void *map(size_t size, int protection, int flags, off_t offset)
{
	return mmap(NULL, size, protection, flags, device, offset);
}

static void refuse_channels(void)
{
	size_t size = wisp_rings_size(&create.shape);

	report("start before create", ioctl(device, WISP_START));
	report("map before create", (long)map(size, PROT_READ, MAP_SHARED, 0));
	report("no request", ioctl(device, WISP_CREATE, NULL));
	CREATE_WITH(shape.cpus += 1);
	CREATE_WITH(shape.levels = 1);
	CREATE_WITH(shape.subbuf_count = 3);
	CREATE_WITH(shape.subbuf_shift = 31);
	CREATE_WITH(shape.subbuf_shift = 30);
	CREATE_WITH(cycles = 2);
	report("create", ioctl(device, WISP_CREATE, &create));
	report("create again", ioctl(device, WISP_CREATE, &create));
	report("map too much", (long)map(size + 4096, PROT_READ, MAP_SHARED, 0));
	report("map from inside", (long)map(size, PROT_READ, MAP_SHARED, 4096));
	report("map privately", (long)map(size, PROT_READ, MAP_PRIVATE, 0));
	report("unknown command", ioctl(device, _IO(WISP_IOCTL_TYPE, 99)));
	report("follow nobody", ioctl(device, WISP_FOLLOW, WISP_TIDS_MAX - 1UL));
	report("unbind nothing", ioctl(device, WISP_UNBIND, 7UL));
	report("watch no bitmap", ioctl(device, WISP_WATCH, &(struct wisp_watch){ 0, 8 }));
	report("watch half a word",
	       ioctl(device, WISP_WATCH, &(struct wisp_watch){ (uintptr_t)&size, 4 }));
}

static void refuse_bindings(void)
{
	BIND_WITH(HEADER->id = 2);
	BIND_WITH(request.recipe = 0);
	BIND_WITH(request.size -= 8);
	BIND_WITH(request.size = 1ULL << 40);
	BIND_WITH(request.place.kind = WISP_SITE_KINDS);
	BIND_WITH(request.place.number = 2 * WISP_SYSCALLS);
	BIND_WITH(memset(request.place.name, 'x', WISP_SITE_NAME_MAX));
	BIND_WITH(HEADER->id = WISP_LONG_HEADER);
	BIND_WITH(HEADER->step_count = 60000);
	BIND_WITH(HEADER->subjects[0] = 4000);
	BIND_WITH(HEADER->readings[0].first_step = STEPS);
	BIND_WITH(recipe.steps[0].kind = WISP_STEP_COUNT);
	BIND_WITH(recipe.steps[0].size = 9);
	BIND_WITH(recipe.steps[0].from = sizeof(struct wisp_raw_syscall));
	BIND_WITH(recipe.steps[5].kind = WISP_STEP_PROCNAME);
	BIND_WITH(recipe.instructions[0].argument = 1);
}

static int track_with_sample(void)
{
	return ioctl(device, WISP_TRACK, &(struct wisp_track){ request.recipe, request.size });
}

static void refuse_trackers(void)
{
	reset();
	report("track by a field", track_with_sample());
	request.size -= 8;
	report("track by half a recipe", track_with_sample());
	request.size = 0;
	report("track all", track_with_sample());
}

static void damage(void *bytes, size_t size)
{
	((u8 *)bytes)[random() % size] = random() % 4 ? random() % 20 : random();
}

static int drive_at_random(int rounds)
{
	size_t controls = wisp_data_offset(&create.shape, 0);
	int taken = 0;
	u8 *rings;

	if (ioctl(device, WISP_CREATE, &create) || ioctl(device, WISP_START))
		return 1;
	rings = map(wisp_rings_size(&create.shape), PROT_READ | PROT_WRITE, MAP_SHARED, 0);
	for (int round = 0; round < rounds; round++) {
		reset();
		for (int left = 1 + random() % 3; left; left--)
			damage(random() % 4 ? (void *)recipe.steps : &recipe,
			       sizeof(recipe) - sizeof(recipe.header));
		recipe.steps[2].kind = random() % WISP_STEP_COUNT;
		recipe.steps[2].size = random() % 2 * random() % 9;
		HEADER->id %= 4;
		taken += !ioctl(device, WISP_BIND, &request);
		syscall(SYS_getppid, random() % 2 ? "text" : (char *)random(), random());
		/* A writer must stay inside its ring whatever the reader does to the control. */
		damage(rings + random() % controls / WISP_RING_ALIGN * WISP_RING_ALIGN,
		       sizeof(struct wisp_ring));
	}
	printf("%d %d\n", taken, rounds - taken);
	return 0;
}

static int watch_of(u64 cpus)
{
	return ioctl(device, WISP_WATCH, &(struct wisp_watch){ (uintptr_t)&cpus, sizeof(cpus) });
}

/* Fills a sub-buffer on the second CPU. Watches outlive the device's descriptor. */
static int show_watches(void)
{
	cpu_set_t second = {};
	struct pollfd watches[3];

	CPU_SET(1, &second);
	reset();
	if (sched_setaffinity(0, sizeof(second), &second) || ioctl(device, WISP_CREATE, &create) ||
	    ioctl(device, WISP_BIND, &request) || ioctl(device, WISP_START))
		return 1;
	watches[0] = (struct pollfd){ watch_of(1), POLLIN };
	watches[1] = (struct pollfd){ watch_of(2), POLLIN };
	watches[2] = (struct pollfd){ watch_of(~0ULL), POLLIN };
	close(device);
	printf("%d:", poll(watches, 3, 0));
	while (!poll(watches, 3, 0))
		syscall(SYS_getppid, "text");
	printf(" %d %d %d\n", watches[0].revents, watches[1].revents, watches[2].revents);
	return 0;
}

int main(int count, char **arguments)
{
	struct wisp_hello hello;

	device = open(WISP_DEVICE, O_RDWR);
	if (ioctl(device, WISP_HELLO, &hello))
		return 1;
	create.shape.cpus = hello.cpus;
	if (count > 3) {
		srandom(atoi(arguments[2]));
		return drive_at_random(atoi(arguments[3]));
	}
	if (!strcmp(arguments[1], "watches"))
		return show_watches();
	refuse_channels();
	refuse_bindings();
	refuse_trackers();
	return 0;
}
