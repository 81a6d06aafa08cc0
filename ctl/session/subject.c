// SPDX-License-Identifier: MIT
#include "ctl/session/subject.h"

#include <grp.h>
#include <pwd.h>
#include <strings.h>

#include "common/base/suggest.h"

struct subject subject;

const struct poptOption session_option[] = {
	OPTION_TEXT("session", 's', &subject.session, "SESSION",
		    "this session, not the current one"),
	POPT_TABLEEND,
};

const struct poptOption channel_option[] = {
	OPTION_TEXT("channel", 'c', &subject.channel, "CHANNEL", "this channel, not the default"),
	POPT_TABLEEND,
};

const struct poptOption domain_options[] = {
	OPTION_FLAG("kernel", 'k', &subject.kernel, "the kernel's events"),
	OPTION_FLAG("userspace", 'u', &subject.user, "programs' events"),
	OPTION_FLAG("jul", 'j', &subject.agent, NULL),
	OPTION_FLAG("log4j", 'l', &subject.agent, NULL),
	OPTION_FLAG("python", 0, &subject.agent, NULL),
	POPT_TABLEEND,
};

const char *subject_domain(const char *otherwise)
{
	if (subject.agent)
		failure_set(0, "--jul, --log4j and --python need LTTng's agents, which wisp lacks; "
			       "trace the runtime's probes with -e usdt:... instead");
	else if (subject.kernel && subject.user)
		failure_set(0, "give only one of --kernel and --userspace");
	else if (subject.kernel || subject.user || otherwise)
		return subject.kernel ? "kernel" : subject.user ? "user" : otherwise;
	else
		failure_set(0, "say whose events: --kernel (-k) or --userspace (-u)");
	return NULL;
}

static const char *const level_names[] = {
	"EMERG",	"ALERT",      "CRIT",		"ERR",		 "WARNING",
	"NOTICE",	"INFO",	      "DEBUG_SYSTEM",	"DEBUG_PROGRAM", "DEBUG_PROCESS",
	"DEBUG_MODULE", "DEBUG_UNIT", "DEBUG_FUNCTION", "DEBUG_LINE",	 "DEBUG",
};

const char *level_name(int level)
{
	return level_names[min((size_t)level, ARRAY_SIZE(level_names) - 1)];
}

int level_parse(const char *text)
{
	const char *name = strncasecmp(text, "TRACE_", 6) ? text : text + 6;
	struct suggestion suggestion = { .typed = name };
	u64 number;

	if (!parse_number(text, ARRAY_SIZE(level_names) - 1, &number))
		return number;
	for (size_t level = 0; level < ARRAY_SIZE(level_names); level++) {
		/* LTTng also takes LINE for DEBUG_LINE, and so on. */
		if (!strcasecmp(name, level_names[level]) ||
		    !strcasecmp(name,
				string_after(level_names[level], "DEBUG_") ?: level_names[level]))
			return level;
		suggest(&suggestion, level_names[level]);
	}
	return fail(-EINVAL, "'%s' is not a log level%s; they run from EMERG (0) to DEBUG (14)",
		    text, suggestion.hint);
}

int set_size(json_t *object, const char *key, const char *text)
{
	u64 bytes;

	return !text			? 0 :
	       parse_size(text, &bytes) ?:
					  json_object_set_new(object, key, json_integer(bytes));
}

int set_duration(json_t *object, const char *key, const char *text)
{
	u64 time;

	return !text					? 0 :
	       parse_duration(text, MICROSECOND, &time) ?:
		       json_object_set_new(object, key, json_integer(time));
}

int add_tracked_id(json_t *ids, const char *attribute, const char *text)
{
	const struct passwd *user = strstr(attribute, "uid") ? getpwnam(text) : NULL;
	const struct group *group = strstr(attribute, "gid") ? getgrnam(text) : NULL;
	u64 id = user ? user->pw_uid : group ? group->gr_gid : 0;

	if (!user && !group && parse_number(text, UINT32_MAX, &id))
		return fail(-EINVAL, "'%s' is not a %s of this machine", text, attribute);
	return json_array_append_new(ids, json_integer(id));
}

int for_sessions(bool all, const char *name, int (*act)(const char *name, json_t *results))
{
	json_auto_t *sessions = NULL, *results = json_pack("{s[]}", "sessions");
	json_t *list = json_object_get(results, "sessions"), *session;
	int error = all ? ask_sessions(&sessions) : act(name, list);
	size_t i;

	json_array_foreach(sessions, i, session)
		error = act(json_get_string(session, "name"), list) ?: error;
	if (!error)
		outcome_for_machines(all ? results : json_array_get(list, 0));
	return error;
}
