// SPDX-License-Identifier: MIT
/*
 * libbpf searches all the kernel's types for each struct that a program uses, each time it loads
 * an object, and that took most of a recording's start. So it gets a file with only those structs.
 */
#include <bpf/btf.h>
#include <sys/mman.h>

#include "common/base/file.h"
#include "consumerd/source/kernel/bpf/backend.h"

struct type_copier {
	const struct btf *from;
	struct btf *to;
	u32 *copies; /* by id in `from` */
	int pointer;
};

static struct btf_type *copy_at(const struct type_copier *copier, u32 id)
{
	return (struct btf_type *)btf__type_by_id(copier->to, id);
}

/* A relocation never looks through a pointer, so they all become the same one. */
static u32 copy_type(struct type_copier *copier, u32 id)
{
	const struct btf_type *type = btf__type_by_id(copier->from, id);
	u32 copy, inner;

	if (btf_is_mod(type) || btf_is_typedef(type))
		return copy_type(copier, type->type);
	if (btf_is_ptr(type))
		return copier->pointer;
	if (copier->copies[id] || !id)
		return copier->copies[id];
	copy = copier->copies[id] = max(btf__add_type(copier->to, copier->from, type), 0);
	for (u32 i = 0; copy && btf_is_composite(type) && i < btf_vlen(type); i++) {
		inner = copy_type(copier, btf_members(type)[i].type);
		btf_members(copy_at(copier, copy))[i].type = inner;
	}
	if (copy && btf_is_array(type)) {
		inner = copy_type(copier, btf_array(type)->type);
		btf_array(copy_at(copier, copy))->type = inner;
		inner = copy_type(copier, btf_array(type)->index_type);
		btf_array(copy_at(copier, copy))->index_type = inner;
	}
	return copy;
}

static const char *struct_name(const struct btf *types, u32 id)
{
	const struct btf_type *type = btf__type_by_id(types, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(types, type->name_off) :
						       NULL;
}

int types_extract(const struct btf *kernel, const struct btf *own)
{
	autofree u32 *copies = zalloc(btf__type_cnt(kernel) * sizeof(*copies));
	struct type_copier copier = { kernel, btf__new_empty(), copies };
	autoclose int file = memfd_create("btf", MFD_CLOEXEC);
	automap struct map names = {};
	const void *bytes;
	const char *name;
	u32 size;

	if (!copier.to)
		return -ENOMEM;
	copier.pointer = btf__add_ptr(copier.to, 0);
	for (u32 id = 1; id < btf__type_cnt(own); id++)
		if ((name = struct_name(own, id)))
			map_get_string(&names, name, bool);
	for (u32 id = 1; id < btf__type_cnt(kernel); id++)
		if ((name = struct_name(kernel, id)) && map_look_string(&names, name))
			copy_type(&copier, id);
	bytes = btf__raw_data(copier.to, &size);
	if (file >= 0 && (!bytes || write_all(file, bytes, size)))
		cleanup_close(&file);
	btf__free(copier.to);
	return steal_fd(file);
}
