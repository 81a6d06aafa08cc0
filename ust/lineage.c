// SPDX-License-Identifier: MIT
#include "ust/lineage.h"

#include "ust/route.h"
#include "ust/thread.h"

#define ANCESTORS_MAX 256

/* For each slot: a channel's serial, above a bit that says whether it admits this process. */
static u64 verdicts[SLOTS];
static u32 judged_at[SLOTS]; /* the generation, for a cgroup: it rises when a program is moved */

/* A process without /proc has 0 for its namespace. */
static bool has_member(const struct wisp_rule_set *set, const struct wisp_shm_channel *channel,
		       u32 namespace, u32 pid)
{
	u32 start = min(channel->family, WISP_RULES_BYTES);
	struct cursor members = cursor_over(set->heap + start, WISP_RULES_BYTES - start);

	for (u32 i = 0; i < channel->family_count && !members.failed; i++) {
		struct wisp_member member = cursor_get(&members, struct wisp_member);

		if (member.pid == pid && (!namespace || member.pid_namespace == namespace))
			return true;
	}
	return false;
}

/* 1 or 0, or -errno if an ancestor's parent cannot be read. */
static long find_ancestor(const struct wisp_rule_set *set, const struct wisp_shm_channel *channel)
{
	char path[STATUS_PATH_MAX];
	u32 namespace, self;
	long pid;

	thread_update(CONTEXT(pid_ns), process_generation(), NULL);
	memcpy(&namespace, thread.contexts.pid_ns, sizeof(namespace));
	memcpy(&self, thread.contexts.vpid, sizeof(self));
	pid = self;
	for (int depth = 0; pid > 0 && depth < ANCESTORS_MAX; depth++) {
		if (has_member(set, channel, namespace, pid))
			return 1;
		pid = depth ? system_status_number(system_status_path(path, pid), "PPid:") :
			      system_call(getppid, 0);
	}
	return min(pid, 0L);
}

#define UNIFIED "0::" /* starts the line of cgroup v2 */
#define WRONG_LINE (-1U)

/* A path is too long for the stack, so it is compared as it is read. */
struct cgroup_search {
	const char *path;
	u32 length; /* 0 for the root */
	u32 column;
};

static bool ends_cgroup(char byte, void *opaque)
{
	struct cgroup_search *search = opaque;
	u32 column = search->column, start = strlen(UNIFIED);

	if (column == start + search->length && (byte == '/' || byte == '\n'))
		return true;
	if (column < start + search->length &&
	    byte == (column < start ? UNIFIED[column] : search->path[column - start]))
		search->column++;
	else
		search->column = byte == '\n' ? 0 : WRONG_LINE;
	return false;
}

/* 1 or 0, or -errno. In another namespace a path says nothing, which is -EXDEV. */
static long find_in_target(const struct wisp_rule_set *set, const struct wisp_shm_channel *channel)
{
	u32 start = min(channel->cgroup, WISP_RULES_BYTES), namespace;
	struct cgroup_search search = { (const char *)set->heap + start };
	int error;

	if (!channel->cgroup)
		return find_ancestor(set, channel);
	thread_update(CONTEXT(cgroup_ns), process_generation(), NULL);
	memcpy(&namespace, thread.contexts.cgroup_ns, sizeof(namespace));
	if (namespace != channel->cgroup_ns)
		return -EXDEV;
	search.length = strnlen(search.path, WISP_RULES_BYTES - start);
	search.length -= search.length == 1;
	error = system_find_byte("/proc/self/cgroup", ends_cgroup, &search);
	return error == -ENODATA ? 0 : error ?: 1;
}

bool lineage_admits(u32 slot, const struct wisp_shm_channel *channel)
{
	const struct wisp_rules *rules = smp_load_acquire(&process->rules[slot / WISP_SLOTS]);
	u32 judged = smp_load_acquire(&judged_at[slot]);
	u64 verdict = READ_ONCE(verdicts[slot]), sequence;
	bool is_known = verdict >> 1 == channel->serial;
	u32 generation = process_generation();
	long found;

	if (!channel->family_count && !channel->cgroup)
		return true;
	if (is_known && (!channel->cgroup || judged == generation))
		return verdict & 1;
	do {
		const struct wisp_rule_set *set;
		struct wisp_shm_channel current;

		sequence = smp_load_acquire(&rules->sequence);
		set = &rules->copies[sequence & 1];
		current = set->channels[slot % WISP_SLOTS];
		found = current.serial == channel->serial ? find_in_target(set, &current) : -ESTALE;
		smp_rmb();
	} while (READ_ONCE(rules->sequence) != sequence);
	if (found < 0 && is_known)
		return verdict & 1;
	if (found > 0 && channel->cgroup && !(is_known && verdict & 1))
		system_report_present(); /* so that uprobes do not record it too */
	if (found >= 0 || found == -EXDEV) {
		WRITE_ONCE(verdicts[slot], channel->serial << 1 | (found > 0));
		smp_store_release(&judged_at[slot], generation);
	}
	return found > 0;
}

/* If it has just been moved in, the daemon learns from this that events are missing. */
void lineage_note_outsider(u32 slot)
{
	struct wisp_slot_losses *losses =
		&process->page->losses[slot / WISP_SLOTS][slot % WISP_SLOTS];
	char name[WISP_COMM_SIZE + 1];
	u64 seen = READ_ONCE(losses->outsiders), bit;

	bit = system_read("/proc/self/comm", name, sizeof(name)) ? ~0ULL : wisp_outsider_bit(name);
	while (~seen & bit && !compare_and_swap(&losses->outsiders, &seen, seen | bit))
		;
}

/* At start-up and before a fork, since an orphan can no longer find its ancestors. */
static void look_up_ancestors(void)
{
	static u32 looked_up_at;
	u32 generation = process_generation();
	struct wisp_shm_channel channel;

	if (READ_ONCE(looked_up_at) == generation || !process_find_rules(generation))
		return;
	for (u32 slot = 0; slot < SLOTS; slot++)
		route_read_channel(slot, &channel);
	WRITE_ONCE(looked_up_at, generation);
}

static __attribute__((constructor(102))) void start_lineage(void)
{
	if (!process_get())
		return;
	look_up_ancestors();
	libc_on_fork(look_up_ancestors, NULL);
}
