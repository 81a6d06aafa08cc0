// SPDX-License-Identifier: MIT
/*
 * The target `sdt`, with arm64's registers and syntax on any machine.
 * Covers: common/elf/notes common/elf/operand
 */
#pragma push_macro("__x86_64__")
#include "core/port.h"

#undef __x86_64__
#include "core/registers.h"
#pragma pop_macro("__x86_64__")

#include "common/elf/operand.c"
#include "common/elf/operand_arm64.c"
#include "tests/fuzz/targets/sdt.c"
