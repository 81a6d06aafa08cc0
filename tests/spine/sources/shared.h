/* SPDX-License-Identifier: MIT */
/* An event in a header, fired from an inline function that several files have a copy of. */
#include <wisp/probe.h>

WISP_EVENT(part, call, (s32, from));

#ifdef __cplusplus
template <typename Number> inline __attribute__((noinline)) void fire(Number from)
#else
static inline void fire(int from)
#endif
{
	wisp_trace(part, call, from);
}

#ifdef __cplusplus
extern "C" {
#endif
void library_fire(int from);
#ifdef __cplusplus
}
#endif
