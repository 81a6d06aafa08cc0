// SPDX-License-Identifier: MIT
#include "consumerd/capture/bpf_file.h"

#include <bpf/libbpf.h>
#include <stdlib.h>

struct bpf_object *bpf_file_open(const void *file, size_t size, const char *types)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types);

	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	return bpf_object__open_mem(file, size, &options);
}

struct bpf_object *bpf_file_load(const void *file, size_t size, u32 cpus)
{
	struct bpf_object *object = bpf_file_open(file, size, NULL);
	struct bpf_map *map;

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
