// SPDX-License-Identifier: MIT
#include "shared.h"

void never_called(void);
void never_called(void)
{
	wisp_trace(part, call, -1);
}

int main(void)
{
	fire(1);
	library_fire(2);
	return 0;
}
