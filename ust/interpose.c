// SPDX-License-Identifier: MIT
/*
 * Each wrapper passes its call to the next definition, which may be a sanitizer's. A static program
 * has no next definition, so libwisp.a wraps only the functions that are a bare system call.
 */
#include "ust/interpose.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ust/arch.h"
#include "ust/locked.h"
#include "ust/sandbox.h"
#include "ust/system.h"
#include "ust/thread.h"

#define WRAPPER __attribute__((visibility("default"), weak))

/* clang-format off */
/* The function, what it changes, its parameters, and their names. */
#define CONTEXT_CHANGERS(each) \
	each(pthread_setname_np, CONTEXT(procname), (pthread_t whose, const char *name), whose, name) \
	each(setuid, CREDENTIAL_CONTEXTS, (uid_t id), id) \
	each(setgid, CREDENTIAL_CONTEXTS, (gid_t id), id) \
	each(seteuid, CREDENTIAL_CONTEXTS, (uid_t id), id) \
	each(setegid, CREDENTIAL_CONTEXTS, (gid_t id), id) \
	each(setreuid, CREDENTIAL_CONTEXTS, (uid_t real, uid_t used), real, used) \
	each(setregid, CREDENTIAL_CONTEXTS, (gid_t real, gid_t used), real, used) \
	each(setresuid, CREDENTIAL_CONTEXTS, (uid_t real, uid_t used, uid_t saved), real, used, saved) \
	each(setresgid, CREDENTIAL_CONTEXTS, (gid_t real, gid_t used, gid_t saved), real, used, saved) \
	each(unshare, CREDENTIAL_CONTEXTS | NAMESPACE_CONTEXTS, (int flags), flags) \
	each(setns, CREDENTIAL_CONTEXTS | NAMESPACE_CONTEXTS, (int fd, int kind), fd, kind)

#define FUNCTIONS(each) each(syscall) each(prctl) each(clone) each(mlockall) CONTEXT_CHANGERS(each)
/* clang-format on */

#ifdef WISP_ARCHIVE
#define NEXT(name) ((__typeof__(&name))NULL)

bool interpose_all(void)
{
	return false;
}

void *interpose_next_wrapper(const char *name)
{
	return NULL;
}
#else
#include "ust/with/linker/redirect.h"

/* Each is found at its first call, which may come before any constructor. */
#define NEXT_DECLARE(name, ...) static void *next_##name;
#define NEXT(name) ((__typeof__(&name))(READ_ONCE(next_##name) ?: find_next(&next_##name, #name)))

FUNCTIONS(NEXT_DECLARE)

static __noinline void *find_next(void **place, const char *name)
{
	void *function = linker_next(name);

	if (function)
		WRITE_ONCE(*place, function);
	return function;
}

#define CONTEXT_CHANGER(name, contexts, parameters, ...)                                 \
	WRAPPER int name parameters                                                      \
	{                                                                                \
		int result = NEXT(name) ? NEXT(name)(__VA_ARGS__) : with_errno(-ENOSYS); \
                                                                                         \
		if (!result)                                                             \
			thread_contexts_changed(contexts);                               \
		return result;                                                           \
	}

CONTEXT_CHANGERS(CONTEXT_CHANGER)

/* Hidden aliases: if libc was loaded first, a wrapper's public name resolves to libc's function. */
#define OWN_DECLARE(name, ...)                 \
	__asm__(".set own_" #name ", " #name); \
	extern char own_##name[] HIDDEN;
#define REDIRECTION(name, ...) { #name, own_##name, &next_##name },

FUNCTIONS(OWN_DECLARE)
extern char own_vfork[] HIDDEN;

static bool is_libc(const struct link_map *file)
{
	return file_symbol(file, "__libc_start_main");
}

/* This library, or libc if that was loaded first. */
static const struct link_map *first_in_line(void)
{
	const struct link_map *file = linker_files();

	while (file && !file_is_this_helper(file) && !is_libc(file))
		file = file->l_next;
	return file;
}

void *interpose_next_wrapper(const char *name)
{
	const struct link_map *file = linker_definer(first_in_line(), name);

	return file && !is_libc(file) ? file_function(file, name) : NULL;
}

bool interpose_all(void)
{
	const struct redirection all[] = { FUNCTIONS(REDIRECTION){ "vfork", own_vfork,
								   &(void *){ NULL } } };
	const struct link_map *file = first_in_line();

	return file && (file_is_this_helper(file) || redirect(file, all, ARRAY_SIZE(all)));
}
#endif

typedef long passer(const struct syscall *call);

static long pass_to_kernel(const struct syscall *call)
{
	return with_errno(call_kernel(call));
}

static long pass_to_syscall(const struct syscall *call)
{
	const long *with = call->arguments;

	return NEXT(syscall) ? NEXT(syscall)(call->number, with[0], with[1], with[2], with[3],
					     with[4], with[5]) :
			       pass_to_kernel(call);
}

static long pass_to_prctl(const struct syscall *call)
{
	const long *with = call->arguments;

	return NEXT(prctl) ? NEXT(prctl)(with[0], with[1], with[2], with[3], with[4]) :
			     pass_to_kernel(call);
}

static long pass_to_mlockall(const struct syscall *call)
{
	return NEXT(mlockall) ? NEXT(mlockall)(call->arguments[0]) : pass_to_kernel(call);
}

static long confine(const struct syscall *call, passer *pass, struct sandbox sandbox)
{
	long result = pass(call);

	if (result < 0)
		sandbox_cancel(sandbox);
	return result;
}

static long change(const struct syscall *call, passer *pass, u64 contexts)
{
	long result = pass(call);

	if (!result)
		thread_contexts_changed(contexts);
	return result;
}

static long watch_prctl(const struct syscall *call, passer *pass)
{
	int option = call->arguments[0];
	long value = call->arguments[1];

	if (option == PR_SET_NAME)
		return change(call, pass, CONTEXT(procname));
	if (option == PR_SET_SECCOMP && value == SECCOMP_MODE_STRICT)
		return confine(call, pass, sandbox_expect_strict_mode());
	if (option == PR_SET_SECCOMP && value == SECCOMP_MODE_FILTER)
		return confine(call, pass,
			       sandbox_expect_filter((void *)call->arguments[2], false));
	return pass(call);
}

/* libseccomp asks for strict mode with a flag, to learn from the refusal that the call exists. */
static long watch_seccomp(const struct syscall *call, passer *pass)
{
	u32 operation = call->arguments[0], flags = call->arguments[1];

	if (operation == SECCOMP_SET_MODE_STRICT && !flags)
		return confine(call, pass, sandbox_expect_strict_mode());
	if (operation == SECCOMP_SET_MODE_FILTER)
		return confine(call, pass,
			       sandbox_expect_filter((void *)call->arguments[2],
						     flags & SECCOMP_FILTER_FLAG_TSYNC));
	return pass(call);
}

static long watch_mlockall(const struct syscall *call, passer *pass)
{
	int flags = call->arguments[0], saved = errno;
	long result = pass(call);

	if (!result && flags & MCL_CURRENT)
		locked_release_ours();
	if (result && errno == ENOMEM && locked_lock_theirs(flags & MCL_ONFAULT)) {
		errno = saved;
		result = flags & MCL_FUTURE ?
				 pass(&(struct syscall){ SYS_mlockall, { flags & ~MCL_CURRENT } }) :
				 0;
	}
	return result;
}

static long watch_clone(const struct syscall *call, passer *pass)
{
	const u64 *flags = call->number == SYS_clone ? (const u64 *)call->arguments :
						       (const u64 *)call->arguments[0];

	if (system_can_read(flags, sizeof(*flags)))
		thread_expect_clone(*flags);
	return pass(call);
}

static long watch_namespaces(const struct syscall *call, passer *pass)
{
	return change(call, pass, CREDENTIAL_CONTEXTS | NAMESPACE_CONTEXTS);
}

static long watch_credentials(const struct syscall *call, passer *pass)
{
	return change(call, pass, CREDENTIAL_CONTEXTS);
}

static long (*const watchers[])(const struct syscall *call, passer *pass) = {
	[SYS_prctl] = watch_prctl,	     [SYS_seccomp] = watch_seccomp,
	[SYS_mlockall] = watch_mlockall,     [SYS_clone] = watch_clone,
	[SYS_clone3] = watch_clone,	     [SYS_unshare] = watch_namespaces,
	[SYS_setns] = watch_namespaces,	     [SYS_setuid] = watch_credentials,
	[SYS_setgid] = watch_credentials,    [SYS_setreuid] = watch_credentials,
	[SYS_setregid] = watch_credentials,  [SYS_setresuid] = watch_credentials,
	[SYS_setresgid] = watch_credentials,
};

static __always_inline bool is_watched(unsigned long number)
{
	return number < ARRAY_SIZE(watchers) && watchers[number];
}

static __noinline long watch(long number, long a, long b, long c, long d, long e, long f)
{
	struct syscall call = { number, { a, b, c, d, e, f } };

	return is_watched(number) ? watchers[number](&call, pass_to_syscall) :
				    pass_to_syscall(&call);
}

/*
 * Like libc's, these wrappers take as many arguments as there could be. Programs wait for locks in
 * syscall(), so this one names its arguments: it can then end in a tail call, and stay out of the
 * stacks that are sampled meanwhile.
 */
WRAPPER long wrap_syscall(long number, long a, long b, long c, long d, long e,
			  long f) __asm__("syscall");

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	__typeof__(&syscall) next = is_watched(number) ? NULL : NEXT(syscall);

	return next ? next(number, a, b, c, d, e, f) : watch(number, a, b, c, d, e, f);
}

WRAPPER int prctl(int option, ...)
{
	struct syscall call = { SYS_prctl, { option } };
	va_list rest;

	va_start(rest, option);
	for (size_t i = 1; i < ARRAY_SIZE(call.arguments) - 1; i++)
		call.arguments[i] = va_arg(rest, long);
	va_end(rest);
	return watch_prctl(&call, pass_to_prctl);
}

WRAPPER int mlockall(int flags)
{
	return watch_mlockall(&(struct syscall){ SYS_mlockall, { flags } }, pass_to_mlockall);
}

WRAPPER int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	bool is_vfork =
		(flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == (CLONE_VM | CLONE_VFORK);
	void *parent_id, *storage, *child_id;
	va_list rest;
	int result;

	va_start(rest, argument);
	parent_id = va_arg(rest, void *);
	storage = va_arg(rest, void *);
	child_id = va_arg(rest, void *);
	va_end(rest);
	if (is_vfork)
		thread_set_vforked(true);
	else
		thread_expect_clone(flags);
	if (NEXT(clone))
		result =
			NEXT(clone)(function, stack, flags, argument, parent_id, storage, child_id);
	else if (!function || !stack)
		result = with_errno(-EINVAL);
	else
		result = with_errno(arch_clone(function, (uintptr_t)stack & -16UL, (u32)flags,
					       argument, parent_id, storage, child_id));
	if (is_vfork)
		thread_set_vforked(false);
	return result;
}
