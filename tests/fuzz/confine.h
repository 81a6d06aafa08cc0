/* SPDX-License-Identifier: MIT */
/* Has the kernel keep a target from harming the machine, whatever an input makes its parser do. */
#ifndef WISP_TESTS_FUZZ_CONFINE_H
#define WISP_TESTS_FUZZ_CONFINE_H

#include "common/base/memory.h"

/*
 * From now on this thread, and those it starts, change files only below @folders and run no program
 * but the sanitizers' symbolizer. A NULL folder is passed over. False without Landlock.
 */
bool confine_files(const char *const *folders, size_t count);

/* From now on no thread can connect, open a network socket, or signal another process. */
bool confine_calls(void);

#endif
