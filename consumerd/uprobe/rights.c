// SPDX-License-Identifier: MIT
#include "consumerd/uprobe/rights.h"

#include <bpf/btf.h>

#include "common/base/error.h"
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
static bool find_dumpable(const struct btf *types, struct hit_rights *rights)
{
	if (find(types, "task_struct", "exec_state", &rights->task_state))
		return find(types, "task_exec_state", "dumpable", &rights->state_dumpable);
	return find(types, "task_struct", "mm", &rights->task_state) &&
	       find(types, "mm_struct", "flags", &rights->state_dumpable);
}

int rights_confine(struct hit_rights *rights, uid_t member)
{
	struct btf *types = btf__load_vmlinux_btf();

	*rights = (struct hit_rights){ member, .confined = true };
	rights->offsets_known = types && find_dumpable(types, rights) &&
				find(types, "task_struct", "cred", &rights->task_cred) &&
				find(types, "cred", "uid", &rights->cred_uids[0]) &&
				find(types, "cred", "euid", &rights->cred_uids[1]) &&
				find(types, "cred", "suid", &rights->cred_uids[2]) &&
				find(types, "cred", "cap_permitted", &rights->cred_capabilities) &&
				find(types, "cred", "user_ns", &rights->cred_namespace) &&
				find(types, "user_namespace", "owner", &rights->namespace_owner);
	btf__free(types);
	return rights->offsets_known ?
		       0 :
		       fail(-ENOTSUP, "without the kernel's BTF, wisp cannot tell whose a process "
				      "is; record as root");
}
