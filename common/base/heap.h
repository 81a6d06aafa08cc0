/* SPDX-License-Identifier: MIT */
/*
 * A binary min-heap in a VECTOR, which the caller owns. The least item is items[0]. @before(a, b)
 * takes two items by value, and is true if @a is less. These are macros so that it is inlined.
 */
#ifndef WISP_COMMON_BASE_HEAP_H
#define WISP_COMMON_BASE_HEAP_H

#include "common/base/memory.h"

#define heap_push(heap, item, before)                                                             \
	do {                                                                                      \
		__typeof__(*(heap)->items) rising_ = (item);                                      \
		size_t at_ = (heap)->count;                                                       \
		vector_add(heap);                                                                 \
		for (; at_ && before(rising_, (heap)->items[(at_ - 1) / 2]); at_ = (at_ - 1) / 2) \
			(heap)->items[at_] = (heap)->items[(at_ - 1) / 2];                        \
		(heap)->items[at_] = rising_;                                                     \
	} while (0)

/* Restores the order after items[0] has changed. */
#define heap_sift_down(heap, before)                                                             \
	do {                                                                                     \
		__typeof__(*(heap)->items) *all_ = (heap)->items, sinking_ = all_[0];            \
		size_t count_ = (heap)->count, at_ = 0;                                          \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {             \
			child_ += child_ + 1 < count_ && before(all_[child_ + 1], all_[child_]); \
			if (!before(all_[child_], sinking_))                                     \
				break;                                                           \
			all_[at_] = all_[child_];                                                \
		}                                                                                \
		all_[at_] = sinking_;                                                            \
	} while (0)

/* Removes items[0]. The heap must not be empty. */
#define heap_pop(heap, before)                                     \
	do {                                                       \
		(heap)->items[0] = (heap)->items[--(heap)->count]; \
		heap_sift_down(heap, before);                      \
	} while (0)

#endif
