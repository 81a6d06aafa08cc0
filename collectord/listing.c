// SPDX-License-Identifier: MIT
/* Tells a client which sessions are stored. The folders are the only record of that. */
#include "collectord/server.h"
#include "collectord/store.h"

static const char *state_of(int folder)
{
	if (!ctf_is_unfinished(folder))
		return "ended";
	return store_is_connected(folder) ? "connected" : "disconnected";
}

static int list_session(struct link *link, const char *host, const char *session)
{
	autofree char *path = string_printf("%s/%s", host, session);
	autoclose int folder = path_open_folder(collector.top, path, 0, NO_LINKS);

	if (folder < 0 || !file_exists(folder, SENDER_FILE))
		return 0;
	return link_send_json(link, FRAME_SESSION,
			      json_pack("{so,so,ss,sI,si,so?}", "host", json_text(host), "session",
					json_text(session), "state", state_of(folder), "bytes",
					tree_size(folder, "."), "chunks",
					(int)max(folder_count(folder, CTF_CHUNKS_FOLDER), 0),
					"clock", clock_load(folder)));
}

static int list_host(struct link *link, const char *host, const char *wanted)
{
	autoclosedir DIR *sessions = folder_open(collector.top, host);
	int error = 0;

	for (const char *name; !error && (name = folder_next(sessions));)
		if (!wanted || string_is(name, wanted))
			error = list_session(link, host, name);
	return error;
}

static int serve_lister(struct collector_client *client)
{
	autofree char *path = string_copy(json_get_string(client->hello, "path") ?: "");
	autoclosedir DIR *hosts = folder_open(collector.top, ".");
	char *rest = path;
	const char *host = strsep(&rest, "/"), *session = strsep(&rest, "/");
	int error = link_send_json(&client->link, FRAME_WELCOME, json_object());

	for (const char *name; !error && (name = folder_next(hosts));)
		if (*name != '.' && (!*host || string_is(name, host)))
			error = list_host(&client->link, name, session);
	return error ?: link_send_json(&client->link, FRAME_CAUGHT_UP, json_object());
}

TABLE_ROW(role, list) = { "list", serve_lister };
