// SPDX-License-Identifier: MIT
/*
 * The files of a spool that was left behind, then a collector's answers as it is sent. The sender
 * never takes more for acknowledged than the spool holds.
 * Covers: consumerd/sink/network/spool consumerd/sink/network/upload
 */
#include <unistd.h>

#include "consumerd/session/recovery/repair.h"
#include "consumerd/sink/network/upload.h"
#include "tests/fuzz/fuzz.h"

static struct cursor answers;
static int peer = -1;

__typeof__(link_dial) __wrap_link_dial;

int __wrap_link_dial(struct link *link, const struct address *address, SSL_CTX *context,
		     json_t *hello, json_t **welcome)
{
	struct link_frame frame;

	link->fd = socket_with(answers, &peer);
	return link_receive(link, WIRE_CONTROL_MAX, &frame) ?: frame_json(&frame, welcome);
}

void fuzz(struct cursor input)
{
	struct sender sender = { .stop = -1, .released = true, .clock.frequency = SECOND };
	struct manifest manifest = { .owner = { 0, geteuid(), getegid() } };

	take_files(&input);
	snprintf(manifest.spool, sizeof(manifest.spool), "%s", fuzz_folder);
	repair_spool(&manifest);
	if (refused(spool_adopt(fuzz_folder, &sender.spool)))
		return;
	answers = input;
	refused(upload(&sender));
	require(spool_first(sender.spool) <= sender.spool->acknowledged);
	require(sender.spool->acknowledged <= sender.spool->end);
	cleanup_close(&peer);
	spool_free(sender.spool);
	free(sender.folder);
}
