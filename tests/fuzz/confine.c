// SPDX-License-Identifier: MIT
#include "tests/fuzz/confine.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRUNCATE (1ULL << 14) /* newer than Debian 12's headers */

/* What each version of Landlock can forbid: all rights up to its latest, but for reading. */
static u64 rights_of(long version)
{
	u64 latest = version >= 3 ? TRUNCATE :
		     version == 2 ? LANDLOCK_ACCESS_FS_REFER :
				    LANDLOCK_ACCESS_FS_MAKE_SYM;

	return (2 * latest - 1) & ~(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
}

static void allow(int rules, const char *path, u64 rights)
{
	autoclose int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH,
		&(struct landlock_path_beneath_attr){ rights, fd }, 0);
}

bool confine_files(const char *const *folders, size_t count)
{
	struct landlock_ruleset_attr handled = { rights_of(
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION)) };
	autoclose int rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	Dl_info loader = {};

	for (size_t i = 0; i < count; i++)
		allow(rules, folders[i], handled.handled_access_fs & ~LANDLOCK_ACCESS_FS_EXECUTE);
	allow(rules, "/dev/null", LANDLOCK_ACCESS_FS_WRITE_FILE);
	dladdr((void *)getauxval(AT_BASE), &loader);
	allow(rules, loader.dli_fname, LANDLOCK_ACCESS_FS_EXECUTE);
	allow(rules, "/usr/bin/llvm-symbolizer", LANDLOCK_ACCESS_FS_EXECUTE);
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !syscall(SYS_landlock_restrict_self, rules, 0);
}

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

#define NEVER(call) SKIP_UNLESS(call, 1), REFUSE
#define ONLY_WITH(call, argument, value) \
	SKIP_UNLESS(call, 4), LOAD(args[argument]), SKIP_UNLESS(value, 1), ALLOW, REFUSE

bool confine_calls(void)
{
	struct sock_filter steps[] = {
		LOAD(nr),
		NEVER(SYS_connect),
		NEVER(SYS_tkill),
		NEVER(SYS_rt_sigqueueinfo),
		NEVER(SYS_pidfd_send_signal),
		ONLY_WITH(SYS_kill, 1, 0),
		ONLY_WITH(SYS_tgkill, 0, getpid()),
		ONLY_WITH(SYS_socket, 0, AF_NETLINK),
		ALLOW,
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			&(struct sock_fprog){ ARRAY_SIZE(steps), steps });
}
