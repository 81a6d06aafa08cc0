// SPDX-License-Identifier: MIT
#include "ctl/stream/dial.h"

#include <signal.h>

#include "common/base/path.h"

static struct credentials typed;

const struct poptOption credential_options[] = {
	OPTION_TEXT("key-file", 0, &typed.key_file, "FILE",
		    "for a URL: the collector's shared key"),
	OPTION_TEXT("cert", 0, &typed.cert, "FILE", "or this host's certificate,"),
	OPTION_TEXT("key", 0, &typed.key, "FILE", "its private key,"),
	OPTION_TEXT("ca", 0, &typed.ca, "FILE", "and who signed the collector's"),
	POPT_TABLEEND,
};

bool credentials_were_typed(void)
{
	return typed.key_file || typed.cert || typed.key || typed.ca;
}

static void add_path(json_t *json, const char *name, const char *flag, const char *variable)
{
	const char *given = credentials_were_typed() ? flag : getenv(variable);
	autofree char *path = given && (*given || flag) ? path_absolute(given) : NULL;

	if (path)
		json_object_set_new(json, name, json_text(path));
}

json_t *credentials_json(void)
{
	json_t *json = json_object();

	add_path(json, "key_file", typed.key_file, "WISP_KEY_FILE");
	add_path(json, "cert", typed.cert, "WISP_CERT");
	add_path(json, "key", typed.key, "WISP_KEY");
	add_path(json, "ca", typed.ca, "WISP_CA");
	return json;
}

int blame_collector(const char *url, int error)
{
	autofree char *reason = string_copy(failure());
	struct address address;

	if (!error || address_parse(url, &address))
		return error;
	return fail(error, "the collector at %s: %s", address.shown, reason);
}

static json_t *path_json(const char *path)
{
	autofree char *copy = string_copy(path);

	for (size_t length = strlen(copy); length && copy[length - 1] == '/';)
		copy[--length] = '\0';
	return json_text(copy);
}

int dial_collector(struct link *link, const char *url, json_t *hello, json_t **welcome)
{
	json_auto_t *paths = credentials_json(), *greeting = hello, *unwanted = NULL;
	struct credentials credentials = credentials_of_json(paths);
	autotls SSL_CTX *context = NULL;
	struct address address;
	sighandler_t before;
	int error = address_parse(url, &address) ?: tls_context_new(&credentials, false, &context);

	if (error)
		return -EINVAL;
	json_object_set_new(greeting, "path", path_json(address.path));
	before = signal(SIGPIPE, SIG_IGN);
	error = link_dial(link, &address, context, greeting, welcome ?: &unwanted);
	signal(SIGPIPE, before);
	return blame_collector(url, error);
}
