// SPDX-License-Identifier: MIT
/*
 * Requests to the daemon, through its socket. Each line gets one answer, and one that is refused
 * changes no session. The sources of programs and of counters are the real ones; those that attach
 * to the kernel are left out, as is the network, and every output is moved into the fuzzer's
 * folder.
 * Covers: consumerd/control/request consumerd/control/server consumerd/session/session
 * consumerd/session/channel common/model/codec consumerd/session/tracker
 * consumerd/session/trigger common/model/rule consumerd/session/rotation
 * consumerd/session/snapshot consumerd/source/counters/choice
 */
#include <sys/socket.h>
#include <unistd.h>

#include "common/wire/control.h"
#include "consumerd/control/server.h"
#include "consumerd/session/placement.h"
#include "consumerd/session/trigger.h"
#include "consumerd/source/source.h"
#include "tests/fuzz/fuzz.h"

static int client;
static struct watch *volatile watch; /* kept in sight of the leak checker */
static struct text received;

static int update(struct feed *feed)
{
	return 0;
}

static void release(struct feed *feed)
{
}

TABLE_ROW(source, kernel) = { .name = "kernel", .update = update, .release = release };

__typeof__(output_open) __real_output_open, __wrap_output_open;

int __wrap_output_open(struct session *session, const struct output_spec *spec,
		       const struct peer *owner, bool for_snapshots, struct output **output)
{
	autofree char *url = string_printf("%s/%zu", fuzz_folder, strlen(spec->url ?: ""));
	struct output_spec moved = { .url = url, .options = spec->options };

	return __real_output_open(session, &moved, owner, for_snapshots, output);
}

static void on_answer(void *unused)
{
	ssize_t got = read(client, text_reserve(&received, KIB), KIB);

	require(got > 0);
	received.length += got;
	loop_quit();
}

void fuzz_start(void)
{
	struct sockaddr_un address = place_socket(geteuid());

	ctf_clock_start_measuring();
	placement_start_up(false);
	table_for_each(source, source)
		require(!source->start_up || !source->start_up());
	require(!server_start(0));
	triggers_start_up();
	client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	require(!connect(client, (struct sockaddr *)&address, sizeof(address)));
	watch = loop_watch(client, on_answer, NULL);
}

/* Runs the daemon until it has sent a line that is not a notification. */
static json_t *next_answer(void)
{
	json_t *answer;

	while (!control_take_line(&received, &answer))
		loop_run();
	if (!json_object_get(answer, "notification"))
		return answer;
	json_decref(answer);
	return next_answer();
}

/* What requests set, without what time and triggers change. */
static json_t *settings(void)
{
	json_t *all = json_array();
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link) {
		struct session_spec spec = { .name = string_copy(session->name) };

		vector_for_each(channel, &session->channels)
			*vector_add(&spec.channels) = channel_describe(*channel);
		for (int domain = 0; domain < DOMAINS; domain++)
			trackers_describe(&session->trackers[domain], domain, &spec.trackers);
		json_array_append_new(
			all, model_write(&session_model, &spec, json_object(), AS_REQUEST, NULL));
		model_release(&session_model, &spec);
	}
	return all;
}

static void ask(const char *line)
{
	json_auto_t *before = settings(), *answer = NULL, *after = NULL;

	dprintf(client, "%s\n", line);
	answer = next_answer();
	if (json_is_object(json_object_get(answer, "result")))
		return;
	after = settings();
	require(json_string_length(json_object_get(answer, "error")));
	require(json_get_integer(answer, "errno") > 0 && json_equal(before, after));
}

void fuzz(struct cursor input)
{
	autofree char *lines = take_string(&input);

	for (char *rest = lines, *line; (line = strtok_r(NULL, "\n", &rest));)
		ask(line);
	triggers_shut_down();
	while (!cds_list_empty(&sessions))
		session_destroy(cds_list_first_entry(&sessions, struct session, link), NULL);
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned int seed)
{
	return mutate_json_lines(bytes, size, room, seed);
}
