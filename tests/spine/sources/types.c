// SPDX-License-Identifier: MIT
/* Every type of field, as C99 and as C++11. */
#include <string.h>

#include <wisp/probe.h>

enum colour {
	RED = -1,
	GREEN = 5
};

WISP_EVENT(types, none);
WISP_EVENT(types, numbers, (u8, a), (u16, b), (u32, c), (u64, d), (s8, e), (s16, f), (s32, g),
	   (s64, h), (x8, i), (x16, j), (x32, k), (x64, l), (f32, m), (f64, n), (ptr, o));
WISP_EVENT(types, others, (str, string), (text, slice), (bytes, blob), (array(s16, 3), fixed),
	   (sequence(f64), list), (enum(s8, (red, RED), (green, GREEN)), colour), (u8, event));
WISP_EVENT(types, many, (u8, a), (u8, b), (u8, c), (u8, d), (u8, e), (u8, f), (u8, g), (u8, h),
	   (u8, i), (u8, j), (u8, k), (u8, l), (u8, m), (u8, n), (u8, o), (u8, p), (u8, q), (u8, r),
	   (u8, s), (u8, t), (u8, u), (u8, v), (u8, w), (u8, x), (u8, y), (u8, z), (u8, y2),
	   (str, z2));

static char huge[10000];
static int evaluated;

int main(void)
{
	const int16_t fixed[] = { -1, 2, -3 };
	const double list[] = { 0.5, -2 };

	memset(huge, 'h', sizeof(huge) - 1);
	wisp_trace(types, none);
	wisp_trace(types, numbers, UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX, INT8_MIN,
		   INT16_MIN, INT32_MIN, INT64_MIN, 1, 2, 3, 4, 1.5f, -1e100, (void *)0x1234);
	wisp_trace(types, others, "tea \"é\"\n", "abcdef", 3, "\x00\xff", 2, fixed, list, 2, GREEN,
		   ++evaluated);
	wisp_trace(types, others, NULL, NULL, 0, NULL, 5, NULL, list, 0, RED, ++evaluated);
	wisp_trace(types, others, huge, huge, 9000, huge, 8192, fixed, list, 1, 0, ++evaluated);
	wisp_trace(types, many, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
		   19, 20, 21, 22, 23, 24, 25, 26, "last");
	wisp_tracef("%d and %s", 1, "two");
	wisp_tracef("%s", huge);
	printf("%d %d\n", evaluated, wisp_enabled(types, none));
	return 0;
}
