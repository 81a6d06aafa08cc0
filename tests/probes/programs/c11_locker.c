// SPDX-License-Identifier: MIT
/* Uses a mutex and a condition of <threads.h> in each way that one thread can. */
#include <assert.h>
#include <threads.h>

int main(void)
{
	const struct timespec past = {};
	cnd_t condition;
	mtx_t lock;

	assert(mtx_init(&lock, mtx_timed) == thrd_success && cnd_init(&condition) == thrd_success);
	assert(mtx_lock(&lock) == thrd_success);
	assert(mtx_trylock(&lock) == thrd_busy);
	assert(mtx_timedlock(&lock, &past) == thrd_timedout);
	assert(cnd_timedwait(&condition, &lock, &past) == thrd_timedout);
	return mtx_unlock(&lock) != thrd_success;
}
