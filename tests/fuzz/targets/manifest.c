// SPDX-License-Identifier: MIT
/*
 * A manifest that a killed daemon left. One that is accepted can be trusted for its strings and
 * sizes, and removing it, as recovery does, leaves none to be found again.
 * Covers: consumerd/session/recovery/manifest
 */
#include <unistd.h>

#include "common/wire/control.h"
#include "consumerd/session/recovery/manifest.h"
#include "tests/fuzz/fuzz.h"

/* Bits of the first byte. */
enum flaw {
	MISNAMED = 1,
	SHORT = 2,
};

#define is_terminated(array) memchr(array, 0, sizeof(array))

void fuzz(struct cursor input)
{
	u8 flaws = cursor_get(&input, u8);
	autofree struct manifest *left = take_bytes(&input, sizeof(*left));
	autofree char *path =
		string_printf("%s/" MANIFEST_PREFIX "%llu", place_folder(geteuid()).text,
			      left->version.serial ^ (flaws & MISNAMED));
	autofree manifest_list found = {}, again = {};

	require(!file_replace(AT_FDCWD, path, 0600, left, sizeof(*left) - (flaws & SHORT)));
	manifests_abandoned(&found);
	vector_for_each(manifest, &found) {
		require(!(flaws & SHORT));
		require(is_terminated(manifest->session) && is_terminated(manifest->channel) &&
			is_terminated(manifest->output) && is_terminated(manifest->spool));
		require(!*manifest->channel || wisp_geometry_valid(&manifest->version.geometry));
		require(manifest->clock.frequency &&
			manifest->owner.group_count <= PEER_GROUPS_MAX);
		manifest_remove(manifest->version.serial);
	}
	manifests_abandoned(&again);
	require(!again.count);
	unlink(path);
}
