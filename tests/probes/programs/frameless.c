// SPDX-License-Identifier: MIT
/* Looks like PHP 8.2, but fires its probe with no current frame. */
#include <sys/sdt.h>

const char build_id[] = "API20220829,NTS";
char executor_globals[2048];

int main(void)
{
	DTRACE_PROBE5(php, function__entry, "func", "file", 1, "", "");
	return 0;
}
