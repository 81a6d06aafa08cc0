// SPDX-License-Identifier: MIT
/*
 * Makes several sessions, all or none. Those that they replace only give up their names meanwhile,
 * and go on recording until every new one has been made and started.
 */
#include "consumerd/control/request.h"
#include "consumerd/session/recovery/recover.h"
#include "consumerd/session/rotation.h"
#include "consumerd/source/source.h"

#define SIBLINGS_MAX 10000

struct loading {
	const struct session_spec *spec;
	struct session *session;
	struct session *old;
	struct output_spec *old_output; /* which it has given up */
	bool moved;			/* to another folder than it asked for */
};

typedef VECTOR(struct loading) loading_list;

static const char *url_of(const struct session_spec *spec)
{
	return spec->output ? spec->output->url : NULL;
}

static int set_aside(struct loading *loading, bool replace)
{
	const char *name = loading->spec->name;
	struct session *old = session_find(name);

	if (!old)
		return 0;
	if (!replace)
		return fail(-EEXIST, "session '%s' exists; --force replaces it", name);
	loading->old = old;
	old->being_replaced = true;
	/* It holds the folder, but has put nothing there. */
	if (old->output && !old->trace && !old->was_started &&
	    string_is(old->output->url, url_of(loading->spec))) {
		loading->old_output = output_describe(old->output);
		output_close(steal(old->output), NULL);
	}
	return 0;
}

/* The saved folder often holds the last run's trace, so go on in FOLDER-2, FOLDER-3, ... */
static int create(struct loading *loading, const struct peer *owner)
{
	struct session_spec *spec = model_clone(&session_model, loading->spec);
	int error, number = 1;

	spec->active = false;
	while ((error = session_create(spec, owner, &loading->session)) == -ENOTEMPTY &&
	       url_of(spec) && ++number < SIBLINGS_MAX) {
		free(spec->output->url);
		spec->output->url = string_printf("%s-%d", url_of(loading->spec), number);
	}
	loading->moved = number > 1;
	model_delete(&session_model, spec);
	return error;
}

static int blame(const struct loading *loading, int error)
{
	const char *source = loading->spec->source;

	return source ? fail(error, "%s: %s", source, failure()) : error;
}

static int make_all(const loading_list *all, const struct request *request)
{
	int error;

	vector_for_each(loading, all)
		if ((error = set_aside(loading, request->message.replace)))
			return blame(loading, error);
	vector_for_each(loading, all)
		if ((error = create(loading, request->peer)))
			return blame(loading, error);
	vector_for_each(loading, all)
		if (loading->spec->active && (error = session_start(loading->session)))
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

static void bring_back(struct session *old, const struct output_spec *output)
{
	old->being_replaced = false;
	if (output && output_open(old, output, &old->owner, false, &old->output))
		warn_user("session '%s' has lost its output: %s", old->name, failure());
}

static void undo(const loading_list *all)
{
	KEEP_FAILURE();

	vector_for_each(loading, all)
		if (loading->session)
			discard(loading->session);
	vector_for_each(loading, all)
		if (loading->old)
			bring_back(loading->old, loading->old_output);
}

static void finish(const loading_list *all, json_t *made)
{
	vector_for_each(loading, all) {
		if (loading->old)
			session_destroy(loading->old, NULL);
		if (loading->moved)
			warn_user("'%s' already has a trace, so this one goes to '%s'",
				  url_of(loading->spec), loading->session->output->url);
		json_array_append_new(made, session_status(loading->session, false, json_object()));
	}
}

static int load(struct request *request)
{
	autofree loading_list all = {};
	int error;

	vector_for_each(spec, &request->message.sessions)
		*vector_add(&all) = (struct loading){ *spec };
	error = make_all(&all, request);
	if (error)
		undo(&all);
	else
		finish(&all, json_get_array(request->result, "sessions"));
	vector_for_each(loading, &all)
		model_delete(&output_model, loading->old_output);
	if (!error)
		recovery_remind();
	return error;
}

TABLE_ROW(request_type, load) = { "load", false, load };
