/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The kernel's integer types and barriers, under the same names in user space. */
#ifndef WISP_CORE_PORT_H
#define WISP_CORE_PORT_H

#ifdef __KERNEL__

#include <linux/compiler.h>
#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/types.h>
#include <asm/barrier.h>

#else

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;

/* libc or libbpf may have defined these. */
#undef __always_inline
#undef __noinline
#undef container_of
#undef barrier

#define __always_inline inline __attribute__((__always_inline__))
#define __packed __attribute__((__packed__))
#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define __printf(format, first) __attribute__((__format__(__printf__, format, first)))
#define HIDDEN __attribute__((__visibility__("hidden"))) /* reach it without the GOT */
#define __noinline __attribute__((__noinline__))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define round_up(value, power_of_two) ((((value)-1) | ((__typeof__(value))(power_of_two)-1)) + 1)

#define WISP_PICK(a, b, order, left, right)      \
	({                                       \
		__typeof__((a) + 0) left = (a);  \
		__typeof__((a) + 0) right = (b); \
		left order right ? left : right; \
	})
#define WISP_PICK_NUMBERED(a, b, order, number) WISP_PICK(a, b, order, left##number, right##number)
#define WISP_PICK_ONCE(a, b, order, number) WISP_PICK_NUMBERED(a, b, order, number)
/* Both evaluate each argument once, and compare in the type of the first. */
#define min(a, b) WISP_PICK_ONCE(a, b, <, __COUNTER__)
#define max(a, b) WISP_PICK_ONCE(a, b, >, __COUNTER__)

#ifdef __bpf__

/* BPF has no fences. Its only ordered accesses are atomic operations that return a value. */
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
#define barrier() asm volatile("" : : : "memory")
#ifdef __x86_64__
#define smp_wmb() barrier()
#else
#define smp_wmb() ((void)__sync_lock_test_and_set(&(volatile u64){ 0 }, 0))
#endif
/* A ring's writer loads only what it stored itself, or a tail on which its stores depend. */
#define smp_load_acquire(pointer) READ_ONCE(*(pointer))
#define smp_store_release(pointer, value)      \
	do {                                   \
		smp_wmb();                     \
		WRITE_ONCE(*(pointer), value); \
	} while (0)

#else

#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
/* On failure, *expected becomes what was there. Ordered like a full barrier. */
#define compare_and_swap(place, expected, value)                                                \
	({                                                                                      \
		bool swapped = __atomic_compare_exchange_n(place, expected, value, false,       \
							   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
		smp_mb__after_atomic();                                                         \
		swapped;                                                                        \
	})
#define smp_rmb() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define smp_wmb() __atomic_thread_fence(__ATOMIC_RELEASE)
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)
#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#ifdef __x86_64__
#define smp_mb__after_atomic() barrier()
#else /* arm64 lets a later plain store pass the store of an exclusive pair */
#define smp_mb__after_atomic() smp_mb()
#endif

#endif

#endif

#endif
