// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "consumerd/capture/target.h"
#include "common/proc/stat.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/kernel/statedump.h"

#define MINOR_BITS 20 /* of a dev_t inside the kernel, which is what its events hold */

enum dump_event {
	START,
	END,
	THREAD,
	DESCRIPTOR,
	DISK,
	INTERFACE,
	INTERRUPT,
	CGROUP,
	CGROUP_THREAD,
	SYMBOL /* see consumerd/capture/kernel_symbols.h */
};

#define TEXT WISP_STRING
#define U32 WISP_SCALAR_OF(4)
#define U64 WISP_SCALAR_OF(8)
#define S32 WISP_SCALAR_OF(WISP_S32)

/* LTTng's numbers. What a thread is in the middle of cannot be seen from here. */
enum {
	MODE_UNKNOWN = 5,
	SUBMODE_UNKNOWN = 1
};
enum {
	STATUS_WAIT_CPU = 2,
	STATUS_ZOMBIE = 4,
	STATUS_WAIT = 5
};

static const struct {
	const char *name;
	struct wisp_named_type fields[10];
} records[SYMBOL] = {
	[START] = { "start" },
	[END] = { "end" },
	[THREAD] = { "process_state",
		     { { "tid", S32 },
		       { "pid", S32 },
		       { "ppid", S32 },
		       { "name", TEXT },
		       { "type", S32 },
		       { "mode", S32 },
		       { "submode", S32 },
		       { "status", S32 },
		       { "cpu", U32 } } },
	[DESCRIPTOR] = { "file_descriptor",
			 { { "pid", S32 },
			   { "fd", S32 },
			   { "flags", WISP_SCALAR_OF(4 | WISP_SCALAR_OCTAL) },
			   { "filename", TEXT } } },
	[DISK] = { "block_device", { { "dev", U32 }, { "diskname", TEXT } } },
	[INTERFACE] = { "network_interface",
			{ { "name", TEXT },
			  { "address_ipv4", WISP_SCALAR_OF(4 | WISP_SCALAR_HEX) } } },
	[INTERRUPT] = { "interrupt", { { "irq", U32 }, { "name", TEXT }, { "action", TEXT } } },
	[CGROUP] = { "cgroup", { { "id", U64 }, { "path", TEXT } } },
	[CGROUP_THREAD] = { "cgroup_thread", { { "id", U64 }, { "tid", S32 } } },
};

static struct ctf_schema *schema_of(enum dump_event record)
{
	autofree char *name = string_printf("lttng_statedump_%s", records[record].name);
	struct ctf_schema *schema = ctf_schema_new(name);

	for (const struct wisp_named_type *field = records[record].fields; field->name; field++)
		ctf_add(schema, field->name, field->type);
	return schema;
}

int statedump_open(struct statedump *dump, struct channel *channel)
{
	struct buffer_spec spec = { "kernel", "kernel", budget_statedump_ring(channel->session) };
	int error = buffer_create(channel, &spec, &dump->buffer);

	for (enum dump_event record = 0; !error && record < SYMBOL; record++)
		error = buffer_declare(dump->buffer, record, schema_of(record));
	return error ?: buffer_declare(dump->buffer, SYMBOL, kernel_symbol_schema());
}

void statedump_close(struct statedump *dump)
{
	buffer_destroy(steal(dump->buffer));
	map_free(&dump->named);
}

/* The values are those of the record's fields: a string, a u32 or a u64 each. */
static void put(struct statedump *dump, enum dump_event record, ...)
{
	autotext struct text bytes = {};
	va_list values;

	va_start(values, record);
	for (const struct wisp_named_type *field = records[record].fields; field->name; field++) {
		u32 size = wisp_item_size(field->type);

		if (field->type.shape == WISP_SHAPE_SCALAR) {
			u64 number =
				size == sizeof(u64) ? va_arg(values, u64) : va_arg(values, u32);

			text_add(&bytes, &number, size);
		} else {
			const char *string = va_arg(values, const char *);

			text_add(&bytes, string, strlen(string) + 1);
		}
	}
	va_end(values);
	buffer_write(dump->buffer, 0, record,
		     wisp_now(dump->buffer->channel->session->clock.cycles), text_string(&bytes),
		     bytes.length);
}

/* Calls @visit for each entry of a folder whose name is a number. */
static void each_number(struct statedump *dump, const char *path, u32 owner,
			void (*visit)(struct statedump *dump, int folder, u32 owner,
				      const char *name))
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, path);

	for (const char *name; (name = folder_next(folder));)
		if (*name >= '0' && *name <= '9')
			visit(dump, dirfd(folder), owner, name);
}

static void put_thread(struct statedump *dump, int folder, u32 pid, const char *tid)
{
	struct proc_stat thread;

	if (!proc_stat_read(atoi(tid), &thread))
		return;
	thread.name[WISP_COMM_SIZE - 1] = 0; /* as in the kernel's events */
	put(dump, THREAD, atoi(tid), pid, thread.ppid, thread.name, thread.kernel_thread,
	    MODE_UNKNOWN, SUBMODE_UNKNOWN,
	    thread.state == 'R' ? STATUS_WAIT_CPU :
	    thread.state == 'Z' ? STATUS_ZOMBIE :
				  STATUS_WAIT,
	    thread.processor);
}

static void put_descriptor(struct statedump *dump, int folder, u32 pid, const char *fd)
{
	autofree char *path = string_printf("../fdinfo/%s", fd);
	autotext struct text info = {};
	char target[PATH_MAX + 1] = {};
	u32 flags;

	if (readlinkat(folder, fd, target, PATH_MAX) > 0 && !file_read(folder, path, MIB, &info) &&
	    sscanf(text_string(&info), "pos: %*d flags: %o", &flags) == 1)
		put(dump, DESCRIPTOR, pid, atoi(fd), flags, target);
}

static void put_process(struct statedump *dump, int folder, u32 unused, const char *pid)
{
	autofree char *threads = string_printf("/proc/%s/task", pid);

	each_number(dump, threads, atoi(pid), put_thread);
}

static void put_descriptors(struct statedump *dump, const struct target *target)
{
	autofree pid_list processes = {};

	if (target->pid)
		*vector_add(&processes) = target->pid;
	else
		target_processes(target, &processes);
	vector_for_each(pid, &processes) {
		autofree char *descriptors = string_printf("/proc/%d/fd", *pid);

		each_number(dump, descriptors, *pid, put_descriptor);
	}
}

static void put_interrupt(struct statedump *dump, int folder, u32 unused, const char *irq)
{
	struct file_line chip = file_read_line(folder, "%s/chip_name", irq);
	struct file_line actions = file_read_line(folder, "%s/actions", irq);

	for (char *rest = actions.text, *action; (action = strsep(&rest, ",")) && *action;)
		put(dump, INTERRUPT, atoi(irq), chip.text, action);
}

static void put_disks(struct statedump *dump)
{
	autoclosedir DIR *disks = folder_open(AT_FDCWD, "/sys/class/block");

	for (const char *name; (name = folder_next(disks));) {
		struct file_line number = file_read_line(dirfd(disks), "%s/dev", name);
		u32 major, minor;

		if (sscanf(number.text, "%u:%u", &major, &minor) == 2)
			put(dump, DISK, major << MINOR_BITS | minor, name);
	}
}

static u32 address_of(const struct ifaddrs *list, const char *name)
{
	for (; list; list = list->ifa_next)
		if (list->ifa_addr && list->ifa_addr->sa_family == AF_INET &&
		    string_is(list->ifa_name, name))
			return ntohl(((const struct sockaddr_in *)list->ifa_addr)->sin_addr.s_addr);
	return 0;
}

static void put_interfaces(struct statedump *dump)
{
	struct ifaddrs *list;

	if (getifaddrs(&list))
		return;
	for (const struct ifaddrs *link = list; link; link = link->ifa_next)
		if (!link->ifa_addr || link->ifa_addr->sa_family == AF_PACKET)
			put(dump, INTERFACE, link->ifa_name, address_of(list, link->ifa_name));
	freeifaddrs(list);
}

void statedump_host(struct statedump *dump)
{
	put(dump, START);
	each_number(dump, "/proc", 0, put_process);
	put_descriptors(dump, dump->buffer->channel->session->target);
	put_disks(dump);
	put_interfaces(dump);
	each_number(dump, "/sys/kernel/irq", 0, put_interrupt);
	put(dump, END);
}

static void put_cgroup(const struct cgroup_folder *group, void *dump)
{
	autofree pid_list threads = {};

	put(dump, CGROUP, group->id, group->path);
	cgroup_own_threads(group, &threads);
	vector_for_each(tid, &threads)
		if (*tid)
			put(dump, CGROUP_THREAD, group->id, *tid);
}

void statedump_cgroups(struct statedump *dump)
{
	cgroup_walk_all(put_cgroup, dump);
}

static void put_symbol(void *opaque, u64 start, const struct text *record)
{
	struct statedump *dump = opaque;

	if (map_look(&dump->named, start))
		return;
	map_get(&dump->named, start, bool);
	buffer_write(dump->buffer, 0, SYMBOL, session_now(dump->buffer->channel->session),
		     record->bytes, record->length);
}

void statedump_symbols(struct statedump *dump, const u64 code[WISP_CODE_SLOTS])
{
	autofree VECTOR(u64) fresh = {};

	for (u32 slot = 0; slot < WISP_CODE_SLOTS; slot++)
		if (code[slot] != dump->code[slot])
			*vector_add(&fresh) = dump->code[slot] = code[slot];
	if (fresh.count)
		kernel_symbols_name(&dump->buffer->channel->session->target->kernel_symbols,
				    fresh.items, fresh.count, put_symbol, dump);
}

void statedump_forget_symbols(struct statedump *dump)
{
	map_free(&dump->named);
	memset(dump->code, 0, sizeof(dump->code));
}
