/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Reading a task's strings without a page fault, inline for the fast path. */
#ifndef WISP_KMOD_MEMORY_H
#define WISP_KMOD_MEMORY_H

#include <linux/mm.h>
#include <linux/uaccess.h>
#include <asm/word-at-a-time.h>

/*
 * By whole words, up to the last in the page, since the next page may not be there. Not with
 * strncpy_from_user(), whose check of the destination can take a lock that the probe is under.
 * Returns how many bytes come before the NUL or where it stopped, or -EFAULT.
 */
static __always_inline long wisp_read_user_words(void *to, u64 address, u32 size, bool *ended)
{
	const struct word_at_a_time constants = WORD_AT_A_TIME_CONSTANTS;
	const void __user *from = u64_to_user_ptr(address);
	long room = min_t(u32, size, PAGE_SIZE - offset_in_page(address)) & -sizeof(long), done;

	pagefault_disable();
	if (!user_read_access_begin(from, room))
		goto refused;
	for (done = 0; done < room; done += sizeof(long)) {
		unsigned long word, zeros;

		unsafe_get_user(word, (const unsigned long __user *)(from + done), fault);
		__builtin_memcpy(to + done, &word, sizeof(word));
		if (has_zero(word, &zeros, &constants)) {
			done += find_zero(
				create_zero_mask(prep_zero_mask(word, zeros, &constants)));
			*ended = true;
			break;
		}
	}
	user_read_access_end();
	pagefault_enable();
	return done;
fault:
	user_read_access_end();
refused:
	pagefault_enable();
	return -EFAULT;
}

#endif
