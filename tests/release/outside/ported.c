// SPDX-License-Identifier: MIT
#include <lttng/tracef.h>

int main(void)
{
	lttng_ust_tracef("written for %s", "LTTng");
	return 0;
}
