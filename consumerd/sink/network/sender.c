// SPDX-License-Identifier: MIT
#include "consumerd/sink/network/sender.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "consumerd/control/loop.h"
#include "consumerd/sink/network/upload.h"

#define BACK_OFF_FIRST (20 * MILLISECOND)
#define BACK_OFF_MAX (10 * SECOND)
#define SHUT_DOWN_GRACE (2 * SECOND)

CDS_LIST_HEAD(senders);
static struct watch *reaper;

/* The random half spreads out the senders of a collector that has restarted. */
static bool back_off(struct sender *sender, u64 longest)
{
	struct pollfd fds[] = { { sender->stop, POLLIN }, { sender->retry_now, POLLIN } };
	struct timespec pause = timespec_of(
		longest / 2 + arc4random_uniform(longest / 2 / MICROSECOND) * MICROSECOND);
	eventfd_t count;

	ppoll(fds, ARRAY_SIZE(fds), &pause, NULL);
	eventfd_read(sender->retry_now, &count);
	return !fds[0].revents;
}

static void note_failure(struct sender *sender)
{
	GUARD(&sender->lock);

	free(sender->last_error);
	sender->last_error = string_copy(failure());
	WRITE_ONCE(sender->connected, false);
	WRITE_ONCE(sender->failures, sender->failures + 1);
}

static void *run_sender(void *opaque)
{
	struct sender *sender = opaque;
	struct spool *spool = sender->spool;
	ACT_AS(&sender->owner);

	for (u64 pause = BACK_OFF_FIRST;; pause = min(2 * pause, BACK_OFF_MAX)) {
		u64 before = spool->acknowledged, began = now_ns(CLOCK_MONOTONIC);

		if (!upload(sender))
			break;
		note_failure(sender);
		if (spool->acknowledged != before || now_ns(CLOCK_MONOTONIC) - began > BACK_OFF_MAX)
			pause = BACK_OFF_FIRST;
		if (!back_off(sender, pause))
			return NULL;
	}
	spool_delete(spool);
	smp_store_release(&sender->finished, true);
	loop_poke(reaper);
	return NULL;
}

static void sender_free(struct sender *sender)
{
	SSL_CTX_free(sender->tls);
	cleanup_close(&sender->stop);
	cleanup_close(&sender->retry_now);
	free(sender->folder);
	free(sender->last_error);
	free(sender);
}

bool sender_stop(struct sender *sender)
{
	bool finished;

	WRITE_ONCE(sender->stopping, true);
	eventfd_write(sender->stop, 1);
	pthread_join(sender->thread, NULL);
	finished = sender->finished;
	cds_list_del(&sender->link);
	spool_free(sender->spool);
	sender_free(sender);
	return finished;
}

static void reap(void *unused)
{
	struct sender *sender, *next;

	cds_list_for_each_entry_safe(sender, next, &senders, link)
		if (smp_load_acquire(&sender->finished))
			sender_stop(sender);
}

int sender_start(struct spool *spool, const struct peer *owner, const struct ctf_clock *clock,
		 struct sender **result)
{
	const json_t *options = json_object_get(spool->manifest, "options");
	struct credentials credentials = credentials_of_json(options);
	struct sender *sender = zalloc(sizeof(*sender));
	int error;

	*sender = (struct sender){ .spool = spool,
				   .owner = *owner,
				   .gauge.cap = max(json_get_integer(options, "bandwidth"), 0),
				   .stop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
				   .retry_now = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
				   .clock = *clock };
	if (!reaper)
		reaper = loop_signal(reap, NULL);
	error = address_parse(json_get_string(spool->manifest, "url"), &sender->address) ?:
			tls_context_new(&credentials, false, &sender->tls);
	if (!error && (sender->stop < 0 || sender->retry_now < 0 ||
		       (errno = pthread_create(&sender->thread, NULL, run_sender, sender))))
		error = fail_errno("cannot start a thread");
	if (error) {
		sender_free(sender);
		return error;
	}
	pthread_setname_np(sender->thread, "wisp-send");
	cds_list_add_tail(&sender->link, &senders);
	*result = sender;
	return 0;
}

void sender_release(struct sender *sender)
{
	smp_store_release(&sender->released, true);
	eventfd_write(sender->spool->grown, 1);
}

json_t *sender_json(struct sender *sender)
{
	struct spool *spool = sender->spool;
	u64 acknowledged = smp_load_acquire(&spool->acknowledged);
	u64 end = smp_load_acquire(&spool->end);
	GUARD(&sender->lock);

	return json_pack("{sO?,ss,ss,ss*,sb,sb,so*,sI,sI,sI,sI}", "session",
			 json_object_get(spool->manifest, "session"), "spool", spool->path,
			 "collector", sender->address.shown, "folder", sender->folder, "ended",
			 sender->released, "connected", sender->connected, "trouble",
			 sender->last_error ? json_text(sender->last_error) : NULL, "failures",
			 sender->failures, "sent_bytes", READ_ONCE(sender->sent),
			 "acknowledged_bytes", acknowledged, "unsent_bytes", end - acknowledged);
}

bool senders_are_connected(void)
{
	struct sender *sender;

	cds_list_for_each_entry(sender, &senders, link)
		if (READ_ONCE(sender->connected))
			return true;
	return false;
}

void senders_shut_down(void)
{
	u64 deadline = now_ns(CLOCK_MONOTONIC) + SHUT_DOWN_GRACE;

	while (!cds_list_empty(&senders)) {
		struct sender *sender = cds_list_first_entry(&senders, struct sender, link);

		while (!READ_ONCE(sender->finished) && now_ns(CLOCK_MONOTONIC) < deadline &&
		       (READ_ONCE(sender->connected) || !READ_ONCE(sender->failures)))
			poll(NULL, 0, 1);
		sender_stop(sender);
	}
}
