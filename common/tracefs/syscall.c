// SPDX-License-Identifier: MIT
#include <asm/unistd.h>

#include "common/tracefs/syscall.h"
#include "common/tracefs/tracefs.h"
#include "core/glob.h"
#include "core/syscall.h"

#define ARGUMENTS 6
#define ARGUMENT(number) offsetof(struct wisp_raw_syscall, arguments[number])
#define RESULT offsetof(struct wisp_raw_syscall, result)
#define ROOM offsetof(struct wisp_raw_syscall, room)
#define POINTER_SIZE offsetof(struct wisp_raw_syscall, pointer_size)
#define MEMBERS_MAX 3

static const char *const names[2 * WISP_SYSCALLS] = {
#include "syscall_names.h"
	[SYSCALL_UNKNOWN] = "unknown",
	[WISP_SYSCALLS + SYSCALL_UNKNOWN] = "unknown",
};

/* Where the kernel's own name, which LTTng uses, is not the manual's. */
static const char *const kernel_names[][2] = {
	{ "stat", "newstat" },		 { "lstat", "newlstat" },      { "fstat", "newfstat" },
	{ "uname", "newuname" },	 { "sendfile", "sendfile64" }, { "umount2", "umount" },
#ifdef __aarch64__
	{ "fadvise64", "fadvise64_64" },
#endif
};

/* The 64-bit call whose arguments a 32-bit one has, or "" if they differ from its namesake's. */
static const char *const compat_models[][2] = {
	{ "stat64", "newstat" },
	{ "lstat64", "newlstat" },
	{ "fstat64", "newfstat" },
	{ "fstatat64", "newfstatat" },
	{ "fcntl64", "fcntl" },
	{ "mmap2", "mmap" },
	{ "chown32", "chown" },
	{ "lchown32", "lchown" },
	{ "mmap", "" },
	{ "select", "" },
	{ "fallocate", "" },
	{ "fanotify_mark", "" },
	{ "readahead", "" },
	{ "fadvise64", "" },
	{ "sync_file_range", "" },
	{ "clone", "" },
#ifdef __aarch64__ /* 32-bit Arm skips a register to align the offset */
	{ "pread64", "" },
	{ "pwrite64", "" },
#endif
};

/* Calls that hand back a socket's address: which argument points to it. The next has its size. */
static const struct {
	const char *call;
	u32 argument;
} peers[] = {
	{ "accept", 1 },      { "accept4", 1 },	 { "getpeername", 1 },
	{ "getsockname", 1 }, { "recvfrom", 4 },
};

/* Arguments that point to a structure: the members that it starts with, to follow the pointer. */
static const struct structure {
	const char *call, *argument;
	bool longs; /* they are signed, and as wide as the caller; otherwise u64 */
	const char *members[MEMBERS_MAX];
} structures[] = {
	{ "openat2", "how", false, { "flags", "mode", "resolve" } },
	{ "clone3", "uargs", false, { "flags" } },
	{ "nanosleep", "rqtp", true, { "tv_sec", "tv_nsec" } },
	{ "clock_nanosleep", "rqtp", true, { "tv_sec", "tv_nsec" } },
};

enum meaning {
	MEANS_NUMBER,
	MEANS_ADDRESS,
	MEANS_STRING,
	MEANS_STRINGS,
	MEANS_SOCKET
};

/* Which argument is what, by patterns. The first row that fits counts. */
static const struct {
	const char *call, *type, *name;
	enum meaning meaning;
} meanings[] = {
	{ "*", "*\\*", "*buf", MEANS_ADDRESS },
	{ "mq_timedsend", "*\\*", "*", MEANS_ADDRESS },
	{ "*", "const char \\*", "*", MEANS_STRING },
	{ "*mount", "char \\*", "*", MEANS_STRING },
	{ "execve*", "*", "argv", MEANS_STRINGS },
	{ "bind", "struct sockaddr \\*", "*", MEANS_SOCKET },
	{ "connect", "struct sockaddr \\*", "*", MEANS_SOCKET },
	{ "sendto", "struct sockaddr \\*", "*", MEANS_SOCKET },
	{ "*", "*\\*", "*", MEANS_ADDRESS },
	{ "*", "unsigned long", "*addr", MEANS_ADDRESS },
	{ "*", "unsigned long", "start", MEANS_ADDRESS },
	{ "brk", "*", "*", MEANS_ADDRESS },
};

/* tracefs gives every argument 8 bytes, of which these types fill only some, or with a sign. */
static const struct {
	const char *type;
	u16 scalar;
} types[] = {
	{ "int", WISP_S32 },
	{ "pid_t", WISP_S32 },
	{ "key_t", WISP_S32 },
	{ "clockid_t", WISP_S32 },
	{ "timer_t", WISP_S32 },
	{ "mqd_t", WISP_S32 },
	{ "key_serial_t", WISP_S32 },
	{ "__s32", WISP_S32 },
	{ "rwf_t", WISP_S32 },
	{ "unsigned int", 4 },
	{ "unsigned", 4 },
	{ "*u32", 4 },
	{ "uint32_t", 4 },
	{ "uid_t", 4 },
	{ "gid_t", 4 },
	{ "qid_t", 4 },
	{ "enum *", 4 },
	{ "umode_t", 2 },
	{ "long", WISP_S64 },
	{ "*off_t", WISP_S64 },
	{ "*", 8 },
};

static bool is_compat(u32 slot)
{
	return slot >= WISP_SYSCALLS;
}

static u32 word_size(u32 slot)
{
	return is_compat(slot) ? sizeof(u32) : sizeof(u64);
}

static const char *translate(const char *const pairs[][2], size_t count, const char *name)
{
	while (count--)
		if (string_is(pairs[count][0], name))
			return pairs[count][1];
	return name;
}

const char *syscall_manual_name(u32 slot)
{
	return names[slot];
}

const char *syscall_kernel_name(u32 slot)
{
	return translate(kernel_names, ARRAY_SIZE(kernel_names), names[slot]);
}

char *syscall_event_name(u32 slot, enum wisp_site_kind kind)
{
	static const char *const moments[] = { [WISP_SITE_SYSCALL_ENTRY] = "entry",
					       [WISP_SITE_SYSCALL_LATE] = "late",
					       [WISP_SITE_SYSCALL_EXIT] = "exit" };

	return string_printf("%ssyscall_%s_%s", is_compat(slot) ? "compat_" : "", moments[kind],
			     syscall_kernel_name(slot));
}

static enum meaning meaning_of(const char *call, const struct tep_format_field *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++)
		if (wisp_glob(meanings[i].call, call) &&
		    wisp_glob(meanings[i].type, source->type) &&
		    wisp_glob(meanings[i].name, source->name))
			return meanings[i].meaning;
	return MEANS_NUMBER;
}

static struct kernel_field *add_peeked(kernel_fields *fields, const char *name,
				       struct wisp_type type, u32 number, u32 word)
{
	struct kernel_field *field = kernel_field_add(fields, name, type);

	kernel_step_add(field, WISP_STEP_LOAD, ARGUMENT(number), 0)->mask >>= 64 - 8 * word;
	return field;
}

/* Its size is in the next argument or, for a @peer that the call returns, where that points. */
static void add_socket(kernel_fields *fields, u32 number, u32 word, bool peer)
{
	static const char *const parts[] = { "family", "port", "address" };

	for (u32 part = 0; part < ARRAY_SIZE(parts); part++) {
		struct wisp_type type =
			part == WISP_SOCKET_ADDRESS ? WISP_STRING : WISP_SCALAR_OF(sizeof(u16));
		struct kernel_field *field = add_peeked(fields, parts[part], type, number, word);
		struct wisp_step *step;

		if (peer) {
			kernel_step_add(field, WISP_STEP_GUARD, RESULT, 0);
			kernel_step_add(field, WISP_STEP_ROOM, ROOM, 0);
		}
		step = kernel_step_add(field, peer ? WISP_STEP_READ_PEER : WISP_STEP_READ_SOCKET,
				       ARGUMENT(number + 1), 0);
		step->add = part;
		step->mask = field->steps[0].mask;
	}
}

/* Returns whether the argument has any. */
static bool add_members(kernel_fields *fields, const char *argument, u32 number, u32 slot)
{
	const struct structure *row = structures, *end = row + ARRAY_SIZE(structures);

	while (row < end &&
	       !(string_is(row->call, names[slot]) && string_is(row->argument, argument)))
		row++;
	for (u32 i = 0; row < end && i < MEMBERS_MAX && row->members[i]; i++) {
		u32 size = row->longs ? word_size(slot) : sizeof(u64);
		struct kernel_field *field =
			add_peeked(fields, row->members[i],
				   WISP_SCALAR_OF(size | row->longs * WISP_SCALAR_SIGNED), number,
				   word_size(slot));

		kernel_step_add(field, WISP_STEP_MEMBER, 0, size)->add = i * size;
	}
	return row < end;
}

static void add_number(kernel_fields *fields, const struct tep_format_field *source, u32 number,
		       u32 word)
{
	const char *type = string_after(source->type, "const ") ?: source->type;
	size_t row = 0;

	while (!wisp_glob(types[row].type, type))
		row++;
	kernel_integer_add(fields, source->name, ARGUMENT(number),
			   min(word, types[row].scalar & WISP_SCALAR_SIZE) |
				   (types[row].scalar & WISP_SCALAR_SIGNED));
}

/* Returns whether it reads the caller's memory. */
static bool add_argument(kernel_fields *fields, const struct tep_format_field *source, u32 number,
			 u32 slot, bool peek)
{
	enum meaning meaning = meaning_of(syscall_kernel_name(slot), source);
	u32 word = word_size(slot);

	if (!peek)
		meaning = min(meaning, MEANS_ADDRESS);
	if (meaning == MEANS_NUMBER)
		add_number(fields, source, number, word);
	if (meaning == MEANS_ADDRESS || meaning == MEANS_SOCKET)
		kernel_integer_add(fields, source->name, ARGUMENT(number), word | WISP_SCALAR_HEX);
	if (meaning == MEANS_SOCKET)
		add_socket(fields, number, word, false);
	if (meaning == MEANS_STRING)
		kernel_step_add(add_peeked(fields, source->name, WISP_STRING, number, word),
				WISP_STEP_READ_STRING, 0, 0);
	if (meaning == MEANS_STRINGS)
		kernel_step_add(add_peeked(fields, source->name, KERNEL_SEQUENCE_OF(WISP_STRINGS),
					   number, word),
				WISP_STEP_READ_STRINGS, 0, word);
	return meaning > MEANS_ADDRESS || (peek && add_members(fields, source->name, number, slot));
}

static void add_unnamed_arguments(kernel_fields *fields)
{
	struct kernel_field *field =
		kernel_field_add(fields, "args", WISP_ARRAY_OF(WISP_X64, ARGUMENTS));

	kernel_step_add(field, WISP_STEP_COPY, ARGUMENT(0), ARGUMENTS * sizeof(u64));
}

/* Returns whether any of them reads the caller's memory. */
static bool add_arguments(int tracefs, kernel_fields *fields, u32 slot, bool peek)
{
	const char *model =
		translate(compat_models, is_compat(slot) ? ARRAY_SIZE(compat_models) : 0,
			  syscall_kernel_name(slot));
	autofree char *name = string_printf("syscalls:sys_enter_%s", model);
	autoformat struct tracefs_format format = {};
	bool peeks = false;
	u32 number = 0;

	if (format_read(tracefs, name, &format)) {
		add_unnamed_arguments(fields);
		return false;
	}
	for (const struct tep_format_field *source = format.event->format.fields;
	     source && number < ARGUMENTS; source = source->next)
		if (!string_after(source->name, "__syscall_nr") &&
		    !(source->flags & TEP_FIELD_IS_DYNAMIC))
			peeks |= add_argument(fields, source, number++, slot, peek);
	return peeks;
}

static void add_results(kernel_fields *fields, u32 slot, bool peek)
{
	kernel_integer_add(fields, "ret", RESULT, WISP_S64);
	for (size_t i = 0; peek && i < ARRAY_SIZE(peers); i++)
		if (string_is(peers[i].call, names[slot]))
			add_socket(fields, peers[i].argument, word_size(slot), true);
}

/* The late entry of an exec may read the new program's stack, whose width is not the call's. */
static void allow_any_width(kernel_fields *fields)
{
	vector_for_each(field, fields) {
		if (field->steps[0].kind == WISP_STEP_LOAD)
			field->steps[0].mask = ~0ULL;
		if (field->type.scalar == WISP_STRINGS)
			field->steps[1] =
				(struct wisp_step){ WISP_STEP_READ_ARGV, .from = POINTER_SIZE };
	}
}

int syscall_describe(int tracefs, u32 slot, enum wisp_site_kind kind, bool peek,
		     struct kernel_event *event)
{
	bool peeks = false;

	*event = (struct kernel_event){ .name = syscall_event_name(slot, kind),
					.place = { .kind = kind, .number = slot },
					.launches = slot == __NR_execve };
	if (slot % WISP_SYSCALLS == SYSCALL_UNKNOWN) {
		kernel_integer_add(&event->fields, "id", offsetof(struct wisp_raw_syscall, number),
				   WISP_S32);
		for (u32 other = slot - SYSCALL_UNKNOWN; other < slot; other++)
			if (!names[other])
				*vector_add(&event->more_numbers) = other;
	}
	if (kind == WISP_SITE_SYSCALL_EXIT)
		add_results(&event->fields, slot, peek);
	else
		peeks = add_arguments(tracefs, &event->fields, slot, peek);
	if (kind == WISP_SITE_SYSCALL_LATE && wisp_is_exec(slot))
		allow_any_width(&event->fields);
	return kind == WISP_SITE_SYSCALL_LATE && !peeks ? -ENODATA : 0;
}
