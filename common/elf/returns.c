// SPDX-License-Identifier: MIT
#include "common/elf/returns.h"

#include "common/base/error.h"
#include "common/elf/body.h"

#define BODIES_MAX 8 /* each costs its other callers a breakpoint or two */

/* The probed function's body, and then those that it reaches by tail calls. */
struct tail_chain {
	struct bounds *bounds;
	bool is_go;
	bool is_shared; /* the probed function's instructions serve others too */
	struct body bodies[BODIES_MAX];
	u32 count;
};

static void chain_free(struct tail_chain *chain)
{
	while (chain->count)
		body_free(&chain->bodies[--chain->count]);
}

static u64 start_of(const struct body *body)
{
	return body->parts.items->start;
}

static int check_exits(const struct body *body)
{
	vector_for_each(exit, &body->exits)
		if (exit->unprobeable)
			return fail(-ENOTSUP, "no probe can stand where it leaves, at 0x%llx",
				    exit->address);
	return 0;
}

static int add_body(struct tail_chain *chain, u64 address)
{
	autobody struct body body;
	int error = body_read(chain->bounds, address, chain->is_go, &body) ?: check_exits(&body);

	if (!error && chain->count)
		error = code_check_place(chain->bounds->image, start_of(&body), body.entry);
	if (error)
		return error;
	chain->bodies[chain->count++] = body;
	body = (struct body){};
	return 0;
}

/* The body that has @target, or NULL. Go moves its stacks, so there a token would be lost. */
static const struct body *reach(struct tail_chain *chain, u64 target)
{
	for (u32 i = 0; i < chain->count; i++)
		if (body_has(&chain->bodies[i], target))
			return &chain->bodies[i];
	if (chain->is_go || chain->count == BODIES_MAX ||
	    code_is_in_plt(chain->bounds->image, target) || add_body(chain, target))
		return NULL;
	return &chain->bodies[chain->count - 1];
}

static enum breakpoint_kind kind_of(struct tail_chain *chain, const struct body *from,
				    const struct flow *exit)
{
	const struct body *probed = chain->bodies, *to;

	if (exit->kind == FLOW_RETURN)
		return BREAKPOINT_RECORD;
	to = exit->kind == FLOW_JUMP ? reach(chain, exit->target) : NULL;
	if (!to)
		return BREAKPOINT_TAIL_CALL;
	if (to != probed)
		return body_is_entered_at(to, exit->target) ? BREAKPOINT_ENTER : BREAKPOINT_JOIN;
	if (from == probed)
		return BREAKPOINT_NOTHING;
	if (exit->target == start_of(probed))
		return BREAKPOINT_TAIL_CALL;
	return chain->is_shared ? BREAKPOINT_JOIN : BREAKPOINT_COME_BACK;
}

static void add_points(struct tail_chain *chain, const struct body *body, return_list *points)
{
	bool in_callee = body != chain->bodies, needs_token = in_callee || chain->is_shared;
	bool lacks_entry = needs_token;
	struct breakpoint_action on_entry = {
		{}, in_callee ? BREAKPOINT_NOTHING : BREAKPOINT_JOIN, in_callee, in_callee
	};

	vector_for_each(exit, &body->exits) {
		struct breakpoint_action action = { exit->test, kind_of(chain, body, exit),
						    needs_token,
						    in_callee && exit->address == body->entry };

		lacks_entry &= !action.at_entry;
		if (action.kind != BREAKPOINT_NOTHING)
			*vector_add(points) =
				(struct return_point){ exit->address, action, in_callee };
	}
	if (lacks_entry)
		*vector_add(points) = (struct return_point){ body->entry, on_entry, in_callee };
}

/* The token would be needed at the very instruction that leaves it. */
static int check_shared(const struct tail_chain *chain)
{
	u64 entry = chain->bodies->entry;

	vector_for_each(exit, &chain->bodies->exits)
		if (exit->address == entry)
			return fail(-ENOTSUP, "it shares its code with another function");
	return code_check_place(chain->bounds->image, start_of(chain->bodies), entry);
}

int returns_find(struct bounds *bounds, u64 function, bool is_go, return_list *points)
{
	__attribute__((cleanup(chain_free))) struct tail_chain chain = { bounds, is_go };
	struct extent extent;
	bool ends = false;
	int error;

	if (bounds_find(bounds, function, &extent) && body_is_split_off(bounds, &extent))
		return fail(-EINVAL, "it is not called, but a part of another function");
	if (extent.size && extent.start != function)
		return fail(-EINVAL, "a uretprobe goes at a function's start, 0x%llx",
			    extent.start);
	error = add_body(&chain, function);
	chain.is_shared = !error && body_is_shared(bounds, chain.bodies);
	if (chain.is_shared)
		error = check_shared(&chain);
	if (error)
		return error;
	for (u32 i = 0; i < chain.count; i++)
		add_points(&chain, &chain.bodies[i], points);
	/* A caller's chain holds its callee's, and so is longer. */
	vector_for_each(point, points) {
		point->rank = point->rank ? chain.count : 1;
		ends |= point->action.kind <= BREAKPOINT_TAIL_CALL;
	}
	return ends ? 0 : fail(-ENOTSUP, "it never returns");
}

void returns_find_loops(struct bounds *bounds, u64 function, bool is_go, return_list *points)
{
	autobody struct body body;

	if (body_read(bounds, function, is_go, &body) || start_of(&body) != function)
		return;
	vector_for_each(exit, &body.exits)
		if (exit->kind == FLOW_JUMP && body_is_entered_at(&body, exit->target) &&
		    exit->address != body.entry && !exit->unprobeable)
			*vector_add(points) =
				(struct return_point){ exit->address,
						       { exit->test, BREAKPOINT_ENTER } };
}
