// SPDX-License-Identifier: MIT
#include "analyze/picture/picture.h"

#define EMBED(symbol, path)                                                               \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(flame_script, "analyze/picture/flame.js");
EMBED(timeline_script, "analyze/picture/timeline.js");
EMBED(page_style, "analyze/picture/page.css");
