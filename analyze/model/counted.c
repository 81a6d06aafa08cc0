// SPDX-License-Identifier: MIT
#include "analyze/model/counted.h"

void count_plan_add(struct count_plan *plan, const struct rule_kind *kind, const char *pattern,
		    const char *filter, struct count_spec count, const char *by, const char *pair)
{
	struct rule *rule = rules_add(&plan->rules, kind, pattern);

	plan->domain = strchr(pattern, ':') ? DOMAIN_USER : DOMAIN_KERNEL;
	rule->filter = string_copy(filter);
	rule->count = model_clone(&count_model, &count);
	strings_split(&rule->count->by, by, ",");
	strings_split(&rule->count->pair, pair, ",");
}

void count_plan_free(struct count_plan *plan)
{
	rules_free(&plan->rules);
	model_delete(&count_model, plan->each);
}

struct thread *counted_thread(const struct hit *hit, int field)
{
	u32 tid = hit->fields[field] ? hit_integer(hit, field) : NO_ID;

	return thread_find(hit->analysis, hit->host, 0, tid) ?:
		       thread_get(hit->analysis, hit->host, tid);
}
