// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/proc/namespace.h"

#define ATTACH_UPROBE_MULTI 48 /* of Linux 6.6, whose headers the build may lack */
#define KERNEL_ENOTSUPP 524
#define CLOSED_AT_ONCE_MAX 32 /* each takes the kernel tens of milliseconds */

static const u8 plain_object[] __aligned(8) = {
#include "bpf/uprobe.bpf.h"
};

static const u8 sleepable_object[] __aligned(8) = {
#include "bpf/uprobe_sleepable.bpf.h"
};

static void descriptors_close(descriptor_list *descriptors)
{
	vector_for_each(fd, descriptors)
		close(*fd);
	free(descriptors->items);
	*descriptors = (descriptor_list){};
}

static struct bpf_map *map_named(const struct uprobe_program *program, const char *name)
{
	return bpf_object__find_map_by_name(program->object, name);
}

static int set_element(const struct uprobe_program *program, const char *map, u32 key,
		       const void *value)
{
	return bpf_map_update_elem(bpf_map__fd(map_named(program, map)), &key, value, BPF_ANY);
}

/* A link cannot be disabled, and may close much later. A new generation has BPF ignore old ones. */
static u64 renew_cookie(const struct uprobe_program *program, u64 word)
{
	union uprobe_cookie cookie = { word };

	if (cookie.has_event)
		cookie.generation = ++program->shared->generations[cookie.id];
	return cookie.word;
}

static int link_many(const struct uprobe_program *program, const char *path,
		     const struct breakpoint *breakpoints, size_t count)
{
	autofree u64 *columns = resize(NULL, 3 * count, sizeof(u64));
	struct {
		u32 program, target, attach_type, link_flags;
		const char *path;
		const u64 *offsets, *semaphores, *cookies;
		u32 count, flags;
	} request = {
		bpf_program__fd(program->code),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = path,
		.offsets = columns,
		.semaphores = columns + count,
		.cookies = columns + 2 * count,
		.count = count,
	};
	int fd;

	for (size_t i = 0; i < count; i++) {
		columns[i] = breakpoints[i].offset;
		columns[count + i] = breakpoints[i].semaphore;
		columns[2 * count + i] = renew_cookie(program, breakpoints[i].cookie);
	}
	fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	return fd < 0 ? -errno : fd;
}

/* The event is opened on CPU 0, but its BPF program runs on every CPU. */
static int link_one(const struct uprobe_program *program, const char *path,
		    const struct breakpoint *breakpoint)
{
	int type = perf_pmu_type("uprobe");
	int semaphore_bit = perf_pmu_bit("uprobe", "ref_ctr_offset");
	struct perf_event_attr attributes = { type, .uprobe_path = (uintptr_t)path,
					      .probe_offset = breakpoint->offset };
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .perf_event.bpf_cookie = renew_cookie(program, breakpoint->cookie));
	autoclose int event = -1;

	if (type < 0 || semaphore_bit < 0)
		return -ENOSYS;
	attributes.config = breakpoint->semaphore << semaphore_bit;
	event = perf_open(&attributes, -1, 0, "uprobe");
	return event < 0 ? event :
			   bpf_link_create(bpf_program__fd(program->code), event, BPF_PERF_EVENT,
					   &options);
}

static int load(struct uprobe_program *program, u32 cpus, u64 ring_size, bool may_sleep)
{
	int error;

	program->object =
		may_sleep ? bpf_object__open_mem(sleepable_object, sizeof(sleepable_object), NULL) :
			    bpf_object__open_mem(plain_object, sizeof(plain_object), NULL);
	if (!program->object)
		return -errno;
	program->code = bpf_object__find_program_by_name(
		program->object, program->filters ? "on_filtered_hit" : "on_hit");
	for (struct bpf_program *each = NULL;
	     (each = bpf_object__next_program(program->object, each));)
		bpf_program__set_autoload(each, each == program->code);
	bpf_map__set_max_entries(map_named(program, "counters"), cpus * HIT_COUNTERS_MAX);
	bpf_map__set_max_entries(map_named(program, "ring"), ring_size);
	bpf_map__set_max_entries(map_named(program, "scratches"), 2 * cpus + HIT_SCRATCHES_TRIED);
	bpf_program__set_flags(program->code, may_sleep ? BPF_F_SLEEPABLE : 0);
	if (program->has_multi_links)
		bpf_program__set_expected_attach_type(program->code, ATTACH_UPROBE_MULTI);
	error = bpf_object__load(program->object);
	/* A kernel that knows such links gets as far as finding that "/" is not a file. */
	if (!error && program->has_multi_links &&
	    link_many(program, "/", &(struct breakpoint){}, 1) != -EBADF)
		error = -EINVAL;
	if (error)
		bpf_object__close(steal(program->object));
	return error;
}

static int load_best(struct uprobe_program *program, u32 cpus, u64 ring_size)
{
	bool may_sleep =
		!program->counting; /* a sleepable program cannot use a map of perf events */
	int error = -EINVAL;

	libbpf_set_print(NULL);
	program->has_multi_links = !string_is(getenv("WISP_UPROBES"), "perf");
	if (program->has_multi_links && !(error = load(program, cpus, ring_size, may_sleep)))
		return 0;
	program->has_multi_links = false;
	if (error != -EPERM && may_sleep)
		error = load(program, cpus, ring_size, true);
	if (error && error != -EPERM)
		error = load(program, cpus, ring_size, false);
	if (error == -EPERM)
		return fail(error, "probes in other programs need privileges: run as root, or join "
				   "the group 'tracing' while root's daemon runs");
	errno = -error;
	return error ? fail_errno("probes in other programs need Linux 5.15 with BPF and uprobes") :
		       0;
}

int uprobe_program_open(struct uprobe_program *program, u32 cpus, u64 ring_size, bool counting,
			bool filters)
{
	struct stat namespace;
	void *shared;
	int error;

	program->counting = counting;
	program->filters =
		filters && libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_loop, NULL) > 0;
	error = load_best(program, cpus, ring_size);
	if (error)
		return error;
	program->ring_fd = bpf_map__fd(map_named(program, "ring"));
	shared = mmap(NULL, sizeof(*program->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
		      bpf_map__fd(map_named(program, "shared_memory")), 0);
	program->shared = shared == MAP_FAILED ? NULL : shared;
	error = program->shared ? bpf_ring_map(&program->ring, program->ring_fd, ring_size) :
				  fail_errno("cannot map a BPF program's settings");
	if (error) {
		uprobe_program_close(program);
		return error;
	}
	program->shared->wake_at = ring_size / 16;
	if (processes_namespaced(&namespace)) {
		/* BPF takes the kernel's own encoding of a device. */
		program->shared->namespace_device =
			major(namespace.st_dev) << 20 | minor(namespace.st_dev);
		program->shared->namespace_inode = namespace.st_ino;
	}
	return 0;
}

void uprobe_program_close(struct uprobe_program *program)
{
	if (program->shared)
		munmap(program->shared, sizeof(*program->shared));
	descriptors_close(&program->counters);
	map_free(&program->code_parts);
	bpf_ring_unmap(&program->ring);
	bpf_object__close(program->object);
	*program = (struct uprobe_program){};
}

int uprobe_program_add_counter(struct uprobe_program *program, const struct perf_counter *counter,
			       u32 cpus)
{
	for (u32 cpu = 0; cpu < cpus; cpu++) {
		int fd = perf_counter_open(counter, cpu);

		if (fd == -ENODEV)
			continue;
		if (fd < 0)
			return fd;
		*vector_add(&program->counters) = fd;
		if (set_element(program, "counters",
				cpu * HIT_COUNTERS_MAX + program->shared->counters, &fd))
			return fail_errno("probes cannot read the counter '%s'", counter->name);
	}
	program->shared->counters++;
	return 0;
}

static int add_steps(struct uprobe_program *program, const uprobe_steps *steps)
{
	if (steps->count > HIT_ALL_STEPS - program->step_count)
		return fail(-E2BIG,
			    "a channel's probes have too many fields in all; ask for fewer");
	vector_for_each(step, steps)
		if (set_element(program, "steps", program->step_count++, step))
			return fail_errno("cannot hand a probe's fields to the kernel");
	return 0;
}

static int set_action(struct uprobe_program *program, u32 id, const struct uprobe_event *event)
{
	struct uprobe_action action = { event->action, event->call, program->step_count };
	autofree uprobe_steps test = {};

	if (event->action.test.kind >= TEST_ZERO) /* those from here on have a value */
		steps_load_length(&test, &event->action.test.value);
	action.step_count = test.count;
	if (set_element(program, "actions", id, &action))
		return fail_errno("cannot hand a return probe to the kernel");
	return add_steps(program, &test);
}

int uprobe_program_add_event(struct uprobe_program *program, u16 id,
			     const struct uprobe_event *event, u64 *cookie)
{
	union uprobe_cookie made = { .id = id,
				     .first_step = program->step_count,
				     .step_count = event->steps.count,
				     .has_action = !!event->call,
				     .has_event = true };
	int error = add_steps(program, &event->steps);

	if (!error && event->call)
		error = set_action(program, id, event);
	if (!error)
		*cookie = made.word;
	return error;
}

static int refused(const struct image *image, const struct breakpoint *breakpoint, int error)
{
	if (error == -KERNEL_ENOTSUPP || error == -EOPNOTSUPP)
		return fail(-ENOTSUP,
			    "the kernel cannot probe the instruction at 0x%llx in '%s'; "
			    "try a later one with +OFFSET",
			    image_address_of(image, breakpoint->offset), image->path);
	errno = -error;
	return fail_errno("the kernel refuses a probe in '%s'", image->path);
}

/* The path is the descriptor's, so the kernel gets the very file that was checked. */
static int link_all(struct uprobe_program *program, const struct image *image,
		    const struct breakpoint *breakpoints, size_t count,
		    descriptor_list *descriptors)
{
	autofree char *path = string_printf("/proc/self/fd/%d", image->fd);
	size_t before = descriptors->count;

	for (size_t i = 0; i < (program->has_multi_links ? 1 : count); i++) {
		int fd = program->has_multi_links ? link_many(program, path, breakpoints, count) :
						    link_one(program, path, &breakpoints[i]);

		if (fd < 0) {
			while (descriptors->count > before)
				perf_close_later(descriptors->items[--descriptors->count]);
			return refused(image, &breakpoints[i], fd);
		}
		*vector_add(descriptors) = fd;
	}
	return 0;
}

/*
 * The kernel looks at an instruction when it first finds the file mapped. If that is after the
 * attachment, it refuses silently. So the daemon has the file mapped meanwhile.
 */
int uprobe_program_attach(struct uprobe_program *program, const struct image *image,
			  const struct breakpoint *breakpoints, size_t count,
			  descriptor_list *descriptors)
{
	size_t size = 0;
	void *view;
	int error;

	for (size_t i = 0; i < count; i++)
		size = max(size, breakpoints[i].offset + 1);
	view = mmap(NULL, size, PROT_READ, MAP_PRIVATE, image->fd, 0);
	if (view == MAP_FAILED)
		return fail_errno("cannot map '%s'", image->path);
	error = link_all(program, image, breakpoints, count, descriptors);
	munmap(view, size);
	return error;
}

void uprobe_program_detach(descriptor_list *descriptors)
{
	while (descriptors->count > CLOSED_AT_ONCE_MAX)
		perf_close_later(descriptors->items[--descriptors->count]);
	descriptors_close(descriptors);
}

/* A process that ends inside a tail call leaves its token (bpf/uprobe.h) behind. */
static void sweep_tokens(struct uprobe_program *program)
{
	int map = bpf_map__fd(map_named(program, "tokens"));
	struct uprobe_token token, next;
	bool more = !bpf_map_get_next_key(map, NULL, &next);

	program->tokens_at_sweep = READ_ONCE(program->shared->tokens_added);
	for (u32 seen = 0; more && seen < HIT_TOKENS_MAX; seen++) {
		token = next;
		more = !bpf_map_get_next_key(map, &token, &next);
		if (kill(token.pid, 0) && errno == ESRCH)
			bpf_map_delete_elem(map, &token);
	}
}

void uprobe_program_sweep(struct uprobe_program *program)
{
	if (READ_ONCE(program->shared->tokens_added) - program->tokens_at_sweep >
	    HIT_TOKENS_MAX / 2)
		sweep_tokens(program);
}
