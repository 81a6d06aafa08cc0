/* SPDX-License-Identifier: MIT */
/* Another name for core/registers.h, until nothing uses it. */
#include "core/registers.h"
