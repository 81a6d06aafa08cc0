// SPDX-License-Identifier: MIT
/* The monitor's live view: the resources, the findings, and one group's rows below them. */
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/file.h"
#include "monitor/monitor.h"
#include "monitor/check/screen.h"

/* A screen of its own, no cursor, and long lines cut rather than wrapped. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define CLEAR_BELOW "\033[J"

#define TABLE_LINES_MIN 7

static const enum counter_group_id pages[] = {
	COUNTERS_process,    COUNTERS_thread,  COUNTERS_cgroup, COUNTERS_core,	    COUNTERS_disk,
	COUNTERS_filesystem, COUNTERS_network, COUNTERS_socket, COUNTERS_interrupt,
};

static struct {
	struct termios saved;
	size_t page;
	const char *sort;
	bool paused;
} view;

static void put(const char *text)
{
	write_all(STDOUT_FILENO, text, strlen(text));
}

bool dashboard_has_terminal(void)
{
	return isatty(STDOUT_FILENO) && !string_is(getenv("TERM"), "dumb") && isatty(STDIN_FILENO);
}

static int open_dashboard(struct monitor *monitor, int *fd)
{
	struct termios keys;

	tcgetattr(STDIN_FILENO, &view.saved);
	keys = view.saved;
	keys.c_lflag &= ~(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	keys.c_cc[VSUSP] = _POSIX_VDISABLE; /* it would leave the shell on our screen */
	tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	put(ENTER HOME "Sampling...");
	view.sort = monitor->history.sort;
	monitor->wanted.groups = COUNTERS_ALL;
	*fd = STDIN_FILENO;
	return 0;
}

/* Returns by how many lines the text falls short. */
static size_t keep_lines(struct text *text, size_t count)
{
	size_t length = 0;

	while (count && length < text->length)
		count -= text->bytes[length++] == '\n';
	text->length = length;
	text_add_string(text, "");
	return count;
}

static void compose(struct screen *screen, const struct counter_sample *figures, size_t height)
{
	autodiagnosis struct diagnosis diagnosis = { .figures = figures, .root = -1 };
	autosurvey struct survey survey = survey_of(figures);
	autofree const void **rows = history_rows(figures, pages[view.page], view.sort);

	diagnose(&diagnosis);
	screen_add_summary(screen, figures);
	vector_for_each(finding, &diagnosis.findings)
		screen_add_finding_title(screen, finding);
	screen_add_resources(screen, &survey);
	if (height > 2 * TABLE_LINES_MIN)
		keep_lines(&screen->text, height - TABLE_LINES_MIN);
	screen_add_rows(screen, pages[view.page], rows, height);
	for (size_t blank = keep_lines(&screen->text, height); blank; blank--)
		text_add_string(&screen->text, "\n");
}

static void draw(const struct monitor *monitor)
{
	struct screen screen = { .colour = !getenv("NO_COLOR") };
	autotext struct text frame = {};
	struct winsize size = {};
	char *rest, *line;

	if (!monitor->figures)
		return;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	compose(&screen, monitor->figures, (size.ws_row ?: 24) - 1);
	text_printf(&screen.text, "%s%s%s%s | q quit  tab next table  s sort  space %s",
		    counter_groups[pages[view.page]].name, view.sort ? " by " : "", view.sort ?: "",
		    view.paused ? ", paused" : "", view.paused ? "resume" : "pause");
	text_add_string(&frame, HOME);
	for (rest = screen.text.bytes; (line = strsep(&rest, "\n"));)
		text_printf(&frame, CLEAR_LINE "%s%s", line, rest ? "\n" : CLEAR_BELOW);
	put(frame.bytes);
	text_free(&screen.text);
}

static int refresh(struct monitor *monitor)
{
	if (!view.paused)
		draw(monitor);
	return 0;
}

/* The column after the present one, and after the last, the group's own order. */
static const char *next_sort(void)
{
	bool passed = !view.sort;

	counter_for_each(counter, pages[view.page]) {
		if (passed && counter->brief && !counter_is_label(counter))
			return counter->name;
		passed |= string_is(counter->name, view.sort);
	}
	return NULL;
}

static void take_key(struct monitor *monitor)
{
	char key;

	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q') {
		monitor->done = true;
		return;
	}
	if (key == '\t') {
		view.page = (view.page + 1) % ARRAY_SIZE(pages);
		view.sort = NULL;
	} else if (key == 's') {
		view.sort = next_sort();
	} else if (key == ' ') {
		view.paused = !view.paused;
	}
	draw(monitor);
}

static int close_dashboard(struct monitor *monitor)
{
	put(LEAVE);
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &view.saved);
	return 0;
}

const struct monitor_output dashboard_output = { open_dashboard, refresh, take_key,
						 close_dashboard };
