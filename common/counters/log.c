// SPDX-License-Identifier: MIT
/* The kernel's log, from /dev/kmsg. Reading it takes nothing away from other readers. */
#include <syslog.h>

#include "common/counters/poll.h"

#define RECORD_SIZE 8192
#define MESSAGES_MAX 1000 /* in one sample */
#define PAST_SECONDS 600  /* how far back the recent log goes */

struct kernel_log {
	int fd;
	int error;
	u64 next_sequence; /* 0 before the first record */
	double opened;	   /* seconds since boot */
	double messages, errors, missed;
};

static double monotonic_seconds(void)
{
	return (double)now_ns(CLOCK_MONOTONIC) / SECOND;
}

static struct kernel_log *open_log(const struct counter_sampler *sampler)
{
	struct kernel_log *log = zalloc(sizeof(*log));

	log->fd = openat(sampler->root, "dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	log->error = log->fd < 0 ? errno : 0;
	log->opened = monotonic_seconds();
	/* SEEK_DATA passes over what `dmesg --clear` has dismissed. */
	if (log->fd >= 0)
		lseek(log->fd, 0, sampler->options.recent_log ? SEEK_DATA : SEEK_END);
	return log;
}

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS[,MORE];TEXT". Lines of context start with a blank. */
static void scan_record(struct counter_sampler *sampler, char *line)
{
	struct kernel_log *log = sampler->log;
	const char *text = strchr(line, ';');
	u64 sequence, microseconds;
	autofree char *number = NULL;
	unsigned int priority;
	struct log_row *row;
	bool is_new;
	double age;

	if (!text || *line == ' ' ||
	    sscanf(line, "%u,%llu,%llu", &priority, &sequence, &microseconds) != 3)
		return;
	if (log->next_sequence && sequence > log->next_sequence)
		log->missed += sequence - log->next_sequence;
	log->next_sequence = sequence + 1;
	age = fmax(monotonic_seconds() - microseconds / 1e6, 0);
	is_new = !sampler->options.recent_log || microseconds / 1e6 >= log->opened;
	if (is_new) {
		log->messages++;
		log->errors += LOG_PRI(priority) <= LOG_ERR;
	}
	if (!is_new && age > PAST_SECONDS + monotonic_seconds() - log->opened)
		return;
	if (is_new && sampler->now->tables[COUNTERS_log].rows.count >= MESSAGES_MAX) {
		log->missed++;
		return;
	}
	number = string_printf("%llu", sequence);
	row = row_add(sampler->now, log, number, text + 1);
	row->level = LOG_PRI(priority);
	row->age = age;
}

static void read_records(struct counter_sampler *sampler)
{
	const int records_max = 100 * MESSAGES_MAX; /* a flood must not hold the sampler */
	char record[RECORD_SIZE];

	for (int i = 0; i < records_max; i++) {
		ssize_t size = read(sampler->log->fd, record, sizeof(record) - 1);
		char *rest = record, *line;

		/* Records were overwritten. The next one's number tells how many. */
		if (size < 0 && errno == EPIPE)
			continue;
		if (size <= 0)
			return;
		record[size] = '\0';
		while ((line = scan_line(&rest)))
			scan_record(sampler, line);
	}
}

void poll_log(struct counter_sampler *sampler)
{
	struct kernel_row *kernel = row_of(sampler->now, kernel);
	struct kernel_log *log = sampler->log ?: open_log(sampler);

	sampler->log = log;
	if (log->error) {
		counter_explain(
			sampler->now, COUNTER_kernel_messages, "cannot read /dev/kmsg%s: %s",
			log->error == EPERM ? " without CAP_SYSLOG" : "", strerror(log->error));
		return;
	}
	/* The first reading is only a baseline: its rows reach nobody. */
	if (sampler->before)
		read_records(sampler);
	kernel->messages = log->messages;
	kernel->errors = log->errors;
	kernel->missed = log->missed;
}

void poll_log_close(struct kernel_log *log)
{
	if (log)
		cleanup_close(&log->fd);
	free(log);
}
