// SPDX-License-Identifier: MIT
/* `wisp record`: one session, for as long as a command runs. It ends with this process. */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/signals.h"
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/record/launch.h"
#include "ctl/record/wish.h"
#include "ctl/session/resources.h"
#include "ctl/session/subject.h"

#define LIVE_NS (20 * MILLISECOND)
#define PROCESS_POLL_MS 100 /* where the kernel has no pidfd */

static char *output, *duration_text, *pid_text, *clock_name;
static int whole_machine, live;
static int
	scratch; /* for `wisp watch`, whose trace is deleted and so must not become the last one */

static const struct poptOption options[] = {
	OPTION_TEXT("output", 'o', &output, "DIR|URL", "where the trace goes"),
	OPTION_TEXT("duration", 'd', &duration_text, "DURATION", "stop after this long"),
	OPTION_TEXT("pid", 'p', &pid_text, "PID", "a running process"),
	OPTION_FLAG("all", 'a', &whole_machine, "the whole machine"),
	OPTION_TABLE(wish_options),
	OPTION_FLAG("live", 0, &live, "flush every 20 ms, for 'wisp view --follow'"),
	OPTION_FLAG("quiet", 'q', &want_quiet, "no summary at the end, only warnings"),
	OPTION_TEXT("clock", 0, &clock_name, "cycles|monotonic",
		    "by default cycles, where they are trusted"),
	OPTION_FLAG("scratch", 0, &scratch, NULL),
	OPTION_TABLE(resource_options),
	OPTION_TABLE(destination_options),
	POPT_TABLEEND,
};

struct recording {
	char *session;
	u64 duration;
	u64 attached; /* the pid of -p */
	u64 scope;
	struct launch launch;
	int signals;
	int status; /* the command's, once it has ended; else -1 */
};

static void recording_free(struct recording *recording)
{
	launch_free(&recording->launch);
	cleanup_close(&recording->signals);
	free(recording->session);
}

static int check_target(struct recording *recording, const char **command)
{
	int error = duration_text ? parse_duration(duration_text, SECOND, &recording->duration) : 0;

	if (!error && pid_text)
		error = parse_number(pid_text, INT32_MAX, &recording->attached);
	if (error)
		return error;
	if (!pid_text && !whole_machine && !*command)
		return fail(-EINVAL,
			    "say what to record: -- COMMAND, -p PID, or -a for the whole machine");
	if (pid_text && (whole_machine || *command))
		return fail(-EINVAL, "-p goes with neither -a nor a command");
	if (pid_text && (!recording->attached || (kill(recording->attached, 0) && errno == ESRCH)))
		return fail(-ESRCH, "there is no process %s", pid_text);
	return 0;
}

static json_t *target_json(struct recording *recording)
{
	const struct launch *launch = &recording->launch;

	if (whole_machine)
		return json_object();
	if (recording->attached)
		return json_pack("{sI}", "pid", recording->attached);
	arc4random_buf(&recording->scope, sizeof(recording->scope));
	recording->scope = recording->scope >> 1 | 1;
	return json_pack("{si,sb,so,sI,sb}", "pid", launch->pid, "launched", true, "program",
			 json_text(launch->program), "scope", recording->scope, "helpers",
			 wish_has_helpers());
}

static int create_session(struct recording *recording)
{
	json_auto_t *name = json_text(
		recording->launch.program ? basename(recording->launch.program) : "record");
	json_auto_t *session = NULL;
	json_t *destination;
	int error = check_utf8(clock_name) ?:
			    destination_json(output, json_string_value(name), &destination);

	if (error)
		return error;
	session = json_pack("{ss,sb,so,so,sI,ss*}", "name", recording->session, "transient", true,
			    "output", destination, "target", target_json(recording),
			    "live_timer_ns", live ? LIVE_NS : 0, "clock", clock_name);
	return resources_describe(session)			   ?:
		       client_connect(WISP_CTL_START_DAEMON, NULL) ?:
		       ask("create", json_incref(session), NULL);
}

static int begin(struct recording *recording)
{
	json_auto_t *started = NULL, *environment = json_object();
	autofree char *scopes = NULL;
	int error = (recording->launch.pid ? wish_preload(environment) : 0)	   ?:
			    create_session(recording)				   ?:
			    wish_enable(recording->session, recording->launch.pid) ?:
			    ask_session("start", recording->session, NULL, &started);

	if (error)
		return error;
	if (!scratch)
		current_set_trace(session_url(started));
	if (!recording->launch.pid) {
		complain("recording%s", recording->duration ? "" : "; press Ctrl-C to stop");
		return 0;
	}
	/* An outer `wisp record` keeps its claim. */
	scopes = string_printf("%llu%s%s", recording->scope, getenv("WISP_SCOPE") ? "," : "",
			       getenv("WISP_SCOPE") ?: "");
	if (recording->scope)
		json_object_set_new(environment, "WISP_SCOPE", json_text(scopes));
	if (getenv("WISP_HOME") && *getenv("WISP_HOME") && *getenv("WISP_HOME") != '/') {
		autofree char *home = home_path("");

		json_object_set_new(environment, "WISP_HOME", json_text(home));
	}
	/* Otherwise a program built with AddressSanitizer refuses to start beside a preload. */
	if (json_object_get(environment, "LD_PRELOAD"))
		json_object_set_new(
			environment, "ASAN_OPTIONS",
			json_sprintf("verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""));
	json_object_update(environment, json_object_get(started, "environment"));
	launch_release(&recording->launch, environment);
	return 0;
}

/* Returns whether the recording is over. The terminal signals the command by itself. */
static bool take_signal(struct recording *recording)
{
	struct signalfd_siginfo signal;
	pid_t child = recording->launch.pid;
	int status;

	if (read(recording->signals, &signal, sizeof(signal)) != sizeof(signal))
		return false;
	if (!child)
		return signal.ssi_signo != SIGCHLD;
	if (signal.ssi_signo != SIGCHLD && signal.ssi_code != SI_KERNEL)
		kill(child, signal.ssi_signo);
	if (waitpid(child, &status, WNOHANG) != child)
		return false;
	recording->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

static void wait_for_end(struct recording *recording)
{
	autoclose int process =
		recording->attached ? syscall(SYS_pidfd_open, recording->attached, 0) : -1;
	u64 deadline = recording->duration ? now_ns(CLOCK_MONOTONIC) + recording->duration : -1ULL;
	struct pollfd fds[] = { { recording->signals, POLLIN },
				{ process, POLLIN },
				{ -1, POLLRDHUP } };
	struct wisp_ctl *ctl;

	/* A command runs to its end even if the daemon does not. */
	if (!recording->launch.pid && !client_connect(0, &ctl))
		fds[2].fd = wisp_ctl_fd(ctl);
	for (u64 now; (now = now_ns(CLOCK_MONOTONIC)) < deadline;) {
		bool must_look = recording->attached && process < 0;
		struct timespec rest = timespec_of(min(
			deadline - now, must_look ? PROCESS_POLL_MS * MILLISECOND : 3600 * SECOND));

		ppoll(fds, ARRAY_SIZE(fds), &rest, NULL);
		if (fds[1].revents || fds[2].revents ||
		    (fds[0].revents && take_signal(recording)) ||
		    (must_look && kill(recording->attached, 0) && errno == ESRCH))
			return;
	}
}

static void summarise(const json_t *session)
{
	autofree char *totals = outcome_totals(session);
	const char *url = session_url(session);
	const char *quote = url[strcspn(url, " \"$&;()<>|*?\\`")] ? "'" : "";

	outcome_warn(session);
	if (want_json)
		json_print(session);
	if (want_quiet)
		return;
	complain("recorded %s, in %s", totals, url);
	if (json_get_integer(session, "events"))
		complain("next: wisp report %s %s%s%s, or wisp view", wish_report(), quote, url,
			 quote);
	else if (!json_array_size(json_object_get(session, "problems")))
		complain("nothing fired; 'wisp record --help' shows what else can be recorded");
}

static int record(const char **command)
{
	__attribute__((cleanup(recording_free))) struct recording recording = {
		string_printf("record-%d-%04x", getpid(), arc4random() & 0xffff), .launch.gate = -1,
		.signals = -1, .status = -1
	};
	json_auto_t *session = NULL;
	sigset_t taken = ending_signals(), before;
	int error = check_target(&recording, command) ?:
			    wish_complete(command_find("record"), *command);

	if (error)
		return error;
	/* `wisp watch` runs it as /proc/self/exe, and leaves it out by its name. */
	if (scratch)
		prctl(PR_SET_NAME, "wisp");
	sigaddset(&taken, SIGQUIT);
	sigaddset(&taken, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &taken, &before);
	recording.signals = signalfd(-1, &taken, SFD_CLOEXEC);
	error = *command ? launch_prepare(&recording.launch, command, &before) : 0;
	if (error) {
		complain("%s", failure());
		return error == -ENOENT ? 127 : 126;
	}
	error = begin(&recording);
	if (error)
		return error;
	wait_for_end(&recording);
	error = ask_session("destroy", recording.session, NULL, &session);
	if (!error)
		summarise(session);
	/* -d ends the recording, and never the command. */
	while (recording.launch.pid && recording.status < 0)
		take_signal(&recording);
	return error ?: max(recording.status, 0);
}

TABLE_ROW(command, record) = {
	.name = "record",
	.group = GROUP_RECORD,
	.summary = "Record a command, a process or the whole machine into a trace.",
	.usage = "[OPTION]... (-- COMMAND... | -p PID | -a)",
	.details = "Asked for nothing in particular, it takes the program's own probes and, where "
		   "it may, scheduling and system calls. It exits with the command's status, and "
		   "ends with a summary on standard error. Without a command it runs until "
		   "Ctrl-C, --duration or the end of the process.",
	.examples = "  wisp record -- ./server\n"
		    "  wisp record --with malloc -o /tmp/sort -- sort big.txt\n"
		    "  wisp record -u 'shop:*' --filter 'qty > 10' -- ./shop\n"
		    "  wisp record -k 'sched_*' --syscall=openat,read -a -d 10s\n",
	.page = "record.md",
	.options = options,
	.arguments = "COMMAND",
	.max_arguments = ANY_NUMBER,
	.options_first = true,
	.run = record,
};
