// SPDX-License-Identifier: MIT
/*
 * The kernel's log, from /dev/kmsg. Reading it takes nothing away from other readers. The log's
 * clock drifts from ours, so it is a record's number that tells whether it is new.
 */
#include <syslog.h>

#include "monitor/sampler/poll.h"

#define RECORD_SIZE 8192
#define RECORDS_MAX 100000 /* read in one go; a flood must not hold the sampler */
#define MESSAGES_MAX 1000  /* kept in one sample */
#define PAST_SECONDS 600   /* how far back the recent log goes */

struct kernel_log {
	int fd;
	int error;
	u64 next_sequence; /* records below it are old; 0 before the first */
	double messages, errors, missed;
};

struct kmsg_record {
	unsigned int priority;
	u64 sequence;
	u64 microseconds;
	const char *text;
};

typedef void record_taker(struct counter_sampler *sampler, const struct kmsg_record *record);

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS[,MORE];TEXT". Lines of context start with a blank. */
static void scan_record(struct counter_sampler *sampler, const char *line, record_taker *take)
{
	const char *semicolon = strchr(line, ';');
	struct kmsg_record record;

	if (!semicolon || *line == ' ' ||
	    sscanf(line, "%u,%llu,%llu", &record.priority, &record.sequence,
		   &record.microseconds) != 3)
		return;
	record.text = semicolon + 1;
	take(sampler, &record);
}

static void read_records(struct counter_sampler *sampler, record_taker *take)
{
	char bytes[RECORD_SIZE];

	for (int i = 0; i < RECORDS_MAX; i++) {
		ssize_t size = read(sampler->log->fd, bytes, sizeof(bytes) - 1);
		char *rest = bytes, *line;

		/* Records were overwritten. The next one's number tells how many. */
		if (size < 0 && errno == EPIPE)
			continue;
		if (size <= 0)
			return;
		bytes[size] = '\0';
		while ((line = scan_line(&rest)))
			scan_record(sampler, line, take);
	}
}

static void pass_over(struct counter_sampler *sampler, const struct kmsg_record *record)
{
	sampler->log->next_sequence = record->sequence + 1;
}

/* Says whether the sample has room for it. */
static bool count_as_new(struct counter_sampler *sampler, const struct kmsg_record *record)
{
	struct kernel_log *log = sampler->log;
	bool has_room = log->messages - row_of(sampler->before, kernel)->messages < MESSAGES_MAX;

	if (log->next_sequence)
		log->missed += record->sequence - log->next_sequence;
	log->missed += !has_room;
	log->messages++;
	log->errors += LOG_PRI(record->priority) <= LOG_ERR;
	pass_over(sampler, record);
	return has_room;
}

static void keep(struct counter_sampler *sampler, const struct kmsg_record *record)
{
	double interval = (double)(sampler->now->boot_time - sampler->before->boot_time) / SECOND;
	double age = (double)now_ns(CLOCK_MONOTONIC) / SECOND - record->microseconds / 1e6;
	bool is_new = record->sequence >= sampler->log->next_sequence;
	autofree char *number = string_printf("%llu", record->sequence);
	struct log_row *row;

	if (is_new ? !count_as_new(sampler, record) : age > interval + PAST_SECONDS)
		return;
	row = row_add(sampler->now, log, number, record->text);
	row->level = LOG_PRI(record->priority);
	row->age = is_new ? fmin(fmax(age, 0), interval) : fmax(age, interval + 1e-3);
}

static void open_log(struct counter_sampler *sampler)
{
	struct kernel_log *log = zalloc(sizeof(*log));

	sampler->log = log;
	log->fd = openat(sampler->root, "dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (log->fd < 0) {
		log->error = errno;
	} else if (sampler->options.recent_log) {
		read_records(sampler, pass_over);
		lseek(log->fd, 0, SEEK_DATA); /* past what `dmesg --clear` has dismissed */
	} else {
		lseek(log->fd, 0, SEEK_END);
	}
}

void poll_log(struct counter_sampler *sampler)
{
	struct kernel_row *kernel = row_of(sampler->now, kernel);

	if (!sampler->log)
		open_log(sampler);
	else if (!sampler->log->error)
		read_records(sampler, keep);
	if (sampler->log->error == EPERM)
		counter_explain(sampler->now, COUNTER_kernel_messages, "its log needs CAP_SYSLOG");
	if (sampler->log->error) {
		counter_explain(sampler->now, COUNTER_kernel_messages, "cannot read /dev/kmsg: %s",
				strerror(sampler->log->error));
		return;
	}
	kernel->messages = sampler->log->messages;
	kernel->errors = sampler->log->errors;
	kernel->missed = sampler->log->missed;
}

void poll_log_close(struct kernel_log *log)
{
	if (log)
		cleanup_close(&log->fd);
	free(log);
}
