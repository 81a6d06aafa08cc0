/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Other names for core/fetch.h, until nothing uses them. */
#include "core/fetch.h"
