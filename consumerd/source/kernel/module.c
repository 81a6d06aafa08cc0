// SPDX-License-Identifier: MIT
/* The backend that uses wisp.ko, which is loaded when it is first needed. */
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "consumerd/capture/target.h"
#include "consumerd/session/session.h"
#include "consumerd/source/kernel/recipe.h"
#include "consumerd/source/kernel/backend.h"

struct module_link {
	struct kernel_link link;
	u64 missed_since; /* when the module was last asked for missed hits */
};

static struct module_link *module_of(struct kernel_link *link)
{
	return container_of(link, struct module_link, link);
}

/* What `make kmod` has built for this kernel, beside a daemon that runs from the build. */
static int load_from_build(void)
{
	autofree char *relative = NULL, *path = NULL;
	autoclose int file = -1;
	struct utsname system;

	uname(&system);
	relative = string_printf("kmod/%s/wisp.ko", system.release);
	path = installed_path(relative);
	file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return fail(-ENOENT, "wisp.ko is not installed for Linux %s", system.release);
	if (syscall(SYS_finit_module, file, "", 0) && errno != EEXIST)
		return fail_errno("the kernel refuses '%s'", path);
	return 0;
}

static void load_with_modprobe(void)
{
	char *arguments[] = { "modprobe", "--quiet", "wisp", NULL }, *environment[] = { NULL };
	pid_t child;

	if (!posix_spawn(&child, "/sbin/modprobe", NULL, NULL, arguments, environment))
		waitpid(child, NULL, 0);
}

static int open_device(void)
{
	int device;

	if (access(WISP_DEVICE, F_OK)) {
		if (access("/proc/modules", F_OK))
			return fail(-ENODEV, "this kernel loads no modules");
		if (load_from_build())
			load_with_modprobe();
		if (access(WISP_DEVICE, F_OK) && access("/sys/module/wisp", F_OK))
			return -ENODEV;
	}
	device = open(WISP_DEVICE, O_RDWR | O_CLOEXEC);
	return device < 0 ? fail(-ENODEV, "cannot open '%s': %m", WISP_DEVICE) : device;
}

static int greet(int device, struct wisp_hello *hello)
{
	if (ioctl(device, WISP_HELLO, hello))
		return fail_errno("'%s' does not answer as wisp.ko does", WISP_DEVICE);
	hello->version[sizeof(hello->version) - 1] = 0;
	if (hello->abi != WISP_ABI || !string_is(hello->version, WISP_VERSION))
		return fail(-EPROTO,
			    "the loaded wisp.ko is version '%s' (interface %u) but wisp is %s "
			    "(interface %u): run `rmmod wisp` and install the matching module",
			    hello->version, hello->abi, WISP_VERSION, WISP_ABI);
	return 0;
}

static int watch(struct buffer *buffer, const struct cpu_set *cpus)
{
	struct wisp_watch request = { (uintptr_t)cpus->bits, sizeof(cpus->bits) };
	int fd = ioctl(buffer->spec.fd, WISP_WATCH, &request);

	return fd < 0 ? fail_errno("cannot watch the kernel's rings") : fd;
}

static void module_close(struct kernel_link *link)
{
	struct buffer_spec spec = link->buffer->spec;

	buffer_destroy(link->buffer);
	munmap(spec.rings, wisp_rings_size(&spec.geometry));
	close(spec.fd);
	free(link);
}

static int call(struct kernel_link *link, unsigned long command, unsigned long argument,
		const char *what)
{
	return ioctl(link->buffer->spec.fd, command, argument) < 0 ?
		       fail_errno("wisp.ko refuses '%s'", what) :
		       0;
}

/* The target goes first, so that the module hears of any child that the list is too early for. */
static int follow_process(struct kernel_link *link, const struct target *target)
{
	autofree char *what = string_printf("process %d", target->pid);
	int error = call(link, target->launched ? WISP_LAUNCH : WISP_FOLLOW, target->pid, what);
	autofree pid_list family = {};

	if (!error && !target->launched)
		process_family(target->pid, &family);
	vector_for_each(pid, &family) {
		error = *pid == getpid() ? 0 : call(link, WISP_FOLLOW, *pid, what);
		if (error && error != -ESRCH)
			return error;
		error = 0;
	}
	return error;
}

static int module_open(struct channel *channel, const kernel_fields *contexts,
		       struct kernel_link **link)
{
	struct wisp_create create = { channel->geometry, channel->session->clock.cycles,
				      !!channel->counting, time_namespace_offset() };
	struct buffer_spec spec = { "kernel", "kernel", .watch = watch,
				    .counts = channel->counting };
	const struct target *target = channel->session->target;
	autoclose int device = open_device();
	struct buffer *buffer;
	struct wisp_hello hello;
	int error = device < 0 ? device : greet(device, &hello);

	if (error)
		return error;
	create.shape.cpus = hello.cpus;
	create.shape.levels = WISP_LEVELS;
	if (ioctl(device, WISP_CREATE, &create))
		return fail_errno(
			"try a smaller --subbuf-size: the kernel refuses '%s' of rings",
			show_size(hello.cpus * wisp_module_cpu_memory(&create.shape)).text);
	spec.geometry = create.shape;
	spec.fd = device;
	spec.rings = mmap(NULL, wisp_rings_size(&create.shape), PROT_READ | PROT_WRITE, MAP_SHARED,
			  device, 0);
	if (spec.rings == MAP_FAILED)
		return fail_errno("cannot map the kernel's rings");
	spec.contexts = schema_of_contexts(contexts);
	error = buffer_create(channel, &spec, &buffer);
	if (error) {
		munmap(spec.rings, wisp_rings_size(&create.shape));
		return error;
	}
	steal_fd(device);
	*link = copy_of(&(struct module_link){ { &module_backend, buffer } },
			sizeof(struct module_link));
	if (target->cgroup)
		error = call(*link, WISP_FOLLOW_CGROUP, target->folder.id, target->cgroup);
	else if (target->pid)
		error = follow_process(*link, target);
	if (error)
		module_close(steal(*link));
	return error;
}

static int module_track(struct kernel_link *link, const struct wisp_recipe *tracker)
{
	struct wisp_track request = { (uintptr_t)tracker, tracker ? tracker->size : 0 };

	return call(link, WISP_TRACK, (uintptr_t)&request, "track");
}

static int module_bind(struct kernel_link *link, const struct wisp_place *place,
		       const struct wisp_recipe *recipe)
{
	struct wisp_bind request = { *place, (uintptr_t)recipe, recipe->size };

	return call(link, WISP_BIND, (uintptr_t)&request,
		    place->name[0] ? place->name : "system calls");
}

static void module_unbind(struct kernel_link *link, u16 id)
{
	ioctl(link->buffer->spec.fd, WISP_UNBIND, (unsigned long)id);
}

static int module_start(struct kernel_link *link)
{
	module_of(link)->missed_since = session_now(link->buffer->channel->session);
	return call(link, WISP_START, 0, "start");
}

static void module_stop(struct kernel_link *link)
{
	ioctl(link->buffer->spec.fd, WISP_STOP, 0);
}

/* The rings hold all else already. The kernel does not say when or where a kprobe missed a hit. */
static void module_catch_up(struct kernel_link *link)
{
	const struct session *session = link->buffer->channel->session;
	u64 before = session_now(session);
	int missed = ioctl(link->buffer->spec.fd, WISP_TAKE_MISSED, 0);

	buffer_lose_between(link->buffer, BUFFER_EVERY_CPU, max(missed, 0),
			    module_of(link)->missed_since, session_now(session));
	module_of(link)->missed_since = before;
}

static bool module_lags_on_new_cpus(struct kernel_link *link)
{
	return ioctl(link->buffer->spec.fd, WISP_LAGS, 0);
}

static void module_take_code(struct kernel_link *link, u64 slots[WISP_CODE_SLOTS])
{
	ioctl(link->buffer->spec.fd, WISP_CODE, slots);
}

const struct kernel_backend module_backend = {
	.name = "wisp.ko",
	.reads_memory = true,
	.open = module_open,
	.close = module_close,
	.track = module_track,
	.bind = module_bind,
	.unbind = module_unbind,
	.start = module_start,
	.stop = module_stop,
	.catch_up = module_catch_up,
	.lags_on_new_cpus = module_lags_on_new_cpus,
	.take_code = module_take_code,
};
