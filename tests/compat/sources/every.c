// SPDX-License-Identifier: MIT
#include <string.h>

#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "every.h"

int main(void)
{
	static const short list[] = { -1, 2, 300 };
	static const int moods[] = { 0, 5, 6, 15, -2, 99 };

	for (size_t i = 0; i < sizeof(moods) / sizeof(*moods); i++)
		tracepoint(every, field, moods[i], list, "some text");
	tracepoint(every, bare);
	tracepoint(every, grave, 5, 2);
	if (tracepoint_enabled(every, slight))
		do_tracepoint(every, slight, 6, 4);
	return 0;
}
