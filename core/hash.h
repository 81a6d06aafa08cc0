/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* FNV-1a. Its values name files and index shared tables, so they must never change. */
#ifndef WISP_CORE_HASH_H
#define WISP_CORE_HASH_H

#include "core/port.h"

static inline u64 wisp_hash(const void *bytes, size_t size)
{
	const u8 *byte = bytes;
	u64 hash = 0xcbf29ce484222325ULL;

	while (size--)
		hash = (hash ^ *byte++) * 0x100000001b3ULL;
	return hash;
}

#endif
