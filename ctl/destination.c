// SPDX-License-Identifier: MIT
#include "ctl/destination.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "ctl/current.h"
#include "ctl/stream/dial.h"

#define ANSWER_WAIT (2 * SECOND)
#define SPOOL_SIZE_MIN (64 * KIB)
#define BANDWIDTH_MIN KIB

static char *bandwidth, *spool, *spool_size;
static int compress, no_compress;

const struct poptOption destination_options[] = {
	OPTION_FLAG("compress", 0, &compress, "compress every packet, in a folder or to a URL"),
	OPTION_FLAG("no-compress", 0, &no_compress,
		    "for a URL: never compress, however slow the link"),
	OPTION_TEXT("bandwidth", 0, &bandwidth, "SIZE", "for a URL: at most this much a second"),
	OPTION_TEXT("spool", 0, &spool, "DIR",
		    "for a URL: where unsent data waits (~/" SPOOL_HOME ")"),
	OPTION_TEXT("spool-size", 0, &spool_size, "SIZE", "the most that may wait there (1G)"),
	OPTION_TABLE(credential_options),
	POPT_TABLEEND,
};

char *name_with_date(const char *name)
{
	autofree char *date = path_date();

	return string_printf("%s-%s", name, date);
}

static char *default_folder(const char *session)
{
	autofree char *traces = home_path("wisp-traces");
	autofree char *name =
		string_after(session, "auto-") ? string_copy(session) : name_with_date(session);
	char *folder = string_printf("%s/%s", traces, name);

	for (int number = 2; !access(folder, F_OK); number++) {
		free(folder);
		folder = string_printf("%s/%s-%d", traces, name, number);
	}
	return folder;
}

static char *url_of(const char *typed)
{
	typed = string_after(typed, "file://") ?: typed;
	return strstr(typed, "://") ? string_copy(typed) : path_absolute(typed);
}

static int set_size(json_t *options, const char *key, const char *flag, const char *typed,
		    u64 least)
{
	u64 size;
	int error = typed ? parse_size(typed, &size) : 0;

	if (error || !typed)
		return error;
	if (size < least || size > INT64_MAX / 2)
		return fail(-EINVAL, "%s '%s' must be at least %s, and less than 4 EiB", flag,
			    typed, show_size(least).text);
	return json_object_set_new(options, key, json_integer(size));
}

/* The daemon's spool and `wisp send` must spell the path alike, so links are resolved. */
static int set_spool(json_t *options)
{
	autofree char *typed = spool ? path_absolute(spool) : home_path(SPOOL_HOME);
	autofree char *path = NULL;

	if (folder_make(AT_FDCWD, typed, 0755) || !(path = realpath(typed, NULL)))
		return fail_errno("cannot make '%s' for the spool (--spool names another)", typed);
	json_object_set_new(options, "spool", json_text(path));
	return check_utf8(path);
}

/*
 * A refusal is an error, since it will not pass. No answer is not: that is what the spool is for.
 * Either way the URL becomes the one under which the trace can be read.
 */
static int ask_collector(char **url, const char *session)
{
	autolink struct link link = LINK_CLOSED;
	json_auto_t *welcome = NULL;
	autofree char *name = NULL;
	struct utsname host = {};
	struct address address;
	int error = address_parse(*url, &address);

	/* A saved session, for one, brings its own credentials. */
	if (error || (!session && !credentials_were_typed()))
		return error;
	name = string_copy(*address.path && *basename(address.path) ? basename(address.path) :
								      session);
	error = name ? path_check_name("folder's name", name) : 0;
	if (error)
		return error;
	link.patience = ANSWER_WAIT;
	error = dial_collector(&link, *url,
			       json_pack("{ss,so,so}", "role", "ask", "host",
					 json_text(uname(&host) ? "" : host.nodename), "session",
					 json_text(name ?: "snapshot")),
			       &welcome);
	if (error == -EINVAL || error == -EACCES || error == -EPROTO)
		return error;
	if (error)
		complain("warning: %s; the trace waits in the spool until it answers", failure());
	if (!name)
		return 0;
	if (json_get_bool(welcome, "taken")) {
		autofree char *plain = name, *dated = name_with_date(plain);

		name = string_printf("%s-%04x", dated, arc4random() & 0xffff);
	}
	free(*url);
	*url = string_printf(WIRE_SCHEME "%s/%s/%s", address.shown,
			     json_get_string(welcome, "host") ?: host.nodename, name);
	return 0;
}

static int describe_collector(char **url, const char *session, json_t *options)
{
	int error = set_size(options, "bandwidth", "--bandwidth", bandwidth, BANDWIDTH_MIN);

	error = error ?:
			set_size(options, "spool_size", "--spool-size", spool_size, SPOOL_SIZE_MIN);
	json_object_update_new(options, credentials_json());
	if (compress || no_compress)
		json_object_set_new(options, "compress", json_boolean(compress));
	return error ?: set_spool(options) ?: ask_collector(url, session);
}

static int describe_folder(const char *path, json_t *options)
{
	if (bandwidth || spool || spool_size || credentials_were_typed())
		return fail(-EINVAL,
			    "'%s' is a folder; keys, --bandwidth and the spool go with " WIRE_SCHEME
			    "HOST",
			    path);
	return compress ? json_object_set_new(options, "compress", json_true()) : 0;
}

/* The daemon would fail too, but cannot know that the user did not choose the place. */
static int check_home(void)
{
	autofree char *home = home_path(""), *traces = home_path("wisp-traces");

	if (access(access(traces, F_OK) ? home : traces, W_OK) && errno != ENOENT)
		return fail(-EACCES, "cannot write in '%s': %s; name another folder with -o",
			    traces, strerror(errno));
	return 0;
}

int destination_parse(const char *typed, const char *session, struct output_spec *output)
{
	autofree char *url = typed ? url_of(typed) : default_folder(session);
	json_auto_t *options = json_object();
	int error;

	if (typed && !*typed)
		return fail(-EINVAL, "the output's name is empty");
	if (compress && no_compress)
		return fail(-EINVAL, "--compress and --no-compress do not go together");
	error = check_utf8(url) ?: check_scheme(url);
	if (!error && !typed)
		error = check_home();
	if (!error && is_collector_url(url))
		error = describe_collector(&url, session, options);
	else if (!error)
		error = describe_folder(url, options);
	output->url = steal(url);
	output->options = steal(options);
	return error;
}
