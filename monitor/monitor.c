// SPDX-License-Identifier: MIT
#include "monitor/monitor.h"

#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/base/signals.h"

enum {
	TIMER_FD = MONITOR_OUTPUTS_MAX,
	SIGNAL_FD
};

static int open_output(struct monitor *monitor, const struct monitor_output *output)
{
	int error = output->open(monitor, &monitor->fds[monitor->output_count].fd);

	if (!error)
		monitor->outputs[monitor->output_count++] = output;
	return error;
}

/* By default the samples are shown only if they go nowhere else. */
int monitor_open(struct monitor *monitor)
{
	const struct monitor_options *options = &monitor->options;
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(monitor->fds); i++)
		monitor->fds[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
	if (options->archive)
		error = open_output(monitor, &archive_output);
	if (!error && options->listen)
		error = open_output(monitor, &prometheus_output);
	if (!error && options->alarms)
		error = open_output(monitor, &alarm_output);
	if (error || (monitor->output_count && !options->lines))
		return error;
	if (options->lines || options->replaying || !dashboard_has_terminal())
		return open_output(monitor, &lines_output);
	return open_output(monitor, &dashboard_output);
}

int monitor_close(struct monitor *monitor, int error)
{
	autofree char *first = error ? string_copy(failure()) : NULL;
	int later = 0;

	while (monitor->output_count)
		later = monitor->outputs[--monitor->output_count]->close(monitor) ?: later;
	counter_sample_free(monitor->figures);
	counter_sampler_close(monitor->sampler);
	return error ? fail(error, "%s", first) : later;
}

int monitor_take(struct monitor *monitor, struct counter_sample *figures)
{
	int error = 0;

	counter_sample_free(monitor->figures);
	monitor->figures = figures;
	for (size_t i = 0; i < monitor->output_count && !error; i++)
		if (monitor->outputs[i]->take)
			error = monitor->outputs[i]->take(monitor);
	return error;
}

static int watch_signals(void)
{
	sigset_t ending = ending_signals();

	sigaddset(&ending, SIGQUIT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	return signalfd(-1, &ending, SFD_CLOEXEC);
}

/* Missed samples are not taken late: the next one covers a longer interval. */
static int tick(struct monitor *monitor, u64 *samples_left)
{
	u64 due;

	if (read(monitor->fds[TIMER_FD].fd, &due, sizeof(due)) != sizeof(due))
		return 0;
	*samples_left -= min(due, *samples_left);
	monitor->done |= !*samples_left;
	/* With many processes the old figures are worth freeing before the new are made. */
	counter_sample_free(steal(monitor->figures));
	return monitor_take(monitor, counter_sampler_next(monitor->sampler));
}

int monitor_run(struct monitor *monitor)
{
	struct timespec interval = timespec_of(monitor->options.interval);
	autoclose int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
		      signals = watch_signals();
	u64 samples_left = monitor->options.samples;
	int error;

	if (timer < 0 || signals < 0 ||
	    timerfd_settime(timer, 0, &(struct itimerspec){ interval, interval }, NULL))
		return fail_errno("cannot start a timer");
	monitor->fds[TIMER_FD].fd = timer;
	monitor->fds[SIGNAL_FD].fd = signals;
	error = counter_sampler_open(&monitor->wanted, &monitor->sampler);
	while (!error && !monitor->done) {
		if (poll(monitor->fds, ARRAY_SIZE(monitor->fds), -1) < 0)
			continue;
		monitor->done = monitor->fds[SIGNAL_FD].revents;
		for (size_t i = 0; i < monitor->output_count; i++)
			if (monitor->fds[i].revents)
				monitor->outputs[i]->on_readable(monitor);
		if (monitor->fds[TIMER_FD].revents)
			error = tick(monitor, &samples_left);
	}
	return error;
}
