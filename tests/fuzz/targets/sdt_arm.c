// SPDX-License-Identifier: MIT
/*
 * The target `sdt`, with arm64's registers and syntax on any machine.
 * Covers: common/symbols/notes common/symbols/operand
 */
#pragma push_macro("__x86_64__")
#undef __x86_64__
#include "common/symbols/registers.h"
#pragma pop_macro("__x86_64__")

#include "common/symbols/operand.c"
#include "common/symbols/operand_arm64.c"
#include "tests/fuzz/targets/sdt.c"
