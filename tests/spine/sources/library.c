// SPDX-License-Identifier: MIT
#include "shared.h"

void library_fire(int from)
{
	fire(from);
}
