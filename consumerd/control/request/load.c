// SPDX-License-Identifier: MIT
/*
 * Makes several sessions, all or none. Those that they replace are only hidden meanwhile, and go on
 * recording until every new one has been made and started.
 */
#include "consumerd/control/request.h"
#include "consumerd/session/recovery/recover.h"
#include "consumerd/session/rotation.h"
#include "consumerd/source/source.h"

#define SIBLINGS_MAX 10000

struct loading {
	json_t *json;
	struct session *session;
	struct session *old;
	json_t *old_output; /* which it has given up */
	bool moved;	    /* to another folder than it asked for */
};

typedef VECTOR(struct loading) loading_list;

static const char *url_of(const json_t *session)
{
	return json_get_string(json_object_get(session, "output"), "url");
}

static int set_aside(struct loading *loading, bool replace)
{
	const char *name = json_get_string(loading->json, "name") ?: "";
	struct session *old = session_find(name);

	if (!old)
		return 0;
	if (!replace)
		return fail(-EEXIST, "session '%s' exists; --force replaces it", name);
	loading->old = old;
	old->hidden = true;
	/* It holds the folder, but has put nothing there. */
	if (old->output && !old->trace && !old->was_started &&
	    string_is(old->output->url, url_of(loading->json))) {
		loading->old_output = output_json(old->output);
		output_close(steal(old->output), NULL);
	}
	return 0;
}

/* The saved folder often holds the last run's trace, so go on in FOLDER-2, FOLDER-3, ... */
static int create(struct loading *loading, const struct peer *owner)
{
	json_auto_t *json = json_deep_copy(loading->json);
	int error, number = 1;

	json_object_del(json, "active");
	while ((error = session_create(json, owner, &loading->session)) == -ENOTEMPTY &&
	       url_of(json) && ++number < SIBLINGS_MAX)
		json_object_set_new(json_object_get(json, "output"), "url",
				    json_sprintf("%s-%d", url_of(loading->json), number));
	loading->moved = number > 1;
	return error;
}

static int start(struct loading *loading)
{
	return json_get_bool(loading->json, "active") ? session_start(loading->session) : 0;
}

static int blame(const struct loading *loading, int error)
{
	const char *source = json_get_string(loading->json, "source");
	autofree char *reason = string_copy(failure());

	return source ? fail(error, "%s: %s", source, reason) : error;
}

static int make_all(const loading_list *all, const struct request *request)
{
	int error;

	vector_for_each(loading, all)
		if ((error = set_aside(loading, json_get_bool(request->arguments, "replace"))))
			return blame(loading, error);
	vector_for_each(loading, all)
		if ((error = create(loading, request->peer)))
			return blame(loading, error);
	vector_for_each(loading, all)
		if ((error = start(loading)))
			return blame(loading, error);
	return 0;
}

static void discard(struct session *session)
{
	session_stop(session);
	if (session->trace)
		rotation_clear(session);
	session_destroy(session, NULL);
}

static void bring_back(struct session *old, const json_t *output)
{
	old->hidden = false;
	if (output && output_open(old, output, &old->owner, false, &old->output))
		warn_user("session '%s' has lost its output: %s", old->name, failure());
}

static void undo(const loading_list *all)
{
	autofree char *reason = string_copy(failure());

	vector_for_each(loading, all)
		if (loading->session)
			discard(loading->session);
	vector_for_each(loading, all)
		if (loading->old)
			bring_back(loading->old, loading->old_output);
	failure_set(0, "%s", reason);
}

static void finish(const loading_list *all, json_t *made)
{
	vector_for_each(loading, all) {
		if (loading->old)
			session_destroy(loading->old, NULL);
		if (loading->moved)
			warn_user("'%s' already has a trace, so this one goes to '%s'",
				  url_of(loading->json), loading->session->output->url);
		json_array_append_new(made, session_json(loading->session));
	}
}

static int load(struct request *request)
{
	autofree loading_list all = {};
	json_t *json;
	size_t i;
	int error;

	json_array_foreach(json_object_get(request->arguments, "sessions"), i, json)
		*vector_add(&all) = (struct loading){ json };
	error = make_all(&all, request);
	if (error)
		undo(&all);
	else
		finish(&all, json_get_array(request->result, "sessions"));
	vector_for_each(loading, &all)
		json_decref(loading->old_output);
	if (!error)
		recovery_remind();
	return error;
}

TABLE_ROW(request_type, load) = { "load", false, load };
