// SPDX-License-Identifier: MIT
#include "consumerd/session/budget.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "bpf/uprobe.h"
#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/cgroup.h"
#include "consumerd/session/placement.h"
#include "consumerd/source/source.h"
#include "core/ioctl.h"

#define USUAL_SUBBUF (256 * KIB)
#define USUAL_COUNT_MIN 4
#define USUAL_RING_MAX (8 * MIB)
#define USUAL_RINGS_MAX GIB
#define COUNTING_RING (2 * MIB)
#define RING_MIN (16 * KIB)
#define KERNEL_RING_MIN (256 * KIB) /* perf's must hold a sample with its stack */
#define STAGING_MAX (64 * MIB)
#define STACK_STAGING (16 * MIB)
#define BPF_RING_MIN (64 * MIB)

static u32 log2_up(u64 number)
{
	return number > 1 ? 64 - __builtin_clzll(number - 1) : 0;
}

static u64 host_memory(void)
{
	return (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

static u64 limit_in(const char *hierarchy, const char *group, const char *file)
{
	struct file_line limit =
		file_read_line(AT_FDCWD, "/sys/fs/cgroup%s%s/%s", hierarchy, group, file);

	return strtoull(limit.text, NULL, 10) ?: -1ULL;
}

/* The rings' pages are charged to the daemon's cgroup, and to each one above it. */
static u64 container_memory(void)
{
	autotext struct text membership = {};
	autofree char *group = NULL;
	u64 least = -1ULL;

	file_read(AT_FDCWD, "/proc/self/cgroup", 64 * KIB, &membership);
	group = cgroup_of(text_string(&membership), "memory") ?: string_copy("");
	for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
		*end = '\0';
		least = min(least, min(limit_in("", group, "memory.max"),
				       limit_in("/memory", group, "memory.limit_in_bytes")));
	}
	return least;
}

static u64 shared_memory_size(void)
{
	struct statvfs shm;

	return !statvfs(WISP_SHM_ROOT, &shm) && shm.f_blocks ? shm.f_blocks * shm.f_frsize : -1ULL;
}

static u64 power_within(u64 size)
{
	return 1ULL << (log2_up(size + 1) - 1);
}

static u32 cpu_count(void)
{
	return cpu_set_count(&topology()->present);
}

/* Under --memory, each kind of small ring gets a 32nd of it. */
static u64 small_ring(const struct session *session, u64 usual, u32 count)
{
	u64 size = session->memory ? min(usual, session->memory / 32 / count) : usual;

	return power_within(max(size, (u64)PERF_RING_MIN));
}

u64 budget_sideband_ring(const struct session *session)
{
	return small_ring(session, min(MIB, max(128 * KIB, 64 * MIB / cpu_count())), cpu_count());
}

/* When such a ring is full its writer drains it, so only a flight recorder needs a large one. */
static struct wisp_geometry small_shape(const struct session *session, u64 kept, u32 cpus,
					u32 levels)
{
	bool snapshot = session->mode == MODE_SNAPSHOT;
	u64 size = small_ring(session, snapshot ? kept : MIB, cpus + levels - 1);
	u64 subbuf = min(size / USUAL_COUNT_MIN, USUAL_SUBBUF);

	return (struct wisp_geometry){ cpus, levels, .subbuf_shift = log2_up(subbuf), size / subbuf,
				       snapshot };
}

/* One for each of the perf reader's groups, and the first of the next level. */
struct wisp_geometry budget_symbol_rings(const struct session *session)
{
	return small_shape(session, 16 * MIB, topology()->groups, 2);
}

struct wisp_geometry budget_statedump_ring(const struct session *session)
{
	return small_shape(session, 8 * MIB, 1, 1);
}

struct wisp_geometry budget_row_rings(const struct channel *channel)
{
	return small_shape(channel->session, 2 * MIB, topology()->cpus, 1);
}

static bool has_stacks(const struct channel *channel)
{
	return channel_has_context(channel, WISP_CONTEXT_callstack_user);
}

/*
 * What is needed once for the session: the sideband's rings, and those for symbols, with one more
 * for what no reader writes. A kernel channel may get a profile later.
 */
static u64 shared_cost(const struct session *session, const struct channel *added)
{
	struct wisp_geometry symbols = budget_symbol_rings(session);
	bool stacks = added && added->domain == DOMAIN_KERNEL;

	vector_for_each(channel, &session->channels)
		stacks |= (*channel)->domain == DOMAIN_KERNEL || has_stacks(*channel);
	return (stacks || !target_is_host(&session->target_spec) ?
			cpu_count() * budget_sideband_ring(session) :
			0) +
	       (stacks ? (symbols.cpus + 1) * wisp_data_size(&symbols) : 0);
}

/* A state dump's ring, and for uprobes those that wake the reader, and their filters. */
static u64 fixed_cost(const struct channel *channel)
{
	struct wisp_geometry dump = budget_statedump_ring(channel->session);
	u64 cost = channel->domain == DOMAIN_KERNEL ? wisp_data_size(&dump) : 0;

	vector_for_each(feed, &channel->feeds)
		cost += string_is((*feed)->source->name, "uprobe") ?
				cpu_count() * PERF_RING_MIN + sizeof(struct uprobe_shared) :
				0;
	return cost;
}

/* Who in a session copies stacks. */
struct stack_sources {
	u32 profiles;
	u32 others; /* feeds that take one at each event, and so may take many more */
};

static struct stack_sources count_stack_sources(const struct session *session)
{
	struct stack_sources count = {};

	vector_for_each(channel, &session->channels) {
		table_for_each(source, source) {
			if (!source->extra_rings || !channel_uses(*channel, source))
				continue;
			if (source->kind == &builtin_rule_kinds[RULE_PROFILE])
				count.profiles++;
			else
				count.others += has_stacks(*channel);
		}
	}
	return count;
}

/*
 * A sample carries tens of kilobytes of stack, so a ring for those gets most of the memory, and the
 * session's other rings make room. That keeps the daemon under 100 MiB on two CPUs.
 */
u64 budget_staging_ring(const struct channel *channel, enum staging contents)
{
	u64 size = min(max(wisp_data_size(&channel->geometry), KERNEL_RING_MIN), STAGING_MAX);
	struct stack_sources count = count_stack_sources(channel->session);
	u64 share = STACK_STAGING / 4;

	if (channel->session->memory || !(count.profiles + count.others))
		return size;
	if (contents == STAGING_PLAIN)
		return channel->sized_by_user ? size : min(size, share);
	if (contents == STAGING_STACKS || !count.others)
		share = max(count.others, count.profiles) > 1 ? STACK_STAGING / 2 : STACK_STAGING;
	return max(channel->sized_by_user ? size : MIB,
		   min(share, power_within(USUAL_RINGS_MAX / 2 / cpu_count())));
}

/* The perf reader drains such a ring itself if it is full, so a small one loses nothing. */
struct wisp_geometry budget_own_rings(const struct channel *channel)
{
	struct stack_sources count = count_stack_sources(channel->session);
	struct wisp_geometry shape = channel->geometry;

	if (count.profiles + count.others && !channel->sized_by_user && !shape.overwrite &&
	    channel->session->mode == MODE_NORMAL)
		shape.subbuf_count = min(shape.subbuf_count, 2 * USUAL_COUNT_MIN);
	return shape;
}

u64 budget_bpf_ring(const struct channel *channel)
{
	u64 staging =
		budget_staging_ring(channel, has_stacks(channel) ? STAGING_STACKS : STAGING_PLAIN);
	struct stack_sources count = count_stack_sources(channel->session);
	bool is_tight = channel->session->memory || count.profiles + count.others;

	return min(max(power_within(cpu_count() * staging), is_tight ? 0 : BPF_RING_MIN), GIB);
}

/*
 * The module's rings for nested probes fit in the room of one, unless they cannot be
 * made smaller.
 */
static bool nests_in_full(const struct channel *channel)
{
	return wisp_subbufs_held(&channel->geometry, 1) == channel->geometry.subbuf_count;
}

/* How many rings each CPU needs. Rules may come later, so it is at least the domain's usual. */
static u32 depth_of(const struct channel *channel)
{
	u32 depth = 0;

	vector_for_each(feed, &channel->feeds)
		depth += 1 + (*feed)->source->extra_rings;
	return channel->domain == DOMAIN_KERNEL ? max(depth, 2) + nests_in_full(channel) :
						  max(depth, 1);
}

static u64 rings_of(const struct channel *channel)
{
	return channel->domain == DOMAIN_COUNTERS ? 1 : depth_of(channel) * cpu_count();
}

static u64 cost_of(const struct channel *channel)
{
	return rings_of(channel) * wisp_data_size(&channel->geometry) + fixed_cost(channel);
}

u64 budget_used(const struct session *session)
{
	u64 used = shared_cost(session, NULL);

	vector_for_each(channel, &session->channels)
		used += cost_of(*channel);
	return used;
}

static u64 least_ring(const struct channel *channel)
{
	return depth_of(channel) > 1 ? KERNEL_RING_MIN : RING_MIN;
}

/* The largest ring of at most @size, or the least there can be. */
static struct wisp_geometry shape_within(const struct channel *channel, u64 size)
{
	struct wisp_geometry shape = channel->geometry;
	u32 shift = log2_up(max(size, least_ring(channel)) + 1) - 1;

	shape.subbuf_shift =
		min(max(log2_up(USUAL_SUBBUF), shift - min(shift, log2_up(WISP_SUBBUF_COUNT_MAX))),
		    shift - log2_up(USUAL_COUNT_MIN));
	shape.subbuf_count = 1U << (shift - shape.subbuf_shift);
	return shape;
}

/* A container's programs write only on the CPUs of its cpuset, so those share its limit. */
static u64 memory_for_a_ring(const struct channel *channel)
{
	u64 contained = channel->domain == DOMAIN_USER ? placement_cpu_count() : rings_of(channel);

	return min(host_memory() / rings_of(channel), container_memory() / contained);
}

static u64 usual_ring(const struct channel *channel)
{
	u64 size = min(memory_for_a_ring(channel) / 16, USUAL_RING_MAX);

	if (channel->domain == DOMAIN_USER)
		size = min(size, shared_memory_size() / 2 / placement_cpu_count());
	return min(size, USUAL_RINGS_MAX / cpu_count());
}

/* As in LTTng, sizes and counts are rounded up to a power of two. */
static int shape_as_told(struct wisp_geometry *shape, s64 size, s64 count)
{
	if (size < 0 || log2_up(size) > WISP_SUBBUF_SHIFT_MAX)
		return fail(-E2BIG, "a sub-buffer of %lld bytes is over the limit of 1 GiB", size);
	if (count < 0 || count > WISP_SUBBUF_COUNT_MAX)
		return fail(-E2BIG, "%lld sub-buffers are over the limit of %d", count,
			    WISP_SUBBUF_COUNT_MAX);
	shape->subbuf_shift = max(log2_up(size ?: (s64)USUAL_SUBBUF), WISP_SUBBUF_SHIFT_MIN);
	shape->subbuf_count = max(1U << log2_up(count ?: USUAL_COUNT_MIN), WISP_SUBBUF_COUNT_MIN);
	return 0;
}

/* Until the first start, a channel that wisp has sized can shrink to make room for another. */
static bool can_resize(const struct channel *channel)
{
	return !channel->sized_by_user && !channel->session->was_started && !channel->counting &&
	       channel->domain != DOMAIN_COUNTERS;
}

static u64 least_cost(const struct channel *channel)
{
	return can_resize(channel) ? rings_of(channel) * least_ring(channel) + fixed_cost(channel) :
				     cost_of(channel);
}

/* With what @added, if there is one, needs the session to have. */
static u64 least_used(const struct session *session, const struct channel *added)
{
	u64 used = shared_cost(session, added);

	vector_for_each(channel, &session->channels)
		used += least_cost(*channel);
	return used;
}

static int check_budget(const struct session *session, u64 needed)
{
	if (needed <= session->memory)
		return 0;
	return fail(-ENOMEM,
		    "--memory '%s' is too little: with %u CPUs, the session's rings need %s more; "
		    "raise it, or ask for fewer channels or smaller rings",
		    show_size(session->memory).text, cpu_count(),
		    show_size(needed - session->memory).text);
}

int budget_check(const struct session *session)
{
	return session->memory && session->was_started ?
		       check_budget(session, budget_used(session)) :
		       0;
}

static int check_host(const struct channel *channel)
{
	u64 limit = memory_for_a_ring(channel) / 2 * rings_of(channel);

	if (cost_of(channel) - fixed_cost(channel) <= limit)
		return 0;
	return fail(-ENOMEM, "rings of %s are over the limit of half the memory%s, %s; lower %s",
		    show_size(cost_of(channel)).text,
		    container_memory() < host_memory() ? " of the daemon's cgroup" : "",
		    show_size(limit).text,
		    channel->sized_by_user ? "--subbuf-size or --num-subbuf" : "--memory");
}

int budget_shape(struct channel *channel, s64 size, s64 count)
{
	const struct session *session = channel->session;
	u64 taken = least_used(session, channel), ring = usual_ring(channel);
	int error = 0;

	channel->geometry.cpus = topology()->cpus;
	channel->geometry.levels = 1;
	channel->sized_by_user = size || count;
	if (session->memory && channel->domain == DOMAIN_COUNTERS)
		ring = min(ring, session->memory / 16);
	else if (session->memory)
		ring = (session->memory - min(taken + fixed_cost(channel), session->memory)) /
		       rings_of(channel);
	if (channel->sized_by_user)
		error = shape_as_told(&channel->geometry, size, count);
	else
		channel->geometry = shape_within(channel, ring);
	if (!error && session->memory)
		error = check_budget(session, taken + least_cost(channel));
	return error ?: check_host(channel);
}

/* A sub-buffer is a table of cells, so a few large ones serve best. They are always drained. */
void budget_shape_counting(struct channel *channel)
{
	struct wisp_geometry *shape = &channel->geometry;

	shape->overwrite = false;
	if (channel->sized_by_user)
		return;
	shape->subbuf_shift = log2_up(min(wisp_data_size(shape), COUNTING_RING) / USUAL_COUNT_MIN);
	shape->subbuf_count = USUAL_COUNT_MIN;
}

/* What a channel's rounding leaves over goes to those after it. */
int budget_share_out(struct session *session)
{
	u64 spare = session->memory - least_used(session, NULL), sharers = 0;
	int error;

	if (!session->memory || session->was_started)
		return 0;
	error = check_budget(session, least_used(session, NULL));
	vector_for_each(channel, &session->channels)
		sharers += can_resize(*channel);
	vector_for_each(each, &session->channels) {
		struct channel *channel = *each;
		u64 least = least_cost(channel);

		if (error || !can_resize(channel))
			continue;
		error = channel_reshape(
			channel,
			shape_within(channel, (least - fixed_cost(channel) + spare / sharers--) /
						      rings_of(channel)));
		spare -= cost_of(channel) - least;
	}
	return error;
}
