// SPDX-License-Identifier: MIT
/* Hands a probe and a function some values: good ones, or with "bad", pointers to nowhere. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>

struct parcel {
	long number;
	const char *text;
};

__attribute__((noipa)) long keep(const struct parcel *parcel, long number)
{
	DTRACE_PROBE2(keeper, kept, parcel, number);
	return number;
}

int main(int count, char **words)
{
	struct parcel parcel = { 42, "secret" };
	const char *mode = count > 1 ? words[1] : "";

	if (!strcmp(mode, "private"))
		prctl(PR_SET_DUMPABLE, 0);
	keep(&parcel, 5);
	if (!strcmp(mode, "bad")) {
		keep(&(struct parcel){ 0, NULL }, 6);
		keep((void *)8, 7);
	}
	return 0;
}
