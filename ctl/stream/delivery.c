// SPDX-License-Identifier: MIT
#include "ctl/stream/delivery.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/file.h"
#include "ctl/client.h"
#include "ctl/current.h"
#include "ctl/destination.h"
#include "ctl/outcome.h"
#include "ctl/stream/dial.h"

#define STALL_MAX (5 * SECOND)
#define SILENCE_MAX SECOND /* before the user hears why this takes so long */
#define LOOK_PERIOD_MAX (20 * MILLISECOND)

int delivery_no_wait;
static char *new_url, *new_bandwidth;

/* How far the daemon has got with one spool. It borrows its strings from the JSON. */
struct delivery {
	const char *spool;
	const char *collector;
	const char *folder;
	const char *trouble; /* only for the user to read */
	int ended;
	int connected;
	json_int_t failures;
	json_int_t sent;
	json_int_t acknowledged;
	json_int_t unsent;
};

static struct delivery delivery_of(const json_t *json)
{
	struct delivery it = { .trouble = "no answer yet" };

	json_unpack((json_t *)json, "{ss,ss,s?s,s?s,sb,sb,sI,sI,sI,sI}", "spool", &it.spool,
		    "collector", &it.collector, "folder", &it.folder, "trouble", &it.trouble,
		    "ended", &it.ended, "connected", &it.connected, "failures", &it.failures,
		    "sent_bytes", &it.sent, "acknowledged_bytes", &it.acknowledged, "unsent_bytes",
		    &it.unsent);
	return it;
}

/* Empty if that spool is gone, which it is once all is acknowledged. NULL after a failure. */
static json_t *list_deliveries(const char *key, const char *value)
{
	json_auto_t *result = NULL;

	ask_json("deliveries", json_pack("{so,sb}", key, json_text(value), "hurry", true), &result);
	return json_incref(json_object_get(result, "deliveries"));
}

/* `wisp record` keeps these blocked. */
static bool is_interrupted(void)
{
	sigset_t pending;

	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* Returns NULL once the collector has what was spooled at @start, or else the last state seen. */
static json_t *await(json_t *start)
{
	u64 began = now_ns(CLOCK_MONOTONIC), moved = began, now = began;
	struct delivery first = delivery_of(start), latest = first;
	/* The first failure may be of an attempt that began before we asked; the second is not. */
	s64 failures_allowed = first.failures + 1;
	json_auto_t *state = json_incref(start);
	bool told = false;

	/* A running session goes on spooling, and an ended one is done when its spool is gone. */
	while (state && (first.ended || latest.acknowledged < first.acknowledged + first.unsent)) {
		struct timespec pause =
			timespec_of(min(MILLISECOND + (now - began) / 8, LOOK_PERIOD_MAX));
		struct delivery before = latest;
		json_auto_t *list = NULL;

		if (delivery_no_wait || now - moved > STALL_MAX ||
		    latest.failures > failures_allowed || is_interrupted())
			return steal(state);
		if (!told && (told = now - began > SILENCE_MAX))
			complain("waiting for %s to reach %s; after Ctrl-C the daemon goes on "
				 "sending",
				 show_size(latest.unsent).text, latest.collector);
		nanosleep(&pause, NULL);
		list = list_deliveries("spool", first.spool);
		if (!list)
			return steal(state);
		json_decref(state);
		state = json_incref(json_array_get(list, 0));
		latest = delivery_of(state);
		now = now_ns(CLOCK_MONOTONIC);
		if (latest.sent != before.sent || latest.acknowledged != before.acknowledged)
			moved = now;
		if (latest.acknowledged != before.acknowledged)
			failures_allowed = max(failures_allowed, latest.failures);
	}
	return NULL;
}

static void await_all(const char *key, const char *value, json_t *unsent)
{
	json_auto_t *list = list_deliveries(key, value);
	json_t *delivery, *left;
	size_t i;

	json_array_foreach(list, i, delivery)
		if ((left = await(delivery)))
			json_array_append_new(unsent, left);
}

static void warn_unsent(const char *prefix, const json_t *json)
{
	struct delivery left = delivery_of(json);

	complain("%s%s is still unsent to %s (%s); the daemon keeps trying; %s %s", prefix,
		 show_size(left.unsent).text, left.collector, left.trouble,
		 left.ended ? "to send it later, run: wisp send" : "it is kept in", left.spool);
}

void delivery_await(const char *request, const char *session, json_t *result)
{
	static const char *const promising[] = { "stop", "destroy", "rotate", "snapshot" };
	json_auto_t *unsent = json_array();
	const json_t *delivery;
	size_t i;

	for (i = 0; !string_is(request, promising[i]);)
		if (++i == ARRAY_SIZE(promising))
			return;
	await_all("session", session, unsent);
	json_array_foreach(unsent, i, delivery)
		warn_unsent("warning: ", delivery);
	/* That was how things stood before the wait. */
	json_object_del(result, "delivery");
	if (json_array_size(unsent))
		json_object_set(result, "unsent", unsent);
}

void delivery_show(const json_t *session)
{
	struct delivery delivery = delivery_of(json_object_get(session, "delivery"));

	if (!delivery.spool)
		return;
	if (delivery.connected)
		say("  connected to %s, as %s", delivery.collector, delivery.folder);
	else
		say("  not connected to %s: %s", delivery.collector, delivery.trouble);
	say("  %s acknowledged; %s waits in %s", show_size(delivery.acknowledged).text,
	    show_size(delivery.unsent).text, delivery.spool);
}

static int send_spool(const char *typed, json_t *changes, json_t *result)
{
	json_t *unsent = json_object_get(result, "unsent");
	autofree char *path = realpath(typed, NULL);
	size_t before = json_array_size(unsent);
	int error;

	if (!path)
		return fail_errno("cannot find the spool '%s' (one that was sent is deleted)",
				  typed);
	error = client_connect(WISP_CTL_START_DAEMON, NULL);
	error = error ?:
			ask_json("send",
				 json_pack("{so,sO}", "spool", json_text(path), "changes", changes),
				 NULL);
	if (error)
		return error;
	await_all("spool", path, unsent);
	if (json_array_size(unsent) > before) {
		warn_unsent("", json_array_get(unsent, before));
		return 0;
	}
	say("Sent %s", path);
	return json_array_append_new(json_object_get(result, "sent"), json_text(path));
}

static int send_all(json_t *changes, json_t *result)
{
	autofree char *home = home_path(SPOOL_HOME);
	autoclosedir DIR *spools = folder_open(AT_FDCWD, home);
	int error = 0, count = 0;

	for (const char *name; (name = folder_next(spools)); count++) {
		autofree char *path = string_printf("%s/%s", home, name);

		/* One bad spool does not keep the rest back. */
		if (!access(path, F_OK) && send_spool(path, changes, result)) {
			complain("%s", failure());
			error = 1;
		}
	}
	if (!count)
		say("Nothing is waiting in %s.", home);
	return error;
}

static int read_changes(json_t *changes)
{
	struct address address;
	u64 cap = 0;
	int error = new_bandwidth ? parse_size(new_bandwidth, &cap) : 0;

	if (!error && new_url)
		error = check_scheme(new_url) ?: address_parse(new_url, &address);
	if (new_url)
		json_object_set_new(changes, "url", json_text(new_url));
	if (new_bandwidth)
		json_object_set_new(changes, "bandwidth", json_integer(cap));
	if (credentials_were_typed())
		json_object_set_new(changes, "credentials", credentials_json());
	return error;
}

static int send_spools(const char **arguments)
{
	json_auto_t *result = json_pack("{s[],s[]}", "sent", "unsent");
	json_auto_t *changes = json_object();
	int error = read_changes(changes);

	if (!error && !*arguments)
		error = send_all(changes, result);
	for (; !error && *arguments; arguments++)
		error = send_spool(*arguments, changes, result);
	if (error >= 0)
		outcome_print(result);
	return error ?: !!json_array_size(json_object_get(result, "unsent"));
}

static const struct poptOption options[] = {
	OPTION_TEXT("set-url", 'U', &new_url, "URL", "the collector's new address"),
	OPTION_TEXT("bandwidth", 0, &new_bandwidth, "SIZE", "another cap, or 0 for none"),
	OPTION_TABLE(credential_options),
	POPT_TABLEEND,
};

TABLE_ROW(command, send) = {
	.name = "send",
	.group = GROUP_SESSION,
	.summary = "Send what sessions could not get to their collector.",
	.usage = "[SPOOL]... [OPTION]...",
	.details = "Without a SPOOL, it sends all in the default folder. The options replace the "
		   "session's own. It exits with 1 if anything is left.",
	.examples = "  wisp send\n"
		    "  wisp send ~/.wisp/spool/demo-20260301-120000-5e1f03aa --key-file new.key\n",
	.page = "streaming.md",
	.options = options,
	.arguments = "DIR",
	.max_arguments = ANY_NUMBER,
	.run = send_spools,
};
