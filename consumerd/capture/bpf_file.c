// SPDX-License-Identifier: MIT
#include "consumerd/capture/bpf_file.h"

#include <bpf/libbpf.h>

struct bpf_object *bpf_file_load(const void *file, size_t size, u32 cpus)
{
	struct bpf_object *object;
	struct bpf_map *map;

	libbpf_set_print(NULL);
	object = bpf_object__open_mem(file, size, NULL);
	if (!object)
		return NULL;
	for (map = NULL; (map = bpf_object__next_map(object, map));)
		if (!bpf_map__max_entries(map))
			bpf_map__set_max_entries(map, cpus);
	if (!bpf_object__load(object))
		return object;
	bpf_object__close(object);
	return NULL;
}
