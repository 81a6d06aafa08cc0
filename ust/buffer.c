// SPDX-License-Identifier: MIT
#include "ust/buffer.h"

#include <linux/futex.h>
#include <sys/auxv.h>

#include "ust/clock.h"
#include "ust/pages.h"
#include "ust/registry.h"
#include "ust/seccomp.h"
#include "ust/space.h"
#include "ust/system.h"
#include "ust/thread.h"

/* A sequence that passed its checks just before a buffer was blanked is over long before this. */
#define REUSE_AFTER_NS 100000000
#define BACKOFF_EVENTS 256
#define VIEW_SIZE (64ULL << 10)

struct mapped_buffer *buffers[WISP_RING_KINDS][SLOTS];
static struct mapped_buffer *all_buffers;

#define for_each_buffer(buffer)                                                     \
	for (struct mapped_buffer *buffer = smp_load_acquire(&all_buffers); buffer; \
	     buffer = buffer->next)

static bool change_state(struct mapped_buffer *buffer, u32 from, u32 to)
{
	return compare_and_swap(&buffer->state, &from, to);
}

/* Zeros that take no memory. Under mlockall(), a range that began accessible would be filled. */
static long map_unlocked(size_t size)
{
	long address = system_map_unlocked(size, PROT_NONE, -1), error;

	if (address < 0)
		return address;
	error = system_call(mprotect, address, size, READ_WRITE);
	if (error)
		system_call(munmap, address, size);
	return error ?: address;
}

/* Moves a new mapping to @at, or unmaps it. A negative @address is passed on as the error. */
static long move_mapping(long address, size_t size, void *at)
{
	long moved;

	if (address < 0)
		return address;
	moved = system_call(mremap, address, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, at);
	if (moved < 0)
		system_call(munmap, address, size);
	return moved;
}

/* In one step, because a late writer may touch the range at any moment. */
static long replace_with_zeros(void *at, size_t size)
{
	if (move_mapping(map_unlocked(size), size, at) >= 0)
		return (long)at;
	return system_map(at, size, READ_WRITE, MAP_FIXED, -1);
}

/* The inaccessible ends stay mapped, since unmapping them would be a tenth of a first probe. */
static long map_for_huge_pages(struct mapped_buffer *buffer, size_t size)
{
	long room = system_map_unlocked(size + WISP_HUGE_PAGE, PROT_NONE, -1), error;
	long start = round_up(room, WISP_HUGE_PAGE);

	if (room < 0)
		return room;
	error = system_call(mprotect, start, size, READ_WRITE);
	if (error)
		system_call(munmap, room, size + WISP_HUGE_PAGE);
	else
		buffer->reserved = room;
	return error ?: start;
}

static u64 mapped_size(const struct mapped_buffer *buffer)
{
	return buffer->partly_mapped ?
		       offsetof(struct wisp_ring_file, registry.heap) + buffer->heap_size :
		       wisp_ring_file_size(&buffer->geometry);
}

/* Only pinned writers touch claimed rings, so those need no lasting address. */
static long map_blank(struct mapped_buffer *buffer)
{
	void *at = buffer->file;

	if (buffer->kind == WISP_RINGS_CLAIMED || buffer->partly_mapped)
		return at ? system_call(munmap, at, mapped_size(buffer)) : 0;
	return at ? replace_with_zeros(at, mapped_size(buffer)) :
		    map_for_huge_pages(buffer, mapped_size(buffer));
}

static struct mapped_buffer *make(u32 kind, const struct wisp_geometry *shape)
{
	size_t size =
		sizeof(struct mapped_buffer) + wisp_ring_total(shape) * sizeof(struct ring_handle);
	long address = map_unlocked(size), file;
	struct mapped_buffer *buffer = (struct mapped_buffer *)address;

	if (address < 0)
		return NULL;
	buffer->kind = kind;
	buffer->geometry = *shape;
	file = space_take(wisp_ring_file_size(shape) + WISP_HUGE_PAGE) ? map_blank(buffer) :
									 -ENOMEM;
	buffer->partly_mapped = file < 0;
	buffer->heap_size = buffer->partly_mapped ? space_for_descriptions() : WISP_REGISTRY_HEAP;
	buffer->subbuf_size = wisp_subbuf_size(shape);
	buffer->data_mask = wisp_data_size(shape) - 1;
	buffer->generation = &process->page->generation;
	buffer->file = (struct wisp_ring_file *)max(file, 0);
	buffer->state = BUFFER_BUSY;
	buffer->next = READ_ONCE(all_buffers);
	while (!compare_and_swap(&all_buffers, &buffer->next, buffer))
		;
	return buffer;
}

static struct mapped_buffer *reuse(u32 kind, const struct wisp_geometry *shape)
{
	for_each_buffer(buffer) {
		if (buffer->kind != kind || memcmp(&buffer->geometry, shape, sizeof(*shape)) ||
		    !change_state(buffer, BUFFER_BLANK, BUFFER_BUSY))
			continue;
		if (kind == WISP_RINGS_CLAIMED ||
		    (!thread.no_clock && clock_monotonic() > buffer->blanked_at + REUSE_AFTER_NS))
			return buffer;
		change_state(buffer, BUFFER_BUSY, BUFFER_BLANK);
	}
	return NULL;
}

static void describe(struct mapped_buffer *buffer, u32 slot, const struct wisp_shm_channel *channel)
{
	u64 contexts = channel->contexts;
	u32 first = contexts ? __builtin_ctzll(contexts) : 0;
	size_t hints_size = buffer->geometry.cpus * sizeof(*buffer->hints);

	buffer->slot = slot;
	buffer->channel = *channel;
	buffer->contexts = contexts;
	buffer->context_offset = wisp_context(first)->offset;
	buffer->context_size = 0;
	for (u32 number = 0; number < WISP_PROGRAM_CONTEXTS; number++)
		if (contexts >> number & 1)
			buffer->context_size += wisp_context(number)->size;
	buffer->contexts_sliced = !(contexts & ~IDENTITY_CONTEXTS) &&
				  !(((contexts >> first) + 1) & contexts >> first);
	buffer->direct = buffer->contexts_sliced && channel->cycles &&
			 !(contexts & ~thread_lasting_contexts());
	/* Without hints, each hit takes a cell of its own. */
	if (channel->counts && !buffer->hints && !buffer->partly_mapped && space_take(hints_size))
		buffer->hints = (struct wisp_hints *)max(map_unlocked(hints_size), 0);
}

struct mapped_buffer *buffer_attach(u32 slot, enum wisp_ring_kind kind,
				    const struct wisp_shm_channel *channel)
{
	struct wisp_geometry shape = wisp_geometry_for(channel, kind);
	struct mapped_buffer *old = smp_load_acquire(&buffers[kind][slot]), *fresh = NULL;

	while (!old || READ_ONCE(old->channel.serial) < channel->serial) {
		if (!fresh) {
			fresh = reuse(kind, &shape) ?: make(kind, &shape);
			if (!fresh)
				return NULL;
			describe(fresh, slot, channel);
			change_state(fresh, BUFFER_BUSY, BUFFER_LIVE);
		}
		if (compare_and_swap(&buffers[kind][slot], &old, fresh)) {
			if (old)
				change_state(old, BUFFER_LIVE, BUFFER_RETIRED);
			return fresh;
		}
	}
	if (fresh)
		change_state(fresh, BUFFER_LIVE, BUFFER_RETIRED);
	return old;
}

void buffer_retire_before(u32 slot, u64 serial)
{
	for (u32 kind = 0; kind < WISP_RING_KINDS; kind++) {
		struct mapped_buffer *old = smp_load_acquire(&buffers[kind][slot]);

		if (old && READ_ONCE(old->channel.serial) < serial &&
		    compare_and_swap(&buffers[kind][slot], &old, NULL))
			change_state(old, BUFFER_LIVE, BUFFER_RETIRED);
	}
}

static void close_view(struct ring_handle *handle)
{
	u64 size = __atomic_exchange_n(&handle->view_size, 0, __ATOMIC_SEQ_CST);

	if (size)
		system_unmap_part(handle->data + handle->view_start, size);
}

static bool blank(struct mapped_buffer *buffer)
{
	u32 handles = wisp_ring_total(&buffer->geometry);
	long address;

	if (thread.no_syscalls)
		return false;
	for (u32 i = 0; i < handles; i++)
		if (__atomic_load_n(&buffer->handles[i].pins, __ATOMIC_SEQ_CST))
			return false;
	address = map_blank(buffer);
	if (address < 0)
		return false;
	buffer->file = (struct wisp_ring_file *)address;
	for (struct ring_handle *handle = buffer->handles; handle < buffer->handles + handles;
	     handle++) {
		if (handle->ring && buffer->partly_mapped) {
			close_view(handle);
			system_unmap_part(handle->ring, wisp_control_size(&buffer->geometry));
		}
		if (handle->ring || handle->backoff) {
			WRITE_ONCE(handle->ring, NULL);
			handle->backoff = 0;
			memset(handle->mapped, 0, sizeof(handle->mapped));
		}
	}
	memset(buffer->ids, 0, buffer->ids_used * sizeof(*buffer->ids));
	buffer->mapped = buffer->registry_backed = buffer->timers_backed = false;
	buffer->blanked_at = clock_monotonic();
	return true;
}

void buffer_blank_retired(void)
{
	for_each_buffer(buffer)
		if (change_state(buffer, BUFFER_RETIRED, BUFFER_BUSY))
			change_state(buffer, BUFFER_BUSY,
				     blank(buffer) ? BUFFER_BLANK : BUFFER_RETIRED);
}

void buffer_renew_blanks(void)
{
	for_each_buffer(buffer)
		change_state(buffer, BUFFER_BLANK, BUFFER_RETIRED);
	buffer_blank_retired();
}

bool buffer_holds(const void *address)
{
	for_each_buffer(buffer) {
		uintptr_t file = (uintptr_t)READ_ONCE(buffer->file);

		if (file && (uintptr_t)address - file < mapped_size(buffer))
			return true;
		if (buffer->reserved &&
		    (uintptr_t)address - buffer->reserved < mapped_size(buffer) + WISP_HUGE_PAGE)
			return true;
	}
	return false;
}

/* Pairs with blank(): either it sees the pin, or we see that the buffer is not live. */
int buffer_pin(struct mapped_buffer *buffer, struct ring_handle *handle, u32 slot, u32 generation)
{
	__atomic_add_fetch(&handle->pins, 1, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&buffer->state, __ATOMIC_SEQ_CST) == BUFFER_LIVE &&
			       process_generation() == generation && buffer->slot == slot ?
		       0 :
		       -ESTALE;
}

void buffer_unpin(struct ring_handle *handle)
{
	__atomic_sub_fetch(&handle->pins, 1, __ATOMIC_RELEASE);
}

static int open_range(void *start, size_t size)
{
	uintptr_t page = (uintptr_t)start & -getauxval(AT_PAGESZ);

	return system_call(mprotect, page, (uintptr_t)start + size - page, READ_WRITE);
}

/*
 * A file of claimed rings is gigabytes of holes. All but those in use stay inaccessible, or
 * mlockall() or a leak checker would fill them.
 */
static long map_claimed(struct mapped_buffer *buffer, int fd, u64 size)
{
	long address = system_map_unlocked(size, PROT_NONE, fd);
	struct wisp_ring_file *none = NULL;
	int error;

	if (address < 0)
		return address;
	error = system_call(mprotect, address, min(size, WISP_RING_FILE_HEAD), READ_WRITE);
	if (error || !compare_and_swap(&buffer->file, &none, (void *)address))
		system_call(munmap, address, size);
	return error;
}

static long map_over_blank(struct mapped_buffer *buffer, int fd, u64 size)
{
	long address = system_map(buffer->file, size, READ_WRITE, MAP_FIXED, fd);

	if (address != -EAGAIN)
		return address;
	return move_mapping(system_map_unlocked(size, READ_WRITE, fd), size, buffer->file);
}

/* Gives the descriptor, and in @uid whose file it is. */
static int open_file(const struct mapped_buffer *buffer, int flags, u32 *uid)
{
	u32 daemon_uid = buffer->slot / WISP_SLOTS == WISP_ROOT_DAEMON ? 0 : process->user.uid;
	char name[WISP_SHM_PATH_MAX];
	struct mapped_user self, root;

	wisp_put_ring_name(name, daemon_uid, buffer->channel.serial, buffer->kind);
	if (system_user_may_be(process->user)) {
		int fd = system_open(process->tag, process->user, name, O_RDWR);

		*uid = process->user.uid;
		if (fd >= 0)
			return fd;
	}
	/* After a change of user, it goes on recording for root's daemon, in the new folder. */
	if (system_users(&self, &root) || (daemon_uid && self.uid != daemon_uid))
		return -EPERM;
	*uid = self.uid;
	return system_open(process->tag, self, name, O_RDWR | flags);
}

static int map_file(struct mapped_buffer *buffer)
{
	u64 size = mapped_size(buffer);
	long result;
	int fd;

	if (smp_load_acquire(&buffer->mapped))
		return 0;
	fd = open_file(buffer, O_CREAT, &buffer->uid);
	if (fd < 0)
		return fd;
	result = system_size(fd, wisp_ring_file_size(&buffer->geometry),
			     offsetof(struct wisp_ring_file, registry.index));
	if (!result)
		result = buffer->kind == WISP_RINGS_CLAIMED ? map_claimed(buffer, fd, size) :
							      map_over_blank(buffer, fd, size);
	system_call(close, fd);
	if (result < 0)
		return result;
	if (!seccomp_allows(&(struct syscall){ SYS_futex, { 0, FUTEX_WAKE, 1 } }))
		WRITE_ONCE(buffer->file->silent_writers, true);
	smp_store_release(&buffer->mapped, true);
	return 0;
}

/* After a failure, a full /dev/shm must not cost every event a system call. */
static bool backing_off(struct ring_handle *handle)
{
	u32 left = READ_ONCE(handle->backoff);

	if (left)
		WRITE_ONCE(handle->backoff, left - 1);
	return left;
}

static int note_failure(struct ring_handle *handle, int error)
{
	if (error && error != -ESTALE)
		WRITE_ONCE(handle->backoff, BACKOFF_EVENTS);
	return error;
}

/* The fast path never uses claimed rings, so they can be retired within a generation. */
static int start_afresh(struct mapped_buffer *buffer)
{
	buffer_blank_retired();
	if (compare_and_swap(&buffers[buffer->kind][buffer->slot],
			     &(struct mapped_buffer *){ buffer }, NULL))
		change_state(buffer, BUFFER_LIVE, BUFFER_RETIRED);
	return -ESTALE;
}

/* After a change of user, the name leads to another file, with other rings. */
static int reopen_file(struct mapped_buffer *buffer)
{
	u32 uid = buffer->uid;
	int fd = open_file(buffer, 0, &uid);

	if (uid == buffer->uid)
		return fd;
	if (fd >= 0)
		system_call(close, fd);
	return start_afresh(buffer);
}

/* Maps a range of the rings by itself, and gives it memory. */
static long map_part(struct mapped_buffer *buffer, u64 offset, u64 size)
{
	int fd = reopen_file(buffer), error;
	long address;

	if (fd < 0)
		return fd;
	address = system_map_part(fd, wisp_rings_offset(&buffer->geometry) + offset, size);
	system_call(close, fd);
	if (address < 0)
		return address;
	error = system_populate((void *)address, size);
	if (error)
		system_unmap_part((void *)address, size);
	return error ?: address;
}

/* These two return the address of the ring's control. */
static long open_ring_control(struct mapped_buffer *buffer, u32 number)
{
	const struct wisp_geometry *shape = &buffer->geometry;

	return map_part(buffer, wisp_control_offset(shape, number), wisp_control_size(shape));
}

static long open_whole_ring(struct mapped_buffer *buffer, u32 number)
{
	const struct wisp_geometry *shape = &buffer->geometry;
	u8 *rings = (u8 *)buffer->file + wisp_rings_offset(shape);
	u8 *ring = rings + wisp_control_offset(shape, number);
	u8 *data = rings + wisp_data_offset(shape, number);
	int error = 0;

	if (buffer->kind == WISP_RINGS_CLAIMED)
		error = open_range(ring, wisp_control_size(shape)) ?:
				open_range(data, wisp_data_size(shape));
	WRITE_ONCE(buffer->handles[number].data, data);
	WRITE_ONCE(buffer->handles[number].limit, 0);
	return error ?: system_populate(ring, wisp_control_size(shape)) ?: (long)ring;
}

static __noinline int open_handle(struct mapped_buffer *buffer, struct ring_handle *handle)
{
	u32 number = handle - buffer->handles;
	struct wisp_ring *none = NULL;
	long ring;

	if (backing_off(handle))
		return -EAGAIN;
	ring = map_file(buffer)		     ?:
		       buffer->partly_mapped ? open_ring_control(buffer, number) :
					       open_whole_ring(buffer, number);
	if (ring < 0)
		return note_failure(handle, ring);
	__atomic_or_fetch(&buffer->file->in_use[number / 64], 1ULL << number % 64,
			  __ATOMIC_SEQ_CST);
	if (!compare_and_swap(&handle->ring, &none, (struct wisp_ring *)ring) &&
	    buffer->partly_mapped)
		system_unmap_part((void *)ring, wisp_control_size(&buffer->geometry));
	return 0;
}

int buffer_open_ring(struct mapped_buffer *buffer, struct ring_handle *handle)
{
	return smp_load_acquire(&handle->ring) ? 0 : open_handle(buffer, handle);
}

/* Under the handle's claim. `data` is where the ring would start, were all of it mapped. */
static __noinline int move_view(struct mapped_buffer *buffer, struct ring_handle *handle,
				u64 position, u64 size)
{
	u64 start = position & buffer->data_mask, end = start + size;
	long address;

	if (start >= handle->view_start && end <= handle->view_start + handle->view_size)
		return 0;
	if (backing_off(handle))
		return -EAGAIN;
	close_view(handle);
	start &= -VIEW_SIZE;
	end = min(round_up(end, VIEW_SIZE), buffer->data_mask + 1);
	address = map_part(buffer,
			   wisp_data_offset(&buffer->geometry, handle - buffer->handles) + start,
			   end - start);
	if (address < 0)
		return note_failure(handle, address);
	handle->data = (u8 *)address - start;
	handle->view_start = start;
	smp_store_release(&handle->view_size, end - start);
	return 0;
}

int buffer_open_record(struct mapped_buffer *buffer, struct ring_handle *handle, u64 position,
		       u64 size)
{
	u64 limit = READ_ONCE(handle->limit), reach = size + WISP_RING_SLACK;

	if (buffer->partly_mapped)
		return move_view(buffer, handle, position, size);
	if (within_limit(buffer, limit, position, position + size))
		return 0;
	if (!pages_mapped(buffer, handle, position, reach)) {
		int error;

		if (backing_off(handle))
			return -EAGAIN;
		error = pages_map(buffer, handle, position, reach);
		if (note_failure(handle, error))
			return error;
	}
	WRITE_ONCE(handle->limit, pages_end(buffer, handle, position) - WISP_RING_SLACK);
	return 0;
}

int buffer_open_timers(struct mapped_buffer *buffer, struct ring_handle *handle)
{
	int error;

	if (smp_load_acquire(&buffer->timers_backed))
		return 0;
	if (buffer->partly_mapped || backing_off(handle))
		return -ENOMEM;
	error = map_file(buffer) ?:
			system_populate(&buffer->file->timers, sizeof(buffer->file->timers));
	if (!error)
		smp_store_release(&buffer->timers_backed, true);
	return note_failure(handle, error);
}

int buffer_declare(struct mapped_buffer *buffer, u32 number, const void *description)
{
	int id = READ_ONCE(buffer->ids[number]) - 1;
	u32 used = READ_ONCE(buffer->ids_used);

	if (id >= 0)
		return id;
	id = registry_claim(&(struct registry){ &buffer->file->registry, buffer->heap_size,
						READ_ONCE(buffer->registry_backed) },
			    description);
	if (id < 0)
		return id;
	while (used <= number && !compare_and_swap(&buffer->ids_used, &used, number + 1))
		;
	WRITE_ONCE(buffer->ids[number], id + 1);
	return id;
}

void buffer_ring_doorbell(struct mapped_buffer *buffer, const struct ring_handle *handle,
			  enum wisp_bell bell)
{
	u32 cpu = (handle - buffer->handles) % buffer->geometry.cpus;
	struct wisp_ring_file *file = buffer->file;
	struct wisp_doorbell *doorbell;

	smp_mb(); /* Pairs with the daemon's, between `listening` and its last look. */
	doorbell = &file->doorbells[bell][READ_ONCE(file->group_of[cpu]) % WISP_GROUPS_MAX];
	if (READ_ONCE(doorbell->listening)) {
		__atomic_add_fetch(&doorbell->rung, 1, __ATOMIC_RELEASE);
		if (system_call(futex, &doorbell->rung, FUTEX_WAKE, 1) < 0)
			WRITE_ONCE(file->silent_writers, true);
	}
}
