// SPDX-License-Identifier: MIT
#include "consumerd/source/program/slot.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "common/proc/process.h"
#include "common/wire/control.h"
#include "consumerd/session/recovery/repair.h"
#include "consumerd/source/program/users.h"

struct slot slots[WISP_SLOTS];

static struct wisp_rules *shared;
static int shared_fd = -1;
static u64 last_serial;

void slot_renew_serial(struct slot *slot)
{
	slot->published.serial = last_serial = max(last_serial + 1, now_ns(CLOCK_BOOTTIME));
}

void slot_attach(struct slot *slot, pid_t pid)
{
	autofree pid_list family = {};

	process_family(pid, &family);
	vector_for_each(each, &family)
		*vector_add(&slot->family) =
			(struct wisp_member){ process_namespace(*each, "pid") ?:
						      process_namespace(0, "pid"),
					      process_inner_pid(*each) };
}

/* Rules in a row often have the same filter, or only the session's trackers. */
static u32 add_filter(struct text *heap, const struct wisp_filter *filter, u32 previous)
{
	u32 offset = round_up(heap->length + 1, sizeof(u64));

	if (previous && heap->length - previous >= filter->size &&
	    !memcmp(heap->bytes + previous, filter, filter->size))
		return previous;
	text_add(heap, &(u64){ 0 }, offset - heap->length);
	text_add(heap, filter, filter->size);
	return offset;
}

static void add_source(struct text *heap, const char *field, int context)
{
	text_add(heap, field ?: "", strlen(field ?: "") + 1);
	text_add(heap, &(u8){ context }, sizeof(u8));
}

/* Two threads may have one id, in different namespaces. */
static u32 add_tally(struct text *heap, const struct channel *channel, const struct rule *rule)
{
	static const u8 thread[] = { WISP_CONTEXT_vtid, WISP_CONTEXT_pid_ns };
	const struct count_spec *count = rule->count;
	struct wisp_shm_tally head = { counting_tally(channel, rule),
				       count->timer ? channel->counting->started : 0,
				       count->by.count };
	u32 offset = heap->length;

	text_add(heap, &head, sizeof(head));
	for (u32 i = 0; i < COUNT_PAIR_MAX; i++) {
		if (i < count->pair.count)
			add_source(heap, count->pair.items[i], WISP_NO_CONTEXT);
		else
			add_source(heap, NULL,
				   count->timer && !count->pair.count ? thread[i] : WISP_NO_SOURCE);
	}
	add_source(heap, count->of, count->of ? WISP_NO_CONTEXT : WISP_NO_SOURCE);
	vector_for_each(key, &count->by) /* KEY_IMPLIED and KEY_MISSING are those two, as bytes */
		add_source(heap, *key, count_key_context(count, *key, WISP_FROM_PROGRAM));
	return offset;
}

static int add_rule(struct text *heap, struct text *rules, const struct channel *channel,
		    const struct rule *rule, u32 *last_filter)
{
	struct wisp_rule head = { 0, rule->exclusions.count, rule->level_min, rule->level_max };
	autofree struct wisp_filter *filter = NULL;
	int error = channel_filter(channel, rule, &filter);

	if (filter)
		head.filter = *last_filter = add_filter(heap, filter, *last_filter);
	if (rule->count)
		head.tally = add_tally(heap, channel, rule);
	text_add(rules, &head, sizeof(head));
	text_add(rules, rule->pattern, strlen(rule->pattern) + 1);
	vector_for_each(exclusion, &rule->exclusions)
		text_add(rules, *exclusion, strlen(*exclusion) + 1);
	return error;
}

static int encode(struct text *heap, const struct slot *slot, struct wisp_shm_channel *channel)
{
	const struct feed *feed = slot->feed;
	const char *cgroup = feed->target->folder.path;
	autotext struct text rules = {};
	u32 last_filter = 0;
	int error = 0;

	/* Programs take the last first. An event that is both must end a pair, then start one. */
	for (int starts = 1; starts >= 0; starts--) {
		vector_for_each(rule, &feed->channel->rules) {
			if (error || !feed_wants(feed, *rule) || heap->length > WISP_RULES_BYTES ||
			    rule_starts_timer(*rule) != starts)
				continue;
			error = add_rule(heap, &rules, feed->channel, *rule, &last_filter);
			channel->rule_count++;
		}
	}
	if (error)
		return error;
	channel->first_rule = heap->length;
	text_add(heap, rules.bytes, rules.length);
	channel->family = heap->length;
	channel->family_count = slot->family.count;
	vector_for_each(member, &slot->family)
		text_add(heap, member, sizeof(*member));
	if (cgroup) {
		channel->cgroup = heap->length;
		channel->cgroup_ns = process_namespace(0, "cgroup");
		text_add(heap, cgroup, strlen(cgroup) + 1);
	}
	if (heap->length > WISP_RULES_BYTES)
		return fail(-E2BIG, "the running rules and filters are over the limit of %s in all",
			    show_size(WISP_RULES_BYTES).text);
	return 0;
}

/* Gives the pages memory first: a program that reads a hole of a full tmpfs gets SIGBUS. */
static int allocate(const void *start, size_t size)
{
	if (fallocate(shared_fd, 0, (const char *)start - (char *)shared, size))
		return fail_errno("cannot publish the rules in %s", WISP_SHM_ROOT);
	return 0;
}

int slots_publish(void)
{
	struct wisp_rule_set *next = &shared->copies[~shared->sequence & 1];
	struct wisp_shm_channel channels[WISP_SLOTS];
	autotext struct text heap = {};
	int error = 0;

	for (int i = 0; i < WISP_SLOTS && !error; i++) {
		channels[i] = slots[i].published;
		channels[i].monotonic_offset = time_namespace_offset();
		if (slots[i].feed && channel_running(slots[i].feed->channel))
			error = encode(&heap, &slots[i], &channels[i]);
	}
	error = error ?: allocate(next, sizeof(channels) + heap.length + 1);
	if (error)
		return error;
	smp_wmb(); /* Whoever sees these stores sees that the sequence has left this copy. */
	memcpy(next->channels, channels, sizeof(channels));
	memcpy(next->heap, text_string(&heap), heap.length);
	__atomic_add_fetch(&shared->sequence, 1, __ATOMIC_SEQ_CST);
	users_bump();
	return 0;
}

int slot_store_manifest(const struct slot *slot)
{
	struct manifest manifest = manifest_of(slot->feed->channel->session);

	manifest.version = slot->published;
	manifest.slot = slot - slots;
	snprintf(manifest.channel, sizeof(manifest.channel), "%s", slot->feed->channel->name);
	return manifest_store(&manifest);
}

/* New sessions will reuse a killed daemon's loss counters and spools, so save what they say. */
static void complete_abandoned_manifests(void)
{
	autofree manifest_list abandoned = {};

	manifests_abandoned(&abandoned);
	vector_for_each(manifest, &abandoned) {
		if (!*manifest->channel || manifest->slot >= WISP_SLOTS)
			continue;
		manifest->lost += users_take_losses(manifest->slot).sum.lost;
		repair_spool(manifest);
		manifest_store(manifest);
	}
}

static void remove_strays(const struct user_folder *user, void *unused)
{
	autofree char *prefix = string_printf("ring-%u-", geteuid());
	autoclosedir DIR *folder = folder_open(user->folder, ".");
	const char *name;

	while ((name = folder_next(folder))) {
		const char *serial = string_after(name, prefix);

		if (serial && manifest_is_gone(strtoull(serial, NULL, 10)))
			unlinkat(user->folder, name, 0);
	}
}

void slots_remove_strays(void)
{
	for_each_user(remove_strays, NULL);
}

int slots_open(void)
{
	autoclose int page = -1;
	int error;

	shared_fd =
		own_file_make("rules", 0644, sizeof(*shared), offsetof(struct wisp_rules, copies));
	if (shared_fd < 0)
		return shared_fd;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, shared_fd, 0);
	if (shared == MAP_FAILED)
		return fail_errno("cannot map '%s/rules'", place_folder(geteuid()).text);
	/* Both copies now, so that a full tmpfs can never keep a session from stopping. */
	error = allocate(&shared->copies[0], 2 * sizeof(shared->copies[0].channels)) ?:
			allocate(&shared->copies[1], 2 * sizeof(shared->copies[1].channels));
	if (error)
		return error;
	shared->daemon_pid = getpid();
	for (int i = 0; i < WISP_SLOTS; i++)
		last_serial =
			max(last_serial, shared->copies[shared->sequence & 1].channels[i].serial);
	for (int i = 0; i < WISP_SLOTS; i++)
		slot_renew_serial(&slots[i]);
	/* Even with /dev/shm full, this user's programs will have a place to count their losses. */
	page = own_file_make("page", 0600, sizeof(struct wisp_page), WISP_PAGE_BACKED);
	error = min(page, 0) ?: slots_publish();
	if (!error)
		complete_abandoned_manifests();
	return error;
}

static void remove_if_unmapped(const char *name)
{
	autofree char *path = own_file_path(name);
	autoclose int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
		unlink(path);
}

void slots_close(void)
{
	slots_remove_strays();
	remove_if_unmapped("rules");
	remove_if_unmapped("page");
}
