// SPDX-License-Identifier: MIT
#include "consumerd/session/recovery/manifest.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/wire/control.h"
#include "consumerd/drain/drainer.h"
#include "consumerd/session/trigger.h"

static char *manifest_path(u64 serial)
{
	return string_printf("%s/" MANIFEST_PREFIX "%llu", place_folder(geteuid()).text, serial);
}

int manifest_store(const struct manifest *manifest)
{
	autofree char *path = manifest_path(manifest->version.serial);
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || (errno = -write_all(fd, manifest, sizeof(*manifest))))
		return fail_errno("cannot write in %s", WISP_SHM_ROOT);
	return 0;
}

struct manifest manifest_of(const struct session *session)
{
	struct manifest manifest = { { session->clock.created }, session->clock, session->owner };

	/* What nobody would have read is not worth recovering, only removing. */
	snprintf(manifest.session, sizeof(manifest.session), "%s",
		 session->mode == MODE_COUNT ? "" : session->name);
	if (session->output && *session->output->url == '/')
		snprintf(manifest.output, sizeof(manifest.output), "%s", session->output->url);
	if (session->output && session->output->spool)
		snprintf(manifest.spool, sizeof(manifest.spool), "%s", session->output->spool);
	return manifest;
}

void manifest_begin_trace(const struct session *session)
{
	struct manifest manifest = manifest_of(session);

	vector_for_each(channel, &session->channels)
		manifest.flush_ns = max(manifest.flush_ns, drainer_flush_period(*channel));
	if (*manifest.output)
		manifest_store(&manifest);
}

void manifest_end_trace(const struct session *session)
{
	if (session->output)
		manifest_remove(session->clock.created);
	manifest_remove_coverage(session);
}

static char *coverage_path(const struct session *session)
{
	return string_printf("%s/coverage-%llu", place_folder(geteuid()).text,
			     session->clock.created);
}

void manifest_store_coverage(struct session *session)
{
	autofree char *path = coverage_path(session);
	json_auto_t *json =
		json_pack("{ss,sO}", "tracer_pids", session->tracer_pids, COVERAGE_PROGRAMS,
			  coverage_periods(session, COVERAGE_PROGRAMS));
	autofree char *text = json_dumps(json, JSON_COMPACT);

	/* One that is stale would be believed. */
	if (session->mode != MODE_COUNT &&
	    (!text || file_replace(AT_FDCWD, path, 0600, text, strlen(text))))
		unlink(path);
}

void manifest_load_coverage(struct session *session)
{
	autofree char *path = coverage_path(session);
	json_auto_t *json = json_load_file(path, 0, NULL);

	session->tracer_pids = string_copy(json_get_string(json, "tracer_pids"));
	json_array_extend(coverage_periods(session, COVERAGE_PROGRAMS),
			  json_object_get(json, COVERAGE_PROGRAMS));
}

void manifest_remove_coverage(const struct session *session)
{
	autofree char *path = coverage_path(session);

	unlink(path);
}

void manifest_remove(u64 serial)
{
	autofree char *path = manifest_path(serial);

	unlink(path);
}

bool manifest_is_gone(u64 serial)
{
	autofree char *path = manifest_path(serial);

	return access(path, F_OK) && errno == ENOENT;
}

static bool is_live(const struct manifest *manifest)
{
	struct session *session;

	cds_list_for_each_entry(session, &sessions, link)
		if (session->clock.created == manifest->clock.created)
			return true;
	return triggers_use_clock(&manifest->clock);
}

static bool read_abandoned(int folder, const char *name, struct manifest *manifest)
{
	autotext struct text bytes = {};
	autofree char *path = NULL;

	if (!string_after(name, MANIFEST_PREFIX) ||
	    file_read(folder, name, sizeof(*manifest), &bytes) || bytes.length != sizeof(*manifest))
		return false;
	memcpy(manifest, bytes.bytes, sizeof(*manifest));
	manifest->session[sizeof(manifest->session) - 1] = '\0';
	manifest->channel[sizeof(manifest->channel) - 1] = '\0';
	manifest->output[sizeof(manifest->output) - 1] = '\0';
	manifest->spool[sizeof(manifest->spool) - 1] = '\0';
	/* Under another name it could not be removed, and would be recovered again and again. */
	path = manifest_path(manifest->version.serial);
	return string_is(name, strrchr(path, '/') + 1) &&
	       (!*manifest->channel || wisp_geometry_valid(&manifest->version.geometry)) &&
	       manifest->clock.frequency && manifest->owner.group_count <= PEER_GROUPS_MAX &&
	       !is_live(manifest);
}

void manifests_abandoned(manifest_list *manifests)
{
	autoclosedir DIR *folder = folder_open(AT_FDCWD, place_folder(geteuid()).text);
	struct manifest manifest;
	const char *file;

	while ((file = folder_next(folder)))
		if (read_abandoned(dirfd(folder), file, &manifest))
			*vector_add(manifests) = manifest;
}
