// SPDX-License-Identifier: MIT
/* `wisp doctor`: tries each thing that wisp needs of a host, and starts nothing. */
#include <grp.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/rseq.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/ctf/clock.h"
#include "common/wire/control.h"
#include "core/ioctl.h"
#include "ctl/client.h"
#include "ctl/outcome.h"

#define SHM_WANTED (32 * MIB)
#define DAEMON_PATIENCE_MS 5000
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0"

enum health {
	WORKS,
	LIMITED,
	BROKEN
};
static const char *const verdict_names[] = { "ok", "limited", "broken" };

struct doctor_result {
	enum health verdict;
	struct text detail;
	const char *fix;
};

static __printf(4, 5) void set_result(struct doctor_result *found, enum health verdict,
				      const char *fix, const char *format, ...)
{
	found->verdict = verdict;
	found->fix = fix;
	text_add_arguments(&found->detail, format);
}

static void check_installation(struct doctor_result *found)
{
	static const char *const parts[] = { "bin/wisp-consumerd", "lib/libwisp.so.1" };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		autofree char *path = installed_path(parts[i]);

		if (access(path, R_OK)) {
			set_result(found, BROKEN, "make install", "'%s' is missing", path);
			return;
		}
	}
	set_result(found, WORKS, NULL, "wisp %s, with its daemon and library", WISP_VERSION);
}

static void check_memory(struct doctor_result *found)
{
	struct statvfs shm;

	if (statvfs(WISP_SHM_ROOT, &shm) || access(WISP_SHM_ROOT, W_OK))
		set_result(found, BROKEN, "sudo mount -t tmpfs -o mode=1777 tmpfs " WISP_SHM_ROOT,
			   "cannot write in " WISP_SHM_ROOT ": %s", strerror(errno));
	else if (shm.f_bavail * shm.f_bsize < SHM_WANTED)
		set_result(found, LIMITED, "sudo mount -o remount,size=1G " WISP_SHM_ROOT,
			   WISP_SHM_ROOT " has only %s free, so programs may lose events",
			   show_size(shm.f_bavail * shm.f_bsize).text);
	else
		set_result(found, WORKS, NULL, "%s free for rings",
			   show_size(shm.f_bavail * shm.f_bsize).text);
}

static void check_daemon(struct doctor_result *found)
{
	json_auto_t *status = NULL;
	struct wisp_ctl *ctl;
	int error = client_connect(0, &ctl);

	if (!error) {
		wisp_ctl_set_timeout(ctl, DAEMON_PATIENCE_MS);
		error = ask_json("daemon-status", NULL, &status);
	}
	if (error == -ENOTCONN)
		set_result(found, WORKS, NULL, "not running; the first session starts it");
	else if (error)
		set_result(found, BROKEN,
			   "pgrep -a wisp-consumerd, then kill -CONT or kill that pid", "%s",
			   failure());
	else
		set_result(found, WORKS, NULL, "pid %lld, of user %lld, with %lld sessions",
			   json_get_integer(status, "pid"), json_get_integer(status, "uid"),
			   json_get_integer(status, "sessions"));
}

static void check_leftovers(struct doctor_result *found)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, place_folder(geteuid()).text);
	json_auto_t *result = NULL;
	const char *name;
	size_t count = 0;

	/* With no daemon, every manifest is a dead one's. */
	if (ask_json("list-abandoned", NULL, &result) == -ENOTCONN)
		while ((name = folder_next(folder)))
			count += !!string_after(name, MANIFEST_PREFIX);
	if (count || json_object_size(json_object_get(result, "abandoned")))
		set_result(found, LIMITED, "wisp recover", "a killed daemon left events in memory");
	else
		set_result(found, WORKS, NULL, "none");
}

static void check_rseq(struct doctor_result *found)
{
	if (__rseq_size)
		set_result(found, WORKS, NULL, "probes take the fast path");
	else
		set_result(found, LIMITED, "unset GLIBC_TUNABLES, and run on Linux 4.18 or later",
			   "there is no rseq, so probes take the slower, portable path");
}

static void check_clock(struct doctor_result *found)
{
	autotext struct text offered = {};

	/* The kernel withdraws a counter that it has caught out. */
	file_read(AT_FDCWD, CLOCK_SOURCES "/available_clocksource", KIB, &offered);
	if (ctf_cycles_trusted())
		set_result(found, WORKS, NULL, "the cycle counter");
	else
		set_result(found, LIMITED,
			   strstr(text_string(&offered), "tsc ") ?
				   "echo tsc | sudo tee " CLOCK_SOURCES "/current_clocksource" :
				   NULL,
			   "the kernel does not use the cycle counter, so events take "
			   "CLOCK_MONOTONIC");
}

static void check_group(struct doctor_result *found)
{
	const struct group *tracing = getgrnam(TRACING_GROUP);

	if (!geteuid())
		set_result(found, WORKS, NULL, "root: every program, and the kernel");
	else if (tracing && group_member(tracing->gr_gid))
		set_result(found, WORKS, NULL,
			   "in group tracing: all that root's daemon can, while it runs");
	else
		set_result(found, LIMITED,
			   "sudo wisp ...; or join the group 'tracing', log in again, and have "
			   "root run "
			   "wisp-consumerd",
			   "your own programs only");
}

/* By DKMS or otherwise: modprobe's list has it, perhaps compressed. */
static bool module_is_installed(const char *release)
{
	autofree char *path = string_printf("/lib/modules/%s/modules.dep", release);
	autotext struct text list = {};

	return !file_read(AT_FDCWD, path, 64 * MIB, &list) &&
	       strstr(text_string(&list), "/wisp.ko");
}

static void check_module(struct doctor_result *found)
{
	autofree char *built = NULL, *relative = NULL;
	struct utsname system;

	uname(&system);
	relative = string_printf("kmod/%s/wisp.ko", system.release);
	built = installed_path(relative);
	if (!access(WISP_DEVICE, F_OK))
		set_result(found, WORKS, NULL, "loaded");
	else if (access("/proc/modules", F_OK))
		set_result(found, LIMITED, NULL,
			   "this kernel loads no modules, so its events come through BPF or perf");
	else if (!access(built, R_OK) || module_is_installed(system.release))
		set_result(found, WORKS, NULL, "built; the first kernel session loads it");
	else
		set_result(found, LIMITED,
			   "install linux-headers-$(uname -r); then the package wisp-dkms, or run "
			   "'make kmod'",
			   "not built for this kernel, so its events come through BPF or perf");
}

static int try_perf(u32 type, u64 config, pid_t pid, int cpu)
{
	struct perf_event_attr event = { type, sizeof(event), config, .disabled = true,
					 .exclude_kernel = cpu < 0 };
	autoclose int fd = syscall(SYS_perf_event_open, &event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? errno : 0;
}

static void check_perf(struct doctor_result *found)
{
	int error =
		try_perf(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, -1, max(sched_getcpu(), 0));
	const char *fix = geteuid() ? "sudo wisp ..." : "give the container CAP_PERFMON";

	if (!error)
		set_result(found, WORKS, NULL, "tracepoints and profiles");
	else if (!try_perf(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 0, -1))
		set_result(found, LIMITED, fix,
			   "profiles of your own programs, but no kernel events");
	else
		set_result(found, LIMITED, fix,
			   "no kernel events without the module, and no profiles: %s",
			   strerror(error));
}

static void check_uprobes(struct doctor_result *found)
{
	/* An empty request is refused for what it is, unless it is refused for who sends it. */
	bool allowed = syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &(union bpf_attr){},
			       sizeof(union bpf_attr)) >= 0 ||
		       errno == ENOENT;

	if (access("/sys/bus/event_source/devices/uprobe", F_OK))
		set_result(found, LIMITED, "boot a kernel with CONFIG_UPROBE_EVENTS",
			   "this kernel has none");
	else if (!allowed)
		set_result(found, LIMITED,
			   geteuid() ? "sudo wisp ..." : "give the container CAP_SYS_ADMIN",
			   "they need BPF, which is not allowed here");
	else
		set_result(found, WORKS, NULL, "other programs' functions and USDT probes");
}

static void check_counters(struct doctor_result *found)
{
	int error = try_perf(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0, -1);

	if (error == EACCES || error == EPERM)
		set_result(found, LIMITED, "sudo sysctl kernel.perf_event_paranoid=2",
			   "not allowed");
	else if (error)
		set_result(found, LIMITED, NULL, "this machine has none");
	else
		set_result(found, WORKS, NULL, "available");
}

static const struct {
	const char *name;
	void (*check)(struct doctor_result *found);
} checks[] = {
	{ "installation", check_installation },
	{ "shared memory", check_memory },
	{ "daemon", check_daemon },
	{ "abandoned rings", check_leftovers },
	{ "rseq", check_rseq },
	{ "clock", check_clock },
	{ "rights", check_group },
	{ "kernel module", check_module },
	{ "perf events", check_perf },
	{ "uprobes", check_uprobes },
	{ "hardware counters", check_counters },
};

static int doctor(const char **arguments)
{
	json_auto_t *result = json_object();
	bool broken = false;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct doctor_result found = {};
		const char *verdict;

		checks[i].check(&found);
		verdict = verdict_names[found.verdict];
		broken |= found.verdict == BROKEN;
		say("%-8s %-18s %s", verdict, checks[i].name, found.detail.bytes);
		if (found.fix)
			say("%-27s fix: %s", "", found.fix);
		json_array_append_new(json_get_array(result, "checks"),
				      json_pack("{ss,ss,so,ss?}", "name", checks[i].name, "verdict",
						verdict, "detail", json_text(found.detail.bytes),
						"fix", found.fix));
		text_free(&found.detail);
	}
	outcome_print(result);
	return broken;
}

TABLE_ROW(command, doctor) = {
	.name = "doctor",
	.group = GROUP_HOST,
	.summary = "Say what works on this host, what does not, and what would fix it.",
	.examples = "  wisp doctor\n",
	.page = "install.md",
	.run = doctor,
};
