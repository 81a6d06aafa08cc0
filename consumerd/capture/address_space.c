// SPDX-License-Identifier: MIT
#include "consumerd/capture/address_space.h"

#include "common/base/text.h"

/* JIT compilers map the same memory again and again, so all of it shares one value. */
static struct code_map anonymous = { .path = "" };

struct code_map address_space_map(const struct range *range)
{
	const struct code_map *whole = range->value;

	return (struct code_map){ range->start, range->end,
				  whole->offset + (range->start - whole->start), whole->inode,
				  whole->path };
}

bool code_map_is_jit(const struct code_map *map)
{
	return !map->inode || string_after(map->path, "/memfd:") ||
	       string_after(map->path, "/dev/zero");
}

/* Only for a JIT compiler's memory, since a file may have been rewritten in between. */
static bool means_the_same(const struct code_map *a, const struct code_map *b)
{
	return code_map_is_jit(a) && string_is(a->path, b->path) &&
	       (!*a->path ||
		(a->inode == b->inode && a->start - a->offset == b->start - b->offset));
}

void address_space_add(struct address_space *space, const struct code_map *map)
{
	const struct range *known = ranges_find(&space->ranges, map->start, map->end - map->start);
	struct code_map *kept = &anonymous;

	if (known && means_the_same(known->value, map)) {
		kept = known->value;
	} else if (*map->path) {
		kept = *vector_add(&space->maps) = copy_of(map, sizeof(*map));
		kept->path = string_copy(map->path);
	}
	ranges_add(&space->ranges, map->start, map->end - map->start, kept);
}

struct address_space *address_space_new(const struct address_space *original, bool complete)
{
	static u64 last_id;
	struct address_space *space = zalloc(sizeof(*space));

	space->id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
	space->complete = complete;
	ranges_for_each(range, original ? &original->ranges : &(struct ranges){}) {
		struct code_map map = address_space_map(range);

		address_space_add(space, &map);
	}
	return space;
}

void address_space_free(struct address_space *space)
{
	if (!space)
		return;
	vector_for_each(map, &space->maps) {
		free((char *)(*map)->path);
		free(*map);
	}
	ranges_free(&space->ranges);
	free(space->maps.items);
	free(space);
}

bool address_space_conflicts(const struct address_space *space, const struct code_map *map)
{
	const struct range *range;

	for (u64 at = map->start;
	     at < map->end && (range = ranges_find(&space->ranges, at, map->end - at));
	     at = range->end)
		if (!means_the_same(range->value, map))
			return true;
	return false;
}

int address_space_read(struct address_space *space, pid_t pid)
{
	automaps struct code_maps maps = {};
	int error = process_read_maps(pid, true, &maps);

	space->complete = true;
	vector_for_each(map, &maps)
		if (!address_space_conflicts(space, map))
			address_space_add(space, map);
	return error;
}
