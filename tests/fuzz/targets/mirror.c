// SPDX-License-Identifier: MIT
/*
 * All that a collector sends a reader. Nothing appears outside the reader's copy.
 * Covers: ctl/stream/mirror
 */
#include "ctl/stream/mirror.c" /* its frames are taken in a child, out of the fuzzer's sight */
#include "tests/fuzz/fuzz.h"

void fuzz(struct cursor input)
{
	autoclose int top = open(fuzz_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), peer = -1;
	struct mirror mirror = { .link = LINK_CLOSED, .top = top };

	mirror.link.fd = mirror.parent = socket_with(input, &peer);
	while (!mirror.ended && !refused(take_frame(&mirror)))
		;
	link_close(&mirror.link);
	unpacker_free(&mirror.unpacker);
}
