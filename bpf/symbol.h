/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the daemon and bpf/symbol.bpf.c share. */
#ifndef WISP_BPF_SYMBOL_H
#define WISP_BPF_SYMBOL_H

/* "NAME+0xOFFSET/0xSIZE", and for a module's " [MODULE]". A bare number if there is no symbol. */
struct symbol_text {
	char text[640];
};

#endif
