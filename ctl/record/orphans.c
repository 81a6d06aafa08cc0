// SPDX-License-Identifier: MIT
#include "ctl/record/orphans.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/proc/stat.h"

#define NAMED_MAX 5

/* Most commands leave none, and are spared a walk through /proc. */
static bool has_children(void)
{
	return !waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT);
}

void orphans_note_strangers(struct orphans *orphans)
{
	if (has_children())
		process_family(getpid(), &orphans->strangers);
}

void orphans_adopt(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool is_stranger(const struct orphans *orphans, pid_t pid)
{
	for (; pid && pid != getpid(); pid = process_parent(pid))
		vector_for_each(stranger, &orphans->strangers)
			if (*stranger == pid)
				return true;
	return false;
}

json_t *orphans_json(const struct orphans *orphans)
{
	autofree pid_list family = {};
	json_t *list = json_array();

	process_family(getpid(), &family);
	vector_for_each(pid, &family) {
		struct proc_stat stat;

		if (*pid == getpid() || is_stranger(orphans, *pid) || !proc_stat_read(*pid, &stat))
			continue;
		json_array_append_new(
			list, json_pack("{si,so}", "pid", *pid, "name", json_text(stat.name)));
	}
	return list;
}

bool orphans_remain(const struct orphans *orphans)
{
	json_auto_t *list = orphans->strangers.count ? orphans_json(orphans) : NULL;

	return list ? json_array_size(list) : has_children();
}

void orphans_warn(const json_t *list)
{
	size_t count = json_array_size(list);
	autotext struct text names = {};

	for (size_t i = 0; i < min(count, (size_t)NAMED_MAX); i++)
		text_printf(&names, "%s%s (%lld)", i ? ", " : "",
			    json_get_string(json_array_get(list, i), "name"),
			    json_get_integer(json_array_get(list, i), "pid"));
	if (count > NAMED_MAX)
		text_printf(&names, " and %zu more", count - NAMED_MAX);
	if (count)
		complain("warning: the recording ended with the command, but %s still run%s; "
			 "--wait-all records until the last descendant ends",
			 names.bytes, count == 1 ? "s" : "");
}
