// SPDX-License-Identifier: MIT
#include "consumerd/drain/doorbell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/units.h"

u32 doorbell_listen(struct wisp_doorbell *doorbell)
{
	u32 rung = smp_load_acquire(&doorbell->rung);

	WRITE_ONCE(doorbell->listening, true);
	smp_mb(); /* Pairs with the writer's, between its commit and its look at `listening`. */
	return rung;
}

void doorbell_wait(struct wisp_doorbell *doorbell, u32 rung, u64 timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);

	syscall(SYS_futex, &doorbell->rung, FUTEX_WAIT, rung,
		timeout_ns == DOORBELL_FOREVER ? NULL : &timeout);
}

void doorbell_ring(struct wisp_doorbell *doorbell)
{
	__atomic_add_fetch(&doorbell->rung, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, &doorbell->rung, FUTEX_WAKE, 1);
}
