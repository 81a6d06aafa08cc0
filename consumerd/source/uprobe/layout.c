// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/layout.h"

#include <bpf/btf.h>

#include "common/base/text.h"

/* In bytes, or -1. It also looks inside members that have no name. */
static int offset_in(const struct btf *types, int id, const char *name)
{
	const struct btf_type *type = id > 0 ? btf__type_by_id(types, id) : NULL;

	for (u32 i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		int inner = member->name_off ? -1 : offset_in(types, member->type, name);

		if (inner >= 0 || string_is(btf__name_by_offset(types, member->name_off), name))
			return btf_member_bit_offset(type, i) / 8 + max(inner, 0);
	}
	return -1;
}

static bool find(const struct btf *types, const char *type, const char *member, u32 *offset)
{
	int found = offset_in(types, btf__find_by_name_kind(types, type, BTF_KIND_STRUCT), member);

	*offset = found;
	return found >= 0;
}

/* Newer kernels have moved it out of the flags of the address space. */
static bool find_dumpable(const struct btf *types, struct task_layout *layout)
{
	if (find(types, "task_struct", "exec_state", &layout->task_state))
		return find(types, "task_exec_state", "dumpable", &layout->state_dumpable);
	return find(types, "task_struct", "mm", &layout->task_state) &&
	       find(types, "mm_struct", "flags", &layout->state_dumpable);
}

static bool find_credentials(const struct btf *types, struct task_layout *layout)
{
	return find(types, "task_struct", "cred", &layout->task_cred) &&
	       find(types, "cred", "uid", &layout->cred_uids[0]) &&
	       find(types, "cred", "euid", &layout->cred_uids[1]) &&
	       find(types, "cred", "suid", &layout->cred_uids[2]) &&
	       find(types, "cred", "cap_permitted", &layout->cred_capabilities) &&
	       find(types, "cred", "user_ns", &layout->cred_namespace) &&
	       find(types, "user_namespace", "owner", &layout->namespace_owner);
}

static bool find_ids(const struct btf *types, struct task_layout *layout)
{
	return find(types, "task_struct", "group_leader", &layout->task_leader) &&
	       find(types, "task_struct", "thread_pid", &layout->task_pid) &&
	       find(types, "pid", "level", &layout->pid_level) &&
	       find(types, "pid", "numbers", &layout->pid_numbers) &&
	       find(types, "pid_namespace", "ns", &layout->namespace_common) &&
	       find(types, "ns_common", "inum", &layout->common_inode);
}

void layout_read(struct task_layout *layout)
{
	struct btf *types = btf__load_vmlinux_btf();

	layout->known = types && find_dumpable(types, layout) && find_credentials(types, layout) &&
			find_ids(types, layout);
	btf__free(types);
}
