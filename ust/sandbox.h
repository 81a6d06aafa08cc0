/* SPDX-License-Identifier: MIT */
/* WISP_SANDBOXED=1, for a program that will forbid system calls. */
#ifndef WISP_UST_SANDBOX_H
#define WISP_UST_SANDBOX_H

/* Maps all that the running sessions can need. The library never enters the kernel again. */
void sandbox_seal(void);

#endif
