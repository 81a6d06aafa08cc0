// SPDX-License-Identifier: MIT
/* The kinds of value that several commands take, for the shells' completion. */
#include <dirent.h>

#include "analyze/export.h"
#include "analyze/report.h"
#include "common/base/file.h"
#include "common/elf/events.h"
#include "common/proc/presence.h"
#include "common/tracefs/catalog.h"
#include "ctl/session/subject.h"
#include "monitor/check/rules.h"

#define PATIENCE_MS 1000 /* a frozen daemon must not freeze the shell */
#define LEVELS 15

static void offer_commands(void)
{
	table_for_each(command, command)
		offer(command->name, command->summary);
}

static void offer_reports(void)
{
	table_for_each(report, report)
		offer(report->name, report->summary);
}

static void offer_formats(void)
{
	table_for_each(format, format)
		offer(format->name, format->summary);
}

static void offer_findings(void)
{
	for (const struct check_rule *rule = check_rules; rule->id; rule++)
		offer(rule->id, NULL);
}

static void offer_counter_groups(void)
{
	for (int group = 0; group < COUNTER_GROUP_COUNT; group++)
		offer(counter_groups[group].name, counter_groups[group].meaning);
}

static void offer_levels(void)
{
	for (int level = 0; level < LEVELS; level++)
		offer(level_name(level), NULL);
}

static void offer_folders(void)
{
	offer_kind("DIR");
}

static bool daemon_is_there(void)
{
	struct wisp_ctl *ctl;

	if (client_connect(0, &ctl))
		return false;
	wisp_ctl_set_timeout(ctl, PATIENCE_MS);
	return true;
}

static void offer_sessions(void)
{
	automessage struct message result = {};

	if (daemon_is_there() && !ask("list", &result))
		vector_for_each(session, &result.sessions)
			offer((*session)->name, NULL);
}

static void offer_triggers(void)
{
	automessage struct message result = {};

	if (daemon_is_there() && !ask("list-triggers", &result))
		vector_for_each(trigger, &result.triggers)
			offer((*trigger)->name, NULL);
}

/* Those of the session and the domain that the earlier options name. */
static void visit_channels(void (*visit)(const struct channel_spec *channel))
{
	automessage struct message status = {};
	bool any_domain = subject_domain(DOMAINS, &status.domain);

	if (daemon_is_there() && !ask_session("status", subject.session, &status))
		vector_for_each(channel, &status.channels)
			if (any_domain || (*channel)->domain == status.domain)
				visit(*channel);
}

static void offer_channel(const struct channel_spec *channel)
{
	offer(channel->name, domain_names[channel->domain]);
}

static void offer_channels(void)
{
	visit_channels(offer_channel);
}

static void offer_rules_of(const struct channel_spec *channel)
{
	vector_for_each(rule, &channel->rules)
		offer(rule_title(*rule), NULL);
}

static void offer_rules(void)
{
	visit_channels(offer_rules_of);
}

static void offer_kernel(bool syscalls)
{
	autocatalog struct kernel_catalog catalog = { .tracefs = -1 };

	catalog_load(&catalog);
	vector_for_each(entry, &catalog.entries)
		if (syscalls)
			offer(string_after(entry->name, "syscall_entry_"), NULL);
		else if (catalog_selects(entry, "*", false))
			offer(entry->name, NULL);
}

static void offer_tracepoints(void)
{
	offer_kernel(false);
}

static void offer_syscalls(void)
{
	offer_kernel(true);
}

static void gather_events(pid_t pid, void *events)
{
	program_events_of_process(events, pid);
}

static void offer_events(void)
{
	autoevents struct program_events events = {};

	program_for_each_traced(gather_events, &events);
	vector_for_each(description, &events.descriptions) {
		autoschema struct ctf_schema *schema = program_event_schema(*description);

		offer(schema->name, NULL);
	}
}

static void offer_processes(void)
{
	DIR *processes = opendir("/proc");

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		autofree char *path = string_printf("%s/comm", entry->d_name);
		autotext struct text name = {};

		if (atoi(entry->d_name) && !file_read(dirfd(processes), path, KIB, &name))
			offer(entry->d_name, text_string(&name));
	}
	if (processes)
		closedir(processes);
}

TABLE_ROW(completer, commands) = { "SUBCOMMAND", offer_commands };
TABLE_ROW(completer, reports) = { "REPORT", offer_reports };
TABLE_ROW(completer, formats) = { "FORMAT", offer_formats };
TABLE_ROW(completer, findings) = { "FINDING", offer_findings };
TABLE_ROW(completer, counter_groups) = { "COUNTERS", offer_counter_groups };
TABLE_ROW(completer, levels) = { "LEVEL", offer_levels };
TABLE_ROW(completer, traces) = { "TRACE", offer_folders };
TABLE_ROW(completer, sessions) = { "SESSION", offer_sessions };
TABLE_ROW(completer, triggers) = { "TRIGGER", offer_triggers };
TABLE_ROW(completer, channels) = { "CHANNEL", offer_channels };
TABLE_ROW(completer, rules) = { "RULE", offer_rules };
TABLE_ROW(completer, tracepoints) = { "TRACEPOINT", offer_tracepoints };
TABLE_ROW(completer, syscalls) = { "SYSCALL", offer_syscalls };
TABLE_ROW(completer, events) = { "EVENT", offer_events };
TABLE_ROW(completer, processes) = { "PID", offer_processes };
