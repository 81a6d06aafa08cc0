// SPDX-License-Identifier: MIT
#include "consumerd/source/program/ring_file.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/guard.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "common/proc/stat.h"
#include "common/wire/control.h"
#include "consumerd/control/parallel.h"
#include "consumerd/session/session.h"
#include "consumerd/source/program/prefault.h"
#include "core/context.h"

#define SWEEP_NS (20 * MILLISECOND)

static struct place_path name_of(u64 serial, enum wisp_ring_kind kind)
{
	struct place_path name;

	wisp_put_ring_name(name.text, geteuid(), serial, kind);
	return name;
}

int ring_file_make(const struct wisp_shm_channel *version)
{
	autoclose int fd = own_file_make(name_of(version->serial, WISP_RINGS_RSEQ).text, 0600,
					 wisp_ring_file_size(&version->geometry),
					 offsetof(struct wisp_ring_file, registry.index));

	if (fd < 0)
		return fail(fd, "cannot make rings in %s: %s", WISP_SHM_ROOT, strerror(-fd));
	/* The first event's description needs these pages, so spare its program the making. */
	fallocate(fd, 0, offsetof(struct wisp_ring_file, registry.index), WISP_RING_ALIGN);
	fallocate(fd, 0, offsetof(struct wisp_ring_file, registry.heap), WISP_RING_ALIGN);
	return 0;
}

static void declare(u32 id, const void *bytes, size_t size, void *buffer)
{
	struct ctf_schema *schema = ctf_schema_of_description(bytes, size);

	if (schema)
		buffer_declare(buffer, id, schema);
	else
		WRITE_ONCE(((struct buffer *)buffer)->spec.foreign, true); /* check each record */
}

static void read_registry(struct buffer *buffer)
{
	struct ring_file *file = buffer->spec.data;

	if (registry_has_more(&file->registry)) {
		GUARD(&file->registry_lock);

		registry_read(&file->registry, declare, buffer);
	}
}

/* A thread of another pid namespace cannot be looked up, so its claim lasts for the session. */
static bool is_dead(u64 owner)
{
	u32 namespace = process_namespace(0, "pid");
	struct proc_stat stat;

	if (!namespace || owner != wisp_ring_owner(namespace, owner))
		return false;
	if (kill((pid_t)owner, 0) && errno == ESRCH)
		return true;
	return proc_stat_read((pid_t)owner, &stat) && (stat.state == 'Z' || stat.state == 'X');
}

static void free_dead_claims(struct drainer *drainer)
{
	const struct buffer *buffer = drainer->buffer;

	vector_for_each(number, &drainer->rings) {
		struct wisp_ring *ring = buffer->readers[*number].ring;
		u64 owner = buffer_ring_in_use(buffer, *number) ? READ_ONCE(ring->owner) : 0;

		if ((s32)owner > 0 && is_dead(owner))
			compare_and_swap(&ring->owner, &owner, 0);
	}
}

static void tend(struct drainer *drainer)
{
	const struct ring_file *file = drainer->buffer->spec.data;
	struct prefault *prefault = smp_load_acquire(&file->prefault);
	u64 now = now_ns(CLOCK_MONOTONIC);

	if (prefault)
		prefault_tend(prefault, drainer->group);
	if (file->kind != WISP_RINGS_CLAIMED || now < drainer->next_sweep)
		return;
	drainer->next_sweep = now + SWEEP_NS;
	free_dead_claims(drainer);
}

static struct ctf_schema *schema_of_contexts(u64 contexts)
{
	struct ctf_schema *schema = ctf_schema_new("contexts");

	for (u32 number = 0; number < WISP_PROGRAM_CONTEXTS; number++)
		if (contexts >> number & 1)
			ctf_add(schema, wisp_context(number)->name,
				wisp_program_context_type(number));
	return schema;
}

static int start_draining(struct ring_file *file, struct channel *channel,
			  const struct wisp_shm_channel *version)
{
	autofree char *folder = string_printf("ust/uid/%u/64-bit", file->uid);
	struct wisp_geometry shape = wisp_geometry_for(version, file->kind);
	u64 identity[] = { version->serial, file->kind, file->uid };
	struct buffer_spec spec = {
		.folder = folder,
		.domain = "ust",
		.geometry = shape,
		.contexts = schema_of_contexts(version->contexts),
		.rings = (u8 *)file->shared + wisp_rings_offset(&shape),
		.doorbells = file->shared->doorbells[WISP_BELL_BATCH],
		.in_use = file->shared->in_use,
		.silent = &file->shared->silent_writers,
		.counts = channel->counting,
		.foreign = file->uid != channel->session->owner.uid,
		.catch_up = read_registry,
		.tend = tend,
		.data = file,
		.identity = wisp_hash(identity, sizeof(identity)) & INT32_MAX,
	};

	memcpy(file->shared->group_of, topology()->group_of, spec.geometry.cpus);
	return buffer_create(channel, &spec, &file->buffer);
}

int ring_file_adopt(struct channel *channel, const struct wisp_shm_channel *version,
		    const struct user_folder *user, enum wisp_ring_kind kind,
		    struct ring_file **result)
{
	struct wisp_geometry shape = wisp_geometry_for(version, kind);
	size_t size = wisp_ring_file_size(&shape);
	autoclose int fd = user_open(user, name_of(version->serial, kind).text, size);
	struct ring_file *file;
	void *shared;
	int error;

	if (fd < 0)
		return fd;
	shared = prefault_map(fd, size);
	if (shared == MAP_FAILED)
		return fail_errno("cannot map the rings of user %u", user->uid);
	madvise(shared, size, MADV_DONTDUMP);
	file = copy_of(
		&(struct ring_file){ user->uid, version->serial, kind, steal_fd(fd), shared, size },
		sizeof(*file));
	file->registry =
		(struct registry_reader){ file->fd, offsetof(struct wisp_ring_file, registry) };
	error = start_draining(file, channel, version);
	if (error) {
		ring_file_close(file, false);
		return error;
	}
	smp_store_release(&file->prefault,
			  prefault_start(file->buffer, file->shared->doorbells[WISP_BELL_PAGES]));
	*result = file;
	return 0;
}

static void unlink_file(const struct user_folder *user, void *opaque)
{
	const struct ring_file *file = opaque;

	if (user->uid == file->uid)
		unlinkat(user->folder, name_of(file->serial, file->kind).text, 0);
}

/* It takes a quarter of a millisecond for each MiB, so other sessions are served meanwhile. */
static void free_memory(void *opaque)
{
	const struct ring_file *file = opaque;

	fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, file->size);
}

void ring_file_close(struct ring_file *file, bool remove)
{
	const struct session *session = file->buffer ? file->buffer->channel->session : NULL;

	prefault_stop(file->prefault);
	buffer_destroy(file->buffer);
	prefault_free(file->prefault);
	if (remove) {
		for_each_user(unlink_file, file);
		parallel_aside(free_memory, file, session);
	}
	/* Only now, since no thread can map anything while this clears page tables. */
	munmap(file->shared, file->size);
	close(file->fd);
	free(file);
}
