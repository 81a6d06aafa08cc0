// SPDX-License-Identifier: MIT
/* Embeds the page's scripts and style sheet in the program, as NUL-terminated strings. */
#include "analyze/graphics/svg.h"

#define EMBED(symbol, path)                                                               \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol \
		":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(flame_script, "analyze/graphics/flame.js");
EMBED(timeline_script, "analyze/graphics/timeline.js");
EMBED(page_style, "analyze/graphics/page.css");
