// SPDX-License-Identifier: MIT
/* What the library does before main(), while the program cannot yet chroot or drop its rights. */
#include <stdlib.h>

#include "ust/libc.h"
#include "ust/route.h"
#include "ust/sandbox.h"
#include "ust/interpose.h"
#include "ust/system.h"
#include "ust/thread.h"

static const u8 shm_version __attribute__((used, retain, section(WISP_VERSION_SECTION))) =
	WISP_SHM_VERSION;

static bool is_being_recorded(void)
{
	struct wisp_shm_channel channel;

	for (u32 slot = 0; slot < SLOTS; slot++)
		if (route_read_channel(slot, &channel) && (channel.scope || channel.family_count))
			return true;
	return false;
}

static __attribute__((constructor(101), section(WISP_LIBRARY_SECTION))) void start(void)
{
	const char *sandboxed = secure_getenv("WISP_SANDBOXED");
	int saved = errno;

	if (interpose_all())
		thread_trust_contexts();
	/* For kernels, emulators and filters that leave no MADV_WIPEONFORK. */
	if (process_get() || process_awaits_page())
		libc_on_fork(NULL, process_forked);
	if (process_get()) {
		process_find_rules(process_generation());
		if (is_being_recorded())
			system_report_present();
		if (sandboxed && !strcmp(sandboxed, "1"))
			sandbox_forbid_all();
	}
	errno = saved;
}
