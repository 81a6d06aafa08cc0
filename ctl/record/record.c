// SPDX-License-Identifier: MIT
/* `wisp record`: one session, for as long as a command runs. It ends with this process. */
#include "ctl/record/record.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/signals.h"
#include "common/proc/cgroup_folder.h"
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/record/flight.h"
#include "ctl/record/launch.h"
#include "ctl/record/orphans.h"
#include "ctl/record/plan.h"
#include "ctl/record/relay.h"
#include "ctl/session/counts.h"
#include "ctl/session/resources.h"
#include "ctl/session/subject.h"

#define LIVE_NS (20 * MILLISECOND)
#define PROCESS_POLL_NS (100 * MILLISECOND) /* for a cgroup, or where the kernel has no pidfd */
#define LINGER_NS (100 * MILLISECOND)	    /* for a descendant that ends along with the command */
#define FOLDER_TRIES 1000
#define NEVER (-1ULL)

static char *output, *duration_text, *pid_text, *cgroup_text;
static int whole_host, live, wait_all;
/* For `wisp watch`, whose trace is deleted and so must not become the last one. */
static bool scratch;
static u64 live_period = LIVE_NS;

const struct poptOption record_options[] = {
	OPTION_TEXT("duration", 'd', &duration_text, "DURATION", "stop after this long"),
	OPTION_TEXT("pid", 'p', &pid_text, "PID", "a running process"),
	OPTION_TEXT("cgroup", 0, &cgroup_text, "PATH", "a container or service, by its cgroup"),
	OPTION_FLAG("all", 'a', &whole_host, "the whole machine"),
	OPTION_FLAG("wait-all", 0, &wait_all,
		    "go on until the command's last descendant has ended"),
	OPTION_TABLE(plan_options),
	OPTION_TABLE(resource_options),
	POPT_TABLEEND,
};

static const struct poptOption options[] = {
	OPTION_TEXT("output", 'o', &output, "DIR|URL", "where the trace goes"),
	OPTION_TABLE(record_options),
	OPTION_TABLE(plan_filter_options),
	OPTION_TABLE(count_options),
	OPTION_TABLE(flight_options),
	OPTION_FLAG("live", 0, &live, "flush every 20 ms, for 'wisp view --follow'"),
	OPTION_FLAG("quiet", 'q', &want_quiet, "no summary at the end, only warnings"),
	OPTION_TABLE(destination_options),
	POPT_TABLEEND,
};

struct recording {
	char *session;
	u64 duration;
	u64 attached; /* the pid of -p */
	struct cgroup_folder cgroup;
	u64 scope;
	struct launch launch;
	struct relay relay;
	struct orphans orphans;
	sigset_t taken; /* the signals that it blocks and reads */
	int signals;
	int status; /* the command's as from wait(), once it has ended; else -1 */
};

static void recording_free(struct recording *recording)
{
	cgroup_close(&recording->cgroup);
	launch_free(&recording->launch);
	relay_stop(&recording->relay);
	cleanup_close(&recording->signals);
	free(recording->orphans.strangers.items);
	free(recording->session);
}

static int check_target(struct recording *recording, const char **command)
{
	int error = duration_text ? parse_duration(duration_text, SECOND, &recording->duration) : 0;

	error = error ?: option_count(pid_text, &recording->attached);
	if (error)
		return error;
	if (!pid_text && !cgroup_text && !whole_host && !*command)
		return fail(-EINVAL, "say what to record: -- COMMAND, -p PID, --cgroup PATH, or -a "
				     "for the whole machine");
	if (cgroup_text && (pid_text || whole_host))
		return fail(-EINVAL, "--cgroup goes with neither -p nor -a");
	if (pid_text && (whole_host || *command))
		return fail(-EINVAL, "-p goes with neither -a nor a command");
	if (live && flight_wanted())
		return fail(-EINVAL, "--snapshot and --live do not go together");
	if (wait_all && !*command)
		return fail(-EINVAL, "--wait-all goes with a command");
	if (pid_text && (!recording->attached || (kill(recording->attached, 0) && errno == ESRCH)))
		return fail(-ESRCH, "there is no process %s", pid_text);
	if (!cgroup_text)
		return 0;
	plan_want_cgroups();
	return cgroup_open(cgroup_text, &recording->cgroup) ?: check_utf8(recording->cgroup.path);
}

/* With a cgroup, a command only says for how long. */
static bool records_command(const char **command)
{
	return *command && !cgroup_text;
}

static struct target_spec target_of(struct recording *recording)
{
	const struct launch *launch = &recording->launch;

	if (cgroup_text)
		return (struct target_spec){ .cgroup = string_copy(recording->cgroup.path),
					     .cgroup_id = recording->cgroup.id };
	if (whole_host || recording->attached)
		return (struct target_spec){ recording->attached };
	arc4random_buf(&recording->scope, sizeof(recording->scope));
	recording->scope = recording->scope >> 1 | 1;
	return (struct target_spec){ launch->pid, true, string_copy(launch->program),
				     recording->scope, plan_has_helpers() };
}

static int create_session(struct recording *recording)
{
	json_auto_t *name = json_text(
		recording->launch.program ? basename(recording->launch.program) : "record");
	automessage struct message message = { .name = string_copy(recording->session),
					       .transient = true };
	struct output_spec **destination =
		flight_wanted() ? vector_add(&message.snapshot_outputs) : &message.output;
	int error;

	message.mode = flight_wanted() ? MODE_SNAPSHOT : MODE_NORMAL;
	message.live_ns = live ? live_period : 0;
	message.target_spec = target_of(recording);
	*destination = model_new(&output_model);
	*vector_add(&message.tracer_pids) = getpid();
	if (recording->relay.detector)
		*vector_add(&message.tracer_pids) = recording->relay.detector;
	if (scratch)
		*vector_add(&message.tracer_pids) = getppid();
	error = destination_parse(output, json_string_value(name), *destination);
	error = error ?: resources_parse(&message.settings);
	error = error ?: client_connect(WISP_CTL_START_DAEMON, NULL);
	return error ?: ask("create", &message);
}

/* Another `wisp record` may take the default folder first, and then this one takes the next. */
static int create_in_free_folder(struct recording *recording)
{
	int error, tries = output ? 1 : FOLDER_TRIES;

	do
		error = create_session(recording);
	while (error == -ENOTEMPTY && --tries);
	return error;
}

/* Only once the session runs: until then a signal ends wisp, and the command that waits for it. */
static int take_signals(struct recording *recording, const char **command)
{
	recording->taken = ending_signals();
	sigaddset(&recording->taken, SIGQUIT);
	if (*command)
		sigfillset(&recording->taken);
	sigprocmask(SIG_BLOCK, &recording->taken, NULL);
	recording->signals = signalfd(-1, &recording->taken, SFD_CLOEXEC);
	return recording->signals < 0 ? fail_errno("cannot wait for signals") : 0;
}

static int begin(struct recording *recording, const char **command)
{
	const char *outer_scopes = getenv("WISP_SCOPE"), *typed_home = getenv("WISP_HOME");
	autofree char *home = home_path("");
	autostrings string_list environment = {};
	automessage struct message started = {};
	int error = records_command(command) ? plan_preload(&environment) : 0;

	if (!error && *command)
		error = relay_start(&recording->relay, command);
	error = error ?: create_in_free_folder(recording) ?: plan_enable(recording->session);
	error = error ?: ask_session("start", recording->session, &started);
	error = error ?: flight_arm(recording->session);
	error = error ?: plan_check_served(&started.spec) ?: take_signals(recording, command);
	if (error)
		return error;
	if (!scratch && !flight_wanted())
		current_set_trace(session_url(&started.spec));
	if (!recording->launch.pid) {
		complain("recording%s", recording->duration ? "" : "; press Ctrl-C to stop");
		return 0;
	}
	/* An outer `wisp record` keeps its claim. */
	if (recording->scope)
		*vector_add(&environment) =
			string_printf("WISP_SCOPE=%llu%s%s", recording->scope,
				      outer_scopes ? "," : "", outer_scopes ?: "");
	if (typed_home && *typed_home && *typed_home != '/')
		*vector_add(&environment) = string_printf("WISP_HOME=%s", home);
	vector_for_each(variable, &started.environment)
		strings_add(&environment, *variable);
	orphans_adopt();
	launch_release(&recording->launch, &environment);
	launch_close_pipes(want_json);
	return 0;
}

static void reap(struct recording *recording)
{
	int status;

	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (ended != recording->launch.pid || recording->status >= 0)
			continue;
		if (WIFSTOPPED(status)) {
			relay_suspend(&recording->relay, WSTOPSIG(status), ended);
			continue;
		}
		recording->status = status;
		relay_pass_last(&recording->relay, ended);
		relay_stop(&recording->relay);
	}
}

static bool command_runs(const struct recording *recording)
{
	return recording->launch.pid && recording->status < 0;
}

/* Returns whether it tells wisp to stop. While there is a command, every signal is for that. */
static bool take_signal(struct recording *recording)
{
	sigset_t ending = ending_signals();
	siginfo_t signal;

	if (sigtimedwait(&recording->taken, &signal, &(struct timespec){}) < 0)
		return false;
	if (signal.si_signo == SIGCHLD)
		reap(recording);
	else if (command_runs(recording))
		relay_pass(&recording->relay, &signal, recording->launch.pid);
	else
		return signal.si_signo == SIGQUIT || sigismember(&ending, signal.si_signo);
	return false;
}

static u64 time_after(u64 duration)
{
	return duration ? now_ns(CLOCK_MONOTONIC) + duration : NEVER;
}

/* The first of @fds is for signals. Returns false at the deadline, or when told to stop. */
static bool await_event(struct recording *recording, struct pollfd *fds, int count, u64 deadline,
			u64 at_most)
{
	u64 now = now_ns(CLOCK_MONOTONIC);
	struct timespec rest = timespec_of(min(deadline - now, at_most));

	if (now >= deadline)
		return false;
	ppoll(fds, count, &rest, NULL);
	return !fds[0].revents || !take_signal(recording);
}

static bool await_signal(struct recording *recording, u64 deadline)
{
	return await_event(recording, &(struct pollfd){ recording->signals, POLLIN }, 1, deadline,
			   3600 * SECOND);
}

static bool target_is_gone(const struct recording *recording)
{
	return cgroup_text ? cgroup_is_removed(&recording->cgroup) :
			     kill(recording->attached, 0) && errno == ESRCH;
}

/* Without a command, the recording also ends with its process or cgroup, or with the daemon. */
static void wait_for_process(struct recording *recording)
{
	autoclose int process =
		recording->attached ? syscall(SYS_pidfd_open, recording->attached, 0) : -1;
	bool must_look = cgroup_text || (recording->attached && process < 0);
	u64 deadline = time_after(recording->duration);
	struct pollfd fds[] = { { recording->signals, POLLIN },
				{ process, POLLIN },
				{ -1, POLLRDHUP } };
	struct wisp_ctl *ctl;

	if (!client_connect(0, &ctl))
		fds[2].fd = wisp_ctl_fd(ctl);
	while (await_event(recording, fds, ARRAY_SIZE(fds), deadline,
			   must_look ? PROCESS_POLL_NS : 3600 * SECOND))
		if (fds[1].revents || fds[2].revents || (must_look && target_is_gone(recording)))
			return;
}

/* Gives the descendants that the end of the recording leaves behind unasked, or NULL. */
static json_t *wait_for_command(struct recording *recording)
{
	u64 deadline = time_after(recording->duration);

	while (command_runs(recording))
		if (!await_signal(recording, deadline))
			return NULL;
	if (!wait_all)
		deadline = time_after(LINGER_NS);
	while (orphans_remain(&recording->orphans))
		if (!await_signal(recording, deadline))
			return wait_all ? NULL : orphans_json(&recording->orphans);
	return NULL;
}

static void summarise(const struct message *session, json_t *outliving)
{
	autofree char *totals = outcome_totals(&session->counts);
	const char *url = flight_wanted() ? flight_summarise(session) : session_url(&session->spec);
	autotext struct text word = {};

	if (url && flight_wanted())
		current_set_trace(url);
	text_add_word(&word, url ?: "");
	outcome_warn(&session->spec);
	orphans_warn(outliving);
	json_object_set_new(session->json, "outliving", json_incref(outliving) ?: json_array());
	if (want_json)
		json_print(session->json);
	if (want_quiet || !url)
		return;
	if (!flight_wanted())
		complain("recorded %s, in %s", totals, url);
	if (session->events || flight_wanted())
		complain("next: wisp report %s %s, or wisp view", plan_report(), word.bytes);
	else if (!session->problems.count)
		complain("'wisp record --help' shows what else can be recorded");
}

/* A shell leaves a loop or a script at Ctrl-C only if its child has died of that. */
static int end_as(int status)
{
	sigset_t ending = ending_signals();

	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WTERMSIG(status) == SIGINT) {
		fflush(stdout);
		signal(SIGINT, SIG_DFL);
		raise(SIGINT);
		sigprocmask(SIG_UNBLOCK, &ending, NULL);
	}
	return 128 + WTERMSIG(status);
}

static int record(const char **command)
{
	__attribute__((cleanup(recording_free))) struct recording recording = {
		string_printf("record-%d-%04x", getpid(), arc4random() & 0xffff), .launch.gate = -1,
		.signals = -1, .status = -1
	};
	automessage struct message session = {};
	json_auto_t *outliving = NULL;
	int error = check_target(&recording, command) ?:
			    flight_check()	      ?:
			    plan_complete(command_find("record"), records_command(command),
					  recording.attached);

	if (error)
		return error;
	orphans_note_strangers(&recording.orphans);
	error = *command ? launch_prepare(&recording.launch, command) : 0;
	if (error) {
		complain("%s", failure());
		return error == -ENOENT ? 127 : 126;
	}
	signal(SIGCHLD, SIG_DFL);
	error = begin(&recording, command);
	if (error)
		return error;
	reap(&recording); /* A signal may have ended the command while it waited. */
	if (*command)
		outliving = wait_for_command(&recording);
	else
		wait_for_process(&recording);
	error = flight_land(recording.session) ?:
						 ask_session("destroy", recording.session, &session);
	if (!error)
		summarise(&session, outliving);
	/* -d ends the recording, and never the command. */
	while (command_runs(&recording))
		await_signal(&recording, NEVER);
	return error ?: *command ? end_as(recording.status) : 0;
}

bool record_has_process(void)
{
	return pid_text;
}

int record_scratch(const char *folder, u64 period, const char **command)
{
	output = string_copy(folder);
	live_period = period;
	live = want_quiet = 1;
	scratch = true;
	whole_host |= !pid_text && !cgroup_text && !*command;
	want_json = false;
	return record(command);
}

TABLE_ROW(command, record) = {
	.name = "record",
	.group = GROUP_RECORD,
	.summary = "Record a command, a process, a cgroup or the whole machine.",
	.usage = "[OPTION]... (-- COMMAND... | -p PID | --cgroup PATH | -a)",
	.details = "Asked for nothing in particular, it takes the program's own probes and, where "
		   "it may, scheduling and system calls. It exits with the command's status, and "
		   "ends with a summary on standard error. Without a command it runs until "
		   "Ctrl-C, --duration or the end of the process or cgroup.",
	.examples = "  wisp record -- ./server\n"
		    "  wisp record --with malloc -o /tmp/sort -- sort big.txt\n"
		    "  wisp record -u 'shop:*' --filter 'qty > 10' -- ./shop\n"
		    "  wisp record -k 'sched_*' --syscall=openat,read -a -d 10s\n"
		    "  wisp record --syscall --count --by procname -a -d 10s\n"
		    "  wisp record --snapshot --when 'uprobe::handle > 50ms' -- ./server\n",
	.page = "record.md",
	.options = options,
	.arguments = "COMMAND",
	.max_arguments = ANY_NUMBER,
	.options_first = true,
	.run = record,
};
