// SPDX-License-Identifier: MIT
#include "common/base/file.h"
#include "common/elf/events.h"
#include "common/proc/presence.h"
#include "common/proc/stat.h"
#include "ctl/current.h"
#include "ctl/lister.h"
#include "ctl/session/status.h"
#include "ctl/session/subject.h"
#include "ctl/stream/dial.h"

static int fields, syscalls, ignored;
static char *probe, *pid_text;

static const struct poptOption options[] = {
	OPTION_TABLE(domain_options),
	OPTION_FLAG("fields", 'f', &fields, "with their fields"),
	OPTION_FLAG("syscall", 0, &syscalls, "the kernel's system calls"),
	OPTION_TEXT("probe", 'e', &probe, "PATTERN", "the probes that match, as -e takes them"),
	OPTION_TEXT("pid", 'p', &pid_text, "PID", "only this process's"),
	OPTION_TABLE(channel_option),
	OPTION_TABLE(credential_options),
	OPTION_FLAG("domain", 'd', &ignored, NULL),
	POPT_TABLEEND,
};

static void add_process(pid_t pid, void *processes)
{
	autoevents struct program_events events = {};
	struct proc_stat stat;
	json_t *list;

	program_events_of_process(&events, pid);
	if (!events.descriptions.count || !proc_stat_read(pid, &stat))
		return;
	list = json_array();
	vector_for_each(description, &events.descriptions) {
		autoschema struct ctf_schema *schema = program_event_schema(*description);

		json_array_append_new(list, ctf_schema_json(schema));
	}
	json_array_append_new(processes, json_pack("{si,so,so}", "pid", pid, "name",
						   json_text(stat.name), "events", list));
}

static void show_event(const json_t *event)
{
	const json_t *field;
	size_t i;

	say("  %s (level %s)", json_get_string(event, "name"),
	    level_name(json_get_integer(event, "level")));
	json_array_foreach(fields ? json_object_get(event, "fields") : NULL, i, field)
		say("      %s: %s", json_get_string(field, "name"), json_get_string(field, "type"));
}

static int list_programs(pid_t pid)
{
	json_auto_t *result = json_pack("{s[]}", "processes");
	json_t *processes = json_object_get(result, "processes"), *process, *event;
	size_t i, j;

	if (pid)
		add_process(pid, processes);
	else
		program_for_each_traced(add_process, processes);
	outcome_print(result);
	json_array_foreach(processes, i, process) {
		say("PID %lld: %s", json_get_integer(process, "pid"),
		    json_get_string(process, "name"));
		json_array_foreach(json_object_get(process, "events"), j, event)
			show_event(event);
	}
	if (!i)
		say("No running program has both probes and libwisp.");
	return 0;
}

static int list_sessions(void)
{
	automessage struct message result = {};
	int error = ask_sessions(&result);

	if (error || outcome_print_with(&result, result.json ? "" : "sessions"))
		return error;
	vector_for_each(session, &result.sessions)
		say("%s [%s] %s", (*session)->name, (*session)->active ? "active" : "inactive",
		    session_url(*session) ?: "(no output)");
	if (!result.sessions.count)
		say("There is no session; 'wisp create' makes one.");
	return 0;
}

static int list(const char **arguments)
{
	struct listing listing = { arguments[0], probe, 0, subject.kernel || syscalls,
				   syscalls,	 fields };
	u64 pid = 0;
	int error = option_count(pid_text, &pid);

	if (error || (subject.agent && subject_domain(DOMAINS, &(enum domain){ 0 })))
		return error ?: -ENOTSUP;
	listing.pid = pid;
	table_for_each(lister, lister)
		if (lister->takes(&listing))
			return lister->list(&listing);
	if (arguments[0])
		return status_show(arguments[0]);
	if (probe || listing.kernel)
		return fail(-ENOTSUP, "'%s' is nothing that can be listed", probe ?: "--kernel");
	return subject.user || pid ? list_programs(pid) : list_sessions();
}

TABLE_ROW(command, list) = {
	.name = "list",
	.group = GROUP_SESSION,
	.summary = "Show sessions, or the events and probes that can be recorded.",
	.usage = "[SESSION | URL | -u | -k | -e PATTERN] [OPTION]...",
	.details = "Alone it lists the sessions; with -u, the probes of running programs; with "
		   "-k, the kernel's events; with a URL, what a collector holds.",
	.examples = "  wisp list\n  wisp list -u --fields\n  wisp list -k --syscall\n"
		    "  wisp list -e 'usdt:/usr/bin/python3:*'\n",
	.page = "sessions.md",
	.options = options,
	.arguments = "SESSION",
	.max_arguments = 1,
	.run = list,
};
