// SPDX-License-Identifier: MIT
#include "consumerd/capture/absence.h"

#include <sys/xattr.h>

#include "common/proc/presence.h"
#include "core/description.h"

#define NAMED_MAX 8

static bool any_file(const image_list *files, bool (*test)(const struct image *image))
{
	vector_for_each(file, files)
		if (test(*file))
			return true;
	return false;
}

static bool is_dynamic(const struct image *image)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return false;
}

static bool has_library(const struct image *image)
{
	return image_section(image, WISP_LIBRARY_SECTION, &(GElf_Shdr){});
}

bool absence_has_library(const image_list *files)
{
	return any_file(files, has_library);
}

static bool gains_rights(const struct image *image, const struct peer *user)
{
	struct stat status = {};

	fstat(image->fd, &status);
	return (status.st_mode & S_ISUID && status.st_uid != user->uid) ||
	       (status.st_mode & S_ISGID && status.st_gid != user->gid) ||
	       (user->uid && fgetxattr(image->fd, "security.capability", NULL, 0) > 0);
}

const char *absence_foreseen(const image_list *files, const struct peer *user)
{
	vector_for_each(file, files)
		if (gains_rights(*file, user))
			return "it is set-uid, set-gid or has capabilities, and so ignores wisp's "
			       "environment; give it to 'wisp record' directly, as root";
	if (files->count && !any_file(files, is_dynamic) && !absence_has_library(files))
		return "it is static, without libwisp; link it with 'pkg-config --static --libs "
		       "wisp', or give it to 'wisp record' directly, as root";
	return NULL;
}

static const char *reason_for(const image_list *files, const struct session *session)
{
	const char *foreseen = absence_foreseen(files, &session->owner);

	if (foreseen)
		return foreseen;
	if (absence_has_library(files) && session->target->cgroup)
		return "its libwisp needs this " WISP_SHM_ROOT " and this cgroup namespace, and it "
		       "ended before uprobes could stand in";
	if (absence_has_library(files))
		return "its libwisp cannot reach the daemon; it needs this " WISP_SHM_ROOT
		       ", a user that is mapped here, its WISP_ variables, and a seccomp filter "
		       "that lets it open files for writing";
	return session->target->launched ?
		       "libwisp was not preloaded; it needs its LD_PRELOAD, and "
		       "the right to read that" :
		       "it runs without libwisp; preload or link that, or use "
		       "'wisp record -p' as root";
}

void absence_note(struct session *session, const char *name, const image_list *files)
{
	session_note(session, "the events of '%s' are missing: %s", name,
		     reason_for(files, session));
}

static bool is_wanted(const struct wisp_description_header *event, const struct channel *channel)
{
	vector_for_each(rule, &channel->rules)
		if ((*rule)->enabled && event->level >= (*rule)->level_min &&
		    event->level <= (*rule)->level_max &&
		    rule_selects(*rule, wisp_description_at(event).name))
			return true;
	return false;
}

struct image *absence_wanted_file(const image_list *files, const struct feed *feed)
{
	vector_for_each(file, files)
		vector_for_each(event, &image_events(*file)->descriptions)
			if (is_wanted(*event, feed->channel))
				return *file;
	return NULL;
}

/*
 * Reading every library of every process would take too long, so only one that tried is
 * read whole.
 */
static void add_files(struct binaries *opened, pid_t pid, image_list *files)
{
	autofree char *program = string_printf("/proc/%d/exe", pid);
	enum presence presence = presence_of(pid);

	if (presence == PRESENCE_CUT_OFF)
		binaries_add_process(opened, pid, files);
	else if (presence == PRESENCE_NONE)
		binaries_named(opened, program, 0, NULL, files);
}

void absence_report_running(const struct feed *feed)
{
	struct session *session = feed->channel->session;
	autofree pid_list everyone = {};
	u32 named = 0;
	ACT_AS(&session->owner);

	process_family(0, &everyone);
	vector_for_each(pid, &everyone) {
		autobinaries struct binaries opened = {};
		autofree image_list files = {};
		autotext struct text name = {};

		add_files(&opened, *pid, &files);
		if (!absence_wanted_file(&files, feed) || process_read(*pid, "comm", &name))
			continue;
		warn_user("process %d (%.*s) has such probes, but is not recorded: %s", *pid,
			  (int)name.length - 1, name.bytes, reason_for(&files, session));
		if (++named == NAMED_MAX)
			return;
	}
}
