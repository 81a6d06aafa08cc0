// SPDX-License-Identifier: MIT
#include "ctl/destination.h"

#include <unistd.h>

#include "common/base/path.h"
#include "ctl/current.h"

const struct poptOption destination_options[] = {
	POPT_TABLEEND,
};

char *name_with_date(const char *name)
{
	time_t now = time(NULL);
	char date[32];

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&now));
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

int destination_json(const char *typed, const char *session, json_t **json)
{
	autofree char *url = typed ? url_of(typed) : default_folder(session);

	if (typed && !*typed)
		return fail(-EINVAL, "the output's name is empty");
	*json = json_pack("{ss,s{}}", "url", url, "options");
	return check_utf8(url);
}
