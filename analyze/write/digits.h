/* SPDX-License-Identifier: MIT */
/*
 * Fast number formatting, eight digits at a time within one word (SWAR). Each put_ function returns
 * the end of its text, and may overwrite up to DIGITS_ROOM bytes from @to.
 */
#ifndef WISP_ANALYZE_WRITE_DIGITS_H
#define WISP_ANALYZE_WRITE_DIGITS_H

#include <endian.h>

#include "common/base/text.h"

#define DIGITS_ROOM 32
#define EACH_BYTE 0x0101010101010101ULL
#define EIGHT_DIGITS 100000000

static inline char *put_word(char *to, u64 word, u32 size)
{
	word = htole64(word);
	memcpy(to, &word, sizeof(word));
	return to + size;
}

/* Returns one digit per byte, the first in the lowest. It splits into 4, 2 and then 1 digits. */
static inline u64 spread_decimal(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 10486 >> 20 & 0x7f0000007fULL;
	u64 pairs = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = pairs * 103 >> 10 & 0x000f000f000f000fULL;

	return tens | (pairs - 10 * tens) << 8;
}

static inline u64 spread_hex(u32 value)
{
	u64 word = value;

	word = (word | word << 16) & 0x0000ffff0000ffffULL;
	word = (word | word << 8) & 0x00ff00ff00ff00ffULL;
	word = __builtin_bswap64((word | word << 4) & 0x0f * EACH_BYTE);
	return word + ((word + 6 * EACH_BYTE) >> 4 & EACH_BYTE) * ('a' - '9' - 1);
}

static inline char *put_eight(char *to, u64 digits)
{
	return put_word(to, digits + '0' * EACH_BYTE, 8);
}

static inline char *put_trimmed(char *to, u64 digits)
{
	u32 zeros = __builtin_ctzll(digits | 1ULL << 56) / 8;

	return put_word(to, (digits + '0' * EACH_BYTE) >> 8 * zeros, 8 - zeros);
}

static inline char *put_decimal(char *to, u64 value)
{
	u64 high = value / EIGHT_DIGITS;

	if (!high)
		return put_trimmed(to, spread_decimal(value));
	if (high < EIGHT_DIGITS)
		to = put_trimmed(to, spread_decimal(high));
	else
		to = put_eight(put_trimmed(to, spread_decimal(high / EIGHT_DIGITS)),
			       spread_decimal(high % EIGHT_DIGITS));
	return put_eight(to, spread_decimal(value % EIGHT_DIGITS));
}

static inline char *put_signed(char *to, s64 value)
{
	*to = '-';
	return put_decimal(to + (value < 0), value < 0 ? -(u64)value : (u64)value);
}

static inline void text_add_integer(struct text *out, u64 value, bool is_signed)
{
	char *to = text_reserve(out, DIGITS_ROOM);

	out->length += (is_signed ? put_signed(to, value) : put_decimal(to, value)) - to;
	out->bytes[out->length] = '\0';
}

static inline char *put_hex(char *to, u64 value)
{
	to = put_word(to, '0' | 'x' << 8, 2);
	if (value >> 32)
		return put_eight(put_trimmed(to, spread_hex(value >> 32)), spread_hex(value));
	return put_trimmed(to, spread_hex(value));
}

static inline char *put_nine(char *to, u32 value)
{
	*to = '0' + value / EIGHT_DIGITS;
	return put_eight(to + 1, spread_decimal(value % EIGHT_DIGITS));
}

#endif
