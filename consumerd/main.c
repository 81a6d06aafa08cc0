// SPDX-License-Identifier: MIT
/* wisp-consumerd: one for each user and WISP_HOME. */
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/signals.h"
#include "common/base/units.h"
#include "common/command/command.h"
#include "common/proc/process.h"
#include "common/wire/control.h"
#include "consumerd/control/parallel.h"
#include "consumerd/control/server.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/trigger.h"
#include "consumerd/sink/network/sender.h"
#include "consumerd/source/source.h"

#define LOCK_TRIES 100
#define DESCRIPTORS_MIN 64

static int on_demand;
static char *idle;
static struct watch *signals;

static const struct poptOption options[] = {
	OPTION_FLAG("on-demand", 0, &on_demand,
		    "close standard output once ready, and leave after an idle minute"),
	OPTION_TEXT("idle", 0, &idle, "DURATION", "leave after this long without a session"),
	POPT_TABLEEND,
};

/* A user can truncate a file that we have mapped. Its pages then read as zeros. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uintptr_t size = getpagesize();
	int saved = errno;

	if (info->si_code != BUS_ADRERR ||
	    mmap((void *)((uintptr_t)info->si_addr & -size), size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		abort();
	errno = saved;
}

static void on_signal(void *unused)
{
	loop_quit();
}

static void set_up_process(void)
{
	struct sigaction bus_error = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
	sigset_t ending = ending_signals();

	sigprocmask(SIG_SETMASK, &ending, NULL);
	signals = loop_watch(signalfd(-1, &ending, SFD_CLOEXEC), on_signal, NULL);
	sigaction(SIGBUS, &bus_error, NULL);
	umask(022);
	/*
	 * malloc_trim() cannot shrink other arenas, which short-lived threads would
	 * fill in turn.
	 */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 1 << 20); /* so that symbol tables go back to the kernel */
}

static int check_descriptors(u64 limit)
{
	if (limit < DESCRIPTORS_MIN)
		return fail(-EMFILE,
			    "the daemon may open %llu files, and needs %d; raise 'ulimit -Hn'",
			    limit, DESCRIPTORS_MIN);
	return 0;
}

/* Only root can. Moving it is one step, whatever its owner does meanwhile. */
static int evict(const char *path)
{
	autofree char *aside = string_printf("%s.evicted-%08x", path, arc4random());

	if (rename(path, aside))
		return -errno;
	folder_remove(AT_FDCWD, aside);
	return 0;
}

/* The lock on the folder says that its daemon runs. One that leaves may remove the folder. */
static int take_folder(const char *path)
{
	for (int try = 0; try < LOCK_TRIES; try++) {
		autoclose int fd = -1;
		struct stat status;

		if (mkdir(path, wisp_folder_mode(geteuid())) && errno != EEXIST)
			return fail_errno("cannot make '%s'", path);
		if (lstat(path, &status))
			continue;
		if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
			if (!evict(path))
				continue;
			return fail(-EACCES, "'%s' was put there by user %u; have it removed", path,
				    status.st_uid);
		}
		fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB))
			return fail(-EALREADY,
				    "a daemon is already running; see 'wisp daemon status'");
		if (fd >= 0 && !fstat(fd, &status) && status.st_nlink) {
			fchmod(fd, wisp_folder_mode(geteuid()));
			return steal_fd(fd);
		}
	}
	return fail(-EAGAIN, "'%s' keeps being removed", path);
}

/* From here on, nobody is listening: standard error goes to a file, for the sake of crashes. */
static void detach(int folder)
{
	autoclose int log = openat(folder, "log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	dup2(log < 0 ? null : log, STDERR_FILENO);
	dup2(null, STDOUT_FILENO);
}

static void shut_down(int folder)
{
	struct stat log;

	server_stop();
	triggers_shut_down();
	while (!cds_list_empty(&sessions))
		session_destroy(cds_list_first_entry(&sessions, struct session, link), NULL);
	senders_shut_down();
	table_for_each(source, source)
		if (source->shut_down)
			source->shut_down();
	if (!fstatat(folder, "log", &log, 0) && !log.st_size)
		unlinkat(folder, "log", 0);
	rmdir(place_folder(geteuid()).text);
}

static int serve(void)
{
	autoclose int folder = take_folder(place_folder(geteuid()).text);
	u64 idle_ns = on_demand ? 60 * SECOND : 0;
	int error = min(folder, 0) ?: idle ? parse_duration(idle, SECOND, &idle_ns) : 0;

	if (!error && chdir("/"))
		error = fail_errno("cannot leave the working folder");
	table_for_each(source, source)
		error = error ?: source->start_up ? source->start_up() : 0;
	error = error ?: server_start(idle_ns);
	if (error)
		return error;
	triggers_start_up();
	if (on_demand)
		detach(folder);
	loop_run();
	shut_down(folder);
	return 0;
}

static int run(const char **arguments)
{
	int error;

	ctf_clock_start_measuring();
	set_up_process();
	placement_start_up(on_demand);
	parallel_start_up();
	error = check_descriptors(process_prepare_daemon()) ?: serve();
	loop_remove(signals);
	/* Two commands may both start one. The loser has nothing to report. */
	return on_demand && error == -EALREADY ? 1 : error;
}

static const struct command program = {
	.name = "wisp-consumerd",
	.summary = "Keep a user's sessions, and drain their rings into traces.",
	.usage = "[OPTION]...",
	.details = "'wisp' starts one when it needs it. Run it yourself, as root, to serve the "
		   "members of group 'tracing' for good. It stays in the foreground and listens "
		   "only on a Unix socket. On SIGTERM it finishes every session's trace.",
	.examples = "  wisp-consumerd\n  WISP_HOME=/tmp/trial wisp-consumerd --idle 10m\n",
	.page = "sessions.md",
	.options = options,
	.run = run,
};

int main(int argc, const char **argv)
{
	return command_main(&program, argv);
}
