// SPDX-License-Identifier: MIT
/* Findings from the kernel's log. */
#include <syslog.h>

#include "monitor/check/checks.h"

#define CRITICAL_SECONDS 60 /* before the interval */
#define SHOW_LOG "wisp monitor --show log,kernel"

/*
 * These count even if they came a little before the interval. Any other error counts only within
 * it, since drivers complain harmlessly at boot.
 */
static const struct log_pattern {
	const char *id;
	const char *title;
	const char *words[4];
	const char *command;
} patterns[] = {
	{ "oom-kill",
	  "the kernel killed a process for lack of memory",
	  { "Killed process " },
	  "wisp monitor --show memory,cgroup,process,log --sort resident" },
	{ "hardware-errors",
	  "the hardware reports errors",
	  { "[Hardware Error]", "temperature above threshold" },
	  SHOW_LOG },
	{ "disk-errors",
	  "storage reports errors",
	  { "I/O error", "-fs error", "BTRFS error", "Corruption detected" },
	  "wisp monitor --show disk,log" },
	{ "lockup",
	  "a task or a CPU was stuck",
	  { "blocked for more than", "soft lockup", "detected stall" },
	  "wisp watch offcpu" },
	{ "flow-table-full",
	  "netfilter drops packets",
	  { "table full, dropping packet" },
	  "wisp watch tcp" },
	{ "kernel-errors", "the kernel logged an error", {}, SHOW_LOG },
	{},
};

static const struct log_pattern *match(const struct log_row *message, bool past, const char **word)
{
	const struct log_pattern *pattern;

	for (pattern = patterns; pattern->words[0]; pattern++)
		for (size_t i = 0; i < ARRAY_SIZE(pattern->words) && (*word = pattern->words[i]);
		     i++)
			if (strstr(message->message, *word))
				return pattern;
	*word = NULL;
	return message->level <= LOG_ERR && !past ? pattern : NULL;
}

/* "... Killed process 123 (name) total-vm:456kB, anon-rss:789kB, ..." */
static void blame_victim(struct finding *finding, const char *message)
{
	const char *start = strstr(message, "Killed process ");
	const char *end = start ? strstr(start, ") total-vm:") : NULL;
	autofree char *name = NULL;
	int pid, length = 0;
	u64 kib;

	if (!end || sscanf(end, ") total-vm:%*ukB, anon-rss:%llu", &kib) != 1 ||
	    sscanf(start, "Killed process %d (%n", &pid, &length) != 1 || !length)
		return;
	name = strndup(start + length, end - start - length);
	finding_blame(finding, pid, name, string_printf("killed at %s", show_size(kib * KIB).text));
}

static void check_message(struct diagnosis *diagnosis, const struct log_row *message)
{
	double before = message->age - row_of(diagnosis->figures, sample)->interval;
	const char *word;
	const struct log_pattern *pattern = match(message, before > 0, &word);
	struct finding *finding;

	if (!pattern || diagnosis_ignores(diagnosis, pattern->id) ||
	    diagnosis_count(diagnosis, pattern->id, NULL))
		return;
	finding = diagnosis_add(diagnosis, pattern->id, "");
	finding->past = before > CRITICAL_SECONDS;
	finding->severity = word && !finding->past ? SEVERITY_CRITICAL : SEVERITY_WARNING;
	finding->title = string_copy(pattern->title);
	finding_suggest(finding, diagnosis, pattern->command);
	text_printf(&finding->evidence, "%s ago: %s", counter_show(KIND_SECONDS, message->age).text,
		    message->message);
	if (word)
		text_printf(&finding->threshold,
			    "'%s' logged in the last 10 minutes; critical in the last one", word);
	else
		text_add_string(&finding->threshold,
				"a message at the level of an error, while sampling");
	json_object_set_new(finding->figures, "log.age_seconds", json_real(message->age));
	blame_victim(finding, message->message);
}

void check_log(struct diagnosis *diagnosis)
{
	const struct counter_table *log = &diagnosis->figures->tables[COUNTERS_log];

	for (size_t i = log->rows.count; i--;)
		check_message(diagnosis, (const struct log_row *)log->rows.items[i]);
}

const char *log_finding_id(size_t index)
{
	return patterns[index].id;
}
