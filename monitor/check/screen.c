// SPDX-License-Identifier: MIT
#include "monitor/check/screen.h"

#include <sys/utsname.h>

#include "monitor/check/blame.h"
#include "monitor/rows.h"

#define DEVICES_SHOWN 3
#define PROCESSES_SHOWN 6
#define NAME_WIDTH 24
#define ASPECT_WIDTH 30
#define LINE_WIDTH 100

#define BOLD "1"

static const char *const severity_colours[] = { "32", "1;33", "1;31", "1;35" };

static void paint(struct screen *screen, const char *colour)
{
	if (screen->colour)
		text_printf(&screen->text, "\033[%sm", colour);
}

static void add_painted(struct screen *screen, const char *colour, const char *text)
{
	paint(screen, colour);
	text_add_string(&screen->text, text);
	paint(screen, "");
}

static void add_heading(struct screen *screen, const char *heading)
{
	text_add_string(&screen->text, "\n");
	add_painted(screen, BOLD, heading);
	text_add_string(&screen->text, "\n");
}

/* The tightest limits of the cgroups that the sampler runs in. */
static struct cgroup_row own_limits(const struct counter_sample *figures)
{
	struct cgroup_row own = { .cpu_limit = INFINITY, .memory_limit = INFINITY };

	row_for_each(cgroup, figures, cgroup) {
		if (cgroup->encloses > 0) {
			own.cpu_limit = fmin(own.cpu_limit, cgroup->cpu_limit);
			own.memory_limit = fmin(own.memory_limit, cgroup->memory_limit);
		}
	}
	return own;
}

void screen_add_summary(struct screen *screen, const struct counter_sample *figures)
{
	const struct sched_row *sched = row_of(figures, sched);
	struct cgroup_row own = own_limits(figures);
	struct text *text = &screen->text;
	struct utsname system;

	uname(&system);
	cell_add(text, system.nodename, 0);
	text_printf(text, ": Linux %s, %s CPUs, up %s, load %s %s %s, sampled for %s\n",
		    system.release, counter_show(KIND_COUNT, row_of(figures, cpu)->online).text,
		    counter_show(KIND_SECONDS, row_of(figures, sample)->uptime).text,
		    counter_show(KIND_NUMBER, sched->load1).text,
		    counter_show(KIND_NUMBER, sched->load5).text,
		    counter_show(KIND_NUMBER, sched->load15).text,
		    counter_show(KIND_SECONDS, row_of(figures, sample)->interval).text);
	if (isfinite(own.cpu_limit) || isfinite(own.memory_limit))
		text_printf(text, "This container or cgroup may use: CPUs %s, memory %s\n",
			    counter_show(KIND_NUMBER, own.cpu_limit).text,
			    counter_show(KIND_SIZE, own.memory_limit).text);
}

/* Of a long path, the end says the most. */
static void add_resource_name(struct text *text, const struct resource *resource, bool whole)
{
	size_t room = NAME_WIDTH - strlen(resource->kind) - 1, length = strlen(resource->name);
	bool cut = length > room && !whole;
	autofree char *name = string_printf("%s %s%s", resource->kind, cut ? ".." : "",
					    resource->name + (cut ? length - room + 2 : 0));

	cell_add(text, name, -NAME_WIDTH);
}

void screen_add_resources(struct screen *screen, struct survey *survey)
{
	autofree char *heading =
		string_printf("%-*s %-*s %-*s ERRORS", NAME_WIDTH, "RESOURCE", ASPECT_WIDTH,
			      "UTILISATION", ASPECT_WIDTH, "SATURATION");
	size_t left_out = 0;

	add_heading(screen, heading);
	vector_for_each(resource, &survey->resources) {
		if (resource->place >= DEVICES_SHOWN && !screen->every_device) {
			left_out++;
			continue;
		}
		add_resource_name(&screen->text, resource, screen->every_device);
		for (int i = 0; i < ASPECT_COUNT; i++)
			text_printf(&screen->text, " %-*s", ASPECT_WIDTH,
				    resource->aspects[i].counter ? resource->aspects[i].text : "-");
		line_end(&screen->text);
	}
	if (left_out)
		text_printf(&screen->text, "(and %zu less used; --all shows them)\n", left_out);
}

void screen_add_rows(struct screen *screen, enum counter_group_id group, const void **rows,
		     size_t limit)
{
	autotext struct text heading = {};

	row_add_cells(&heading, group, NULL, false);
	line_end(&heading);
	heading.bytes[heading.length - 1] = '\0';
	add_heading(screen, heading.bytes);
	for (size_t i = 0; rows[i] && i < limit; i++) {
		row_add_cells(&screen->text, group, rows[i], false);
		line_end(&screen->text);
	}
}

static void choose(const void **chosen, const void *row)
{
	for (int i = 0; row && !process_is_sampler(row) && i < PROCESSES_SHOWN; i++) {
		if (!chosen[i] || chosen[i] == row) {
			chosen[i] = row;
			return;
		}
	}
}

/* Those that findings name first, then the greatest users of each resource. */
static void choose_processes(struct diagnosis *diagnosis, const void **chosen)
{
	static const struct {
		enum counter_id counter;
		int count;
		double floor;
	} uses[] = {
		{ COUNTER_process_cpu, 3, 0.5 },
		{ COUNTER_process_written, 1, 64 * KIB },
		{ COUNTER_process_read, 1, 64 * KIB },
		{ COUNTER_process_resident, 2, 1 },
	};

	vector_for_each(finding, &diagnosis->findings) {
		autofree char *pid = string_printf(
			"%d", finding->culprits.count ? finding->culprits.items[0].pid : -1);

		choose(chosen, row_find(diagnosis->figures, process, pid));
	}
	for (size_t use = 0; use < ARRAY_SIZE(uses); use++) {
		const struct counter *counter = &counter_catalog[uses[use].counter];
		autofree const void **rows = counter_rows_by(diagnosis->figures, counter);

		for (int i = 0; i < uses[use].count && rows[i] &&
				counter_value(rows[i], counter) >= uses[use].floor;
		     i++)
			choose(chosen, rows[i]);
	}
}

static void add_detail(struct screen *screen, const char *label, const char *content)
{
	text_printf(&screen->text, "  %-10s ", label);
	cell_add(&screen->text, content, 0);
	text_add_string(&screen->text, "\n");
}

void screen_add_finding_title(struct screen *screen, const struct finding *finding)
{
	add_painted(screen, severity_colours[finding->severity], severity_name(finding->severity));
	text_add_string(&screen->text, ": ");
	cell_add(&screen->text, finding->title, 0);
	text_printf(&screen->text, " [%s]\n", finding->id);
}

static void add_finding(struct screen *screen, struct finding *finding)
{
	autotext struct text culprits = {};

	screen_add_finding_title(screen, finding);
	vector_for_each(culprit, &finding->culprits)
		text_printf(&culprits, "%s%s (%d)%s%s", culprits.length ? "; " : "", culprit->name,
			    culprit->pid, culprit->detail ? " " : "", culprit->detail ?: "");
	if (culprits.length)
		add_detail(screen, "process", culprits.bytes);
	add_detail(screen, "evidence", text_string(&finding->evidence));
	add_detail(screen, "threshold", text_string(&finding->threshold));
	add_detail(screen, "next", finding->command);
}

static void add_advice(struct screen *screen, struct diagnosis *diagnosis)
{
	if (diagnosis->advice.count)
		add_heading(screen, "CONFIGURATION");
	vector_for_each(advice, &diagnosis->advice) {
		cell_add(&screen->text, advice->problem, 0);
		text_printf(&screen->text, " [%s]\n", advice->id);
		add_detail(screen, "remedy", advice->remedy);
	}
}

/* Everything that is unknown for @first's reason; nothing if an earlier one had that reason. */
static void add_unknowns_of(struct text *item, const struct survey *survey,
			    const struct unknown *first)
{
	const struct unknown *last = NULL;

	vector_for_each(unknown, &survey->unknowns) {
		if (!string_is(unknown->reason, first->reason))
			continue;
		if (unknown < first)
			return;
		text_printf(item, "%s%s", last ? ", " : "",
			    last && last->counter->group == unknown->counter->group ?
				    unknown->counter->name :
				    unknown_name(unknown).text);
		last = unknown;
	}
	text_printf(item, " (%s); ", first->reason);
}

/* As one paragraph, since the findings need the room more. */
static void add_unknowns(struct screen *screen, struct survey *survey)
{
	autotext struct text paragraph = {};
	size_t column = 0;
	char *rest, *word;

	if (!survey->unknowns.count)
		return;
	add_heading(screen, "UNKNOWN");
	vector_for_each(unknown, &survey->unknowns)
		add_unknowns_of(&paragraph, survey, unknown);
	paragraph.bytes[paragraph.length - strlen("; ")] = '\0';
	for (rest = paragraph.bytes; (word = strsep(&rest, " "));) {
		bool fits = column + strlen(word) < LINE_WIDTH;

		text_add_string(&screen->text, !column ? "" : fits ? " " : "\n");
		column = (fits ? column : 0) + strlen(word) + 1;
		cell_add(&screen->text, word, 0);
	}
	text_add_string(&screen->text, "\n");
}

/* The findings come last, so that they are what stays in view on a short terminal. */
void screen_add_diagnosis(struct screen *screen, struct diagnosis *diagnosis)
{
	autosurvey struct survey survey = survey_of(diagnosis->figures);
	const void *processes[PROCESSES_SHOWN + 1] = {};

	screen_add_summary(screen, diagnosis->figures);
	screen_add_resources(screen, &survey);
	choose_processes(diagnosis, processes);
	if (processes[0])
		screen_add_rows(screen, COUNTERS_process, processes, PROCESSES_SHOWN);
	add_unknowns(screen, &survey);
	add_advice(screen, diagnosis);
	add_heading(screen, "FINDINGS");
	vector_for_each(finding, &diagnosis->findings)
		add_finding(screen, finding);
	if (diagnosis_severity(diagnosis) == SEVERITY_UNKNOWN)
		text_add_string(&screen->text,
				"No verdict: the CPUs or the memory could not be measured.\n");
	else if (!diagnosis->findings.count)
		text_add_string(&screen->text,
				"None: nothing that could be measured is past its threshold.\n");
}

static json_t *finding_json(struct finding *finding)
{
	json_t *processes = json_array();

	vector_for_each(culprit, &finding->culprits)
		json_array_append_new(processes, json_pack("{sisoso}", "pid", culprit->pid, "comm",
							   json_text(culprit->name), "detail",
							   json_text(culprit->detail)));
	return json_pack("{ss ss so so so so sO so ss}", "id", finding->id, "severity",
			 severity_name(finding->severity), "subject", json_text(finding->subject),
			 "title", json_text(finding->title), "processes", processes, "evidence",
			 json_text(text_string(&finding->evidence)), "figures", finding->figures,
			 "threshold", json_text(text_string(&finding->threshold)), "command",
			 finding->command);
}

static json_t *resource_json(const struct resource *resource)
{
	json_t *object =
		json_pack("{ssso}", "kind", resource->kind, "name", json_text(resource->name));

	for (int i = 0; i < ASPECT_COUNT; i++) {
		const struct counter *counter = resource->aspects[i].counter;

		if (counter)
			json_object_set_new(object, aspect_names[i],
					    json_pack("{ss so}", "counter",
						      counter_full_name(counter).text, "value",
						      figure_json(resource->aspects[i].figure)));
	}
	return object;
}

json_t *diagnosis_json(struct diagnosis *diagnosis)
{
	autosurvey struct survey survey = survey_of(diagnosis->figures);
	struct cgroup_row own = own_limits(diagnosis->figures);
	json_t *findings = json_array(), *configuration = json_array();
	json_t *resources = json_array(), *unknowns = json_object();

	vector_for_each(finding, &diagnosis->findings)
		json_array_append_new(findings, finding_json(finding));
	vector_for_each(advice, &diagnosis->advice)
		json_array_append_new(configuration,
				      json_pack("{sssoso}", "id", advice->id, "problem",
						json_text(advice->problem), "remedy",
						json_text(advice->remedy)));
	vector_for_each(resource, &survey.resources)
		json_array_append_new(resources, resource_json(resource));
	vector_for_each(unknown, &survey.unknowns)
		json_object_set_new(unknowns, unknown_name(unknown).text,
				    json_text(unknown->reason));
	return json_pack("{ss so so so so s{soso} so}", "status",
			 severity_name(diagnosis_severity(diagnosis)), "findings", findings,
			 "configuration", configuration, "resources", resources, "unknown",
			 unknowns, "container", "cpu_limit", figure_json(own.cpu_limit),
			 "memory_limit_bytes", figure_json(own.memory_limit), "counters",
			 sample_json(diagnosis->figures, COUNTERS_ALL));
}
