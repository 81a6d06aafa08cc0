// SPDX-License-Identifier: MIT
#include "consumerd/source/program/remains.h"

#include <unistd.h>

#include "common/base/file.h"
#include "consumerd/session/recovery/repair.h"
#include "consumerd/source/program/users.h"

int remains_describe(const struct slot *slot)
{
	struct manifest manifest = manifest_of(slot->feed->channel->session);

	manifest.version = slot->published;
	manifest.slot = slot - slots;
	snprintf(manifest.channel, sizeof(manifest.channel), "%s", slot->feed->channel->name);
	return manifest_store(&manifest);
}

void remains_preserve(void)
{
	autofree manifest_list abandoned = {};

	manifests_abandoned(&abandoned);
	vector_for_each(manifest, &abandoned) {
		if (!*manifest->channel || manifest->slot >= WISP_SLOTS)
			continue;
		manifest->lost += users_take_troubles(manifest->slot).sum.lost;
		repair_spool(manifest);
		manifest_store(manifest);
	}
}

static void remove_strays(const struct user *user, void *unused)
{
	autofree char *prefix = string_printf("ring-%u-", geteuid());
	autoclosedir DIR *folder = folder_open(user->folder, ".");
	const char *name;

	while ((name = folder_next(folder))) {
		const char *serial = string_after(name, prefix);

		if (serial && manifest_is_gone(strtoull(serial, NULL, 10)))
			unlinkat(user->folder, name, 0);
	}
}

void remains_remove_strays(void)
{
	for_each_user(remove_strays, NULL);
}
