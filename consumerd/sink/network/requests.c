// SPDX-License-Identifier: MIT
/* The control requests that list spools and resend one. They never block; the client polls. */
#include <sys/eventfd.h>

#include "consumerd/control/request.h"
#include "consumerd/sink/network/sender.h"

static bool is_selected(const struct sender *sender, const json_t *arguments)
{
	const char *session = json_get_string(arguments, "session");
	const char *spool = json_get_string(arguments, "spool");

	return (!spool || string_is(spool, sender->spool->path)) &&
	       (!session ||
		string_is(session, json_get_string(sender->spool->manifest, "session")));
}

static int list_deliveries(struct request *request)
{
	json_t *list = json_get_array(request->result, "deliveries");
	struct sender *sender;

	cds_list_for_each_entry(sender, &senders, link) {
		if (!is_selected(sender, request->arguments) || smp_load_acquire(&sender->finished))
			continue;
		json_array_append_new(list, sender_json(sender));
		if (json_get_bool(request->arguments, "hurry"))
			eventfd_write(sender->retry_now, 1);
	}
	return 0;
}

/* New credentials replace all the old ones, since the two kinds do not mix. */
static void redirect(json_t *manifest, const json_t *changes)
{
	const json_t *old = json_object_get(manifest, "options");
	json_t *options = json_deep_copy(json_object_get(changes, "credentials") ?: old);

	json_object_set(options, "bandwidth",
			json_object_get(changes, "bandwidth") ?: json_object_get(old, "bandwidth"));
	json_object_set_new(manifest, "options", options);
	if (json_get_string(changes, "url"))
		json_object_set(manifest, "url", json_object_get(changes, "url"));
}

static int adopt(const char *path, const struct request *request, const struct ctf_clock *clock)
{
	ACT_AS(request->peer);
	struct sender *sender;
	struct spool *spool;
	int error = spool_adopt(path, &spool);

	if (error)
		return error;
	redirect(spool->manifest, json_object_get(request->arguments, "changes"));
	/* Its daemon was killed. */
	if (!spool->ended)
		error = spool_end(spool, true, true);
	error = error ?: sender_start(spool, request->peer, clock, &sender);
	if (error)
		spool_free(spool);
	else
		sender_release(sender);
	return error;
}

/* One that is being sent starts afresh, in case the address or the key has changed. */
static int send_spool(struct request *request)
{
	const char *path = json_get_string(request->arguments, "spool");
	struct ctf_clock clock = {};
	struct sender *sender, *next;

	if (!path)
		return fail(-EINVAL, "the request names no spool");
	cds_list_for_each_entry_safe(sender, next, &senders, link) {
		if (!string_is(path, sender->spool->path))
			continue;
		if (!sender->released ||
		    (request->peer->uid && request->peer->uid != sender->owner.uid))
			return 0;
		clock = sender->clock;
		if (sender_stop(sender))
			return 0;
	}
	return adopt(path, request, &clock);
}

TABLE_ROW(request_type, deliveries) = { "deliveries", false, list_deliveries };
TABLE_ROW(request_type, send) = { "send", false, send_spool };
