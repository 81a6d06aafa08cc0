// SPDX-License-Identifier: MIT
#include "consumerd/source/program/discover.h"

#include <limits.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/units.h"
#include "consumerd/source/program/ring_file.h"

#define POLL_NS (20 * MILLISECOND) /* where inotify is not to be had */

/* The descriptor stays for good, because closing one takes milliseconds. */
static int inotify = -1;
static struct watch *notices, *poll_timer;
static VECTOR(int) watched;

static void adopt_version(struct slot *slot, const struct wisp_shm_channel *version,
			  const struct user_folder *user, enum wisp_ring_kind kind)
{
	struct channel *channel = slot->feed->channel;
	struct ring_file *file;
	int error;

	vector_for_each(known, &slot->files)
		if ((*known)->uid == user->uid && (*known)->serial == version->serial &&
		    (*known)->kind == kind)
			return buffer_start_other_drainers((*known)->buffer);
	error = ring_file_adopt(channel, version, user, kind, &file);
	slot->misses_files |= error && error != -ENOENT;
	if (!error)
		*vector_add(&slot->files) = file;
	else if (error != -ENOENT)
		session_note(channel->session, "events of user %u are missing: %s", user->uid,
			     failure());
}

static void adopt_for_slot(const struct user_folder *user, struct slot *slot)
{
	vector_for_each(version, &slot->versions)
		for (u32 kind = 0; kind < WISP_RING_KINDS; kind++)
			adopt_version(slot, version, user, kind);
}

static void look_again(void *unused);

static void watch_folder(const char *path, u32 events)
{
	int number = inotify_add_watch(inotify, path, events | IN_ONLYDIR | IN_DONT_FOLLOW);

	if (number < 0) {
		if (!poll_timer)
			loop_make_urgent(poll_timer = loop_timer(look_again, NULL), NULL);
		loop_set_timer(poll_timer, POLL_NS, 0);
		return;
	}
	vector_for_each(known, &watched)
		if (*known == number)
			return;
	*vector_add(&watched) = number;
}

/* A file is whole once it has its size, which shows as a modification. */
static void look_in(const struct user_folder *user, void *only)
{
	watch_folder(user->path, IN_MODIFY);
	for (struct slot *slot = slots; slot < slots + WISP_SLOTS; slot++)
		if (slot->feed && (!only || slot == only))
			adopt_for_slot(user, slot);
}

static bool any_slot_has_run(void)
{
	for (struct slot *slot = slots; slot < slots + WISP_SLOTS; slot++)
		if (slot->versions.count)
			return true;
	return false;
}

static void look_again(void *unused)
{
	char events[4 * KIB];

	while (read(inotify, events, sizeof(events)) > 0)
		;
	if (any_slot_has_run())
		discover(NULL);
}

void discover(struct slot *slot)
{
	if (!notices && (inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) >= 0)
		loop_make_urgent(notices = loop_watch(inotify, look_again, NULL), NULL);
	if (!geteuid())
		watch_folder(WISP_SHM_ROOT "/", IN_CREATE);
	for_each_user(look_in, slot);
}

void discover_prune(void)
{
	while (watched.count && !any_slot_has_run())
		inotify_rm_watch(inotify, watched.items[--watched.count]);
}
