// SPDX-License-Identifier: MIT
/* `wisp list -e` for uprobes and USDT probes. It reads files, and needs no daemon. */
#include "common/base/order.h"
#include "common/elf/binaries.h"
#include "common/elf/sites.h"
#include "ctl/lister.h"
#include "ctl/outcome.h"
#include "ctl/probes/path.h"

static bool takes(const struct listing *listing)
{
	return listing->probe && !probe_text_in_kernel(listing->probe);
}

/* A listing may leave off the last parts: usdt:PATH is usdt:PATH:*:*. */
static char *completed(const char *pattern)
{
	struct text text = { probe_with_whole_path(pattern) };
	int missing = string_after(pattern, "usdt") ? 3 : 2;

	text.capacity = (text.length = strlen(text.bytes)) + 1;
	for (const char *at = pattern; *at; at++)
		missing -= *at == ':';
	if (!strchr(pattern, ':') && missing--)
		text_add_string(&text, ":");
	while (missing-- > 0)
		text_add_string(&text, ":*");
	return text.bytes;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return strcmp(a->image->path, b->image->path) ?: strcmp(a->name, b->name);
}

static json_t *site_json(const struct probe *probe, const struct site *site)
{
	autofree char *text = string_printf(probe->offset ? "%s:%s:%s+%llu" : "%s:%s:%s",
					    probe_kind_name(probe->kind), site->image->path,
					    site->name, probe->offset);

	return json_pack("{so,so,so,so*}", "probe", json_text(text), "path",
			 json_text(site->image->path), "name", json_text(site->name), "arguments",
			 site->note.arguments ? json_text(site->note.arguments) : NULL);
}

static void show(const struct probe *probe, struct sites *sites, bool with_arguments)
{
	json_auto_t *result = json_pack("{s[]}", "probes");
	json_t *probes = json_object_get(result, "probes"), *item;
	size_t i;

	vector_sort(&sites->all, compare_sites);
	vector_for_each(site, &sites->all)
		if (site == sites->all.items || compare_sites(site - 1, site))
			json_array_append_new(probes, site_json(probe, site));
	outcome_print(result);
	json_array_foreach(probes, i, item) {
		const char *arguments = with_arguments ? json_get_string(item, "arguments") : NULL;

		say("%s%s%s", json_get_string(item, "probe"), arguments ? "  " : "",
		    arguments ?: "");
	}
}

static int list(const struct listing *listing)
{
	autofree char *text = completed(listing->probe), *where = NULL;
	autofree image_list own = {}, images = {};
	autobinaries struct binaries files = {};
	autosites struct sites sites = {};
	autoprobe struct probe probe;
	int error = probe_parse(text, &probe);

	if (!error && string_is(probe.path, "*"))
		*probe.path = '\0';
	if (!error && listing->pid)
		error = binaries_add_process(&files, listing->pid, &own);
	else if (!error && !*probe.path)
		error = fail(-EINVAL, "'%s' names no file; give a path, or -p PID", listing->probe);
	error = error ?: binaries_named(&files, probe.path, listing->pid, &own, &images);
	vector_for_each(image, &images)
		error = error ?: sites_find(*image, &probe, &sites);
	if (error)
		return error;
	where = *probe.path ? string_printf("'%s'", probe.path) :
			      string_printf("process %d", listing->pid);
	if (!sites.all.count)
		return sites_explain(&sites, &probe, where);
	show(&probe, &sites, listing->fields);
	if (sites.refused) {
		autofree char *line = sites_left_out(&sites, listing->probe);

		complain("%s", line);
	}
	return 0;
}

TABLE_ROW(lister, probes) = { takes, list };
