// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/filters.h"

#include "consumerd/capture/origin_count.h"

#define IN_HIT(member) offsetof(struct uprobe_hit, member), sizeof(((struct uprobe_hit *)0)->member)

static const struct {
	u32 offset, size;
} contexts[WISP_ALL_CONTEXTS] = {
	[WISP_CONTEXT_pid] = { IN_HIT(pid) },	    [WISP_CONTEXT_vpid] = { IN_HIT(pid) },
	[WISP_CONTEXT_tid] = { IN_HIT(tid) },	    [WISP_CONTEXT_vtid] = { IN_HIT(tid) },
	[WISP_CONTEXT_uid] = { IN_HIT(uid) },	    [WISP_CONTEXT_vuid] = { IN_HIT(uid) },
	[WISP_CONTEXT_gid] = { IN_HIT(gid) },	    [WISP_CONTEXT_vgid] = { IN_HIT(gid) },
	[WISP_CONTEXT_cgroup] = { IN_HIT(cgroup) }, [WISP_CONTEXT_cpu_id] = { IN_HIT(cpu) },
	[WISP_CONTEXT_procname] = { IN_HIT(name) },
};

/* A list of filters, as it is being added to the program's code. */
struct filter_chain {
	struct uprobe_program *program;
	const struct ctf_schema *schema;
	u32 first_at;
	u32 count;
	bool takes_all;
};

/* Nothing is ever overwritten, since a hit may sleep while it runs an old filter. */
static u32 add_code(struct filter_chain *chain, const void *bytes, size_t size)
{
	struct uprobe_program *program = chain->program;
	u32 *at = map_find(&program->code_parts, bytes, size);

	program->code_used = program->code_used ?: HIT_NO_FILTER + sizeof(u64);
	if (!at && size <= HIT_CODE_SIZE - program->code_used) {
		at = map_add(&program->code_parts, bytes, size, sizeof(*at));
		*at = program->code_used;
		memcpy(program->shared->code + *at, bytes, size);
		program->code_used += round_up(size, sizeof(u64));
	}
	chain->takes_all |= !at;
	return at ? *at : 0;
}

static struct hit_operand locate_field(const struct ctf_schema *schema,
				       const struct ctf_field *field)
{
	struct hit_operand operand = { .offset = sizeof(struct uprobe_hit) };

	for (const struct ctf_field *before = schema->fields.items; before < field; before++) {
		bool is_fixed = wisp_type_is_fixed(before->type);

		operand.offset = is_fixed ? operand.offset + wisp_type_size(before->type) : 0;
		operand.after += !is_fixed;
	}
	operand.size = wisp_type_is_fixed(field->type) ? wisp_type_size(field->type) : 0;
	return operand;
}

/* A scalar is the only item of itself, and has no other. */
static struct hit_operand locate(const struct ctf_schema *schema, const struct bound_operand *bound)
{
	struct hit_operand operand = {};
	struct wisp_type type;

	if (bound->context < 0) {
		type = bound->position.field->type;
		operand = locate_field(schema, bound->position.field);
	} else {
		type = wisp_context(bound->context)->type;
		operand.offset = contexts[bound->context].offset;
		operand.size = contexts[bound->context].size;
	}
	operand.scalar = type.scalar;
	operand.index = bound->index;
	if (type.shape == WISP_SHAPE_SCALAR) {
		operand.scalar = (type.scalar & ~WISP_SCALAR_SIZE) | operand.size;
		operand.index = bound->index != WISP_NO_INDEX;
	}
	return operand;
}

static void add_filters(struct filter_chain *chain, const struct recorder_filters *filters)
{
	chain->takes_all |= filters->take_all;
	vector_for_each(each, &filters->bound) {
		const struct wisp_filter *filter = (*each)->program;
		struct {
			struct hit_filter head;
			struct hit_operand operands[WISP_FILTER_OPERANDS_MAX];
		} made = {};

		chain->takes_all |= ++chain->count > HIT_FILTERS_MAX;
		if (chain->takes_all)
			return;
		made.head = (struct hit_filter){ add_code(chain, filter, filter->size),
						 chain->first_at };
		for (u32 i = 0; i < filter->operand_count; i++)
			made.operands[i] = locate(chain->schema, &(*each)->operands[i]);
		chain->first_at = add_code(chain, &made,
					   sizeof(made.head) +
						   filter->operand_count * sizeof(*made.operands));
	}
}

void uprobe_filters_publish(struct uprobe_program *program, u16 id,
			    const struct recorder_filters *filters, const struct ctf_schema *schema)
{
	struct filter_chain chain = { program, schema, HIT_NO_FILTER };

	add_filters(&chain, filters);
	vector_for_each(count, &filters->counts)
		add_filters(&chain, &count->filter);
	smp_store_release(&program->shared->filters_at[id], chain.takes_all ? 0 : chain.first_at);
}
