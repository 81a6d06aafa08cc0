// SPDX-License-Identifier: MIT
/* The one place that decides which sources record a rule. */
#include "consumerd/source/source.h"

static const struct source *source_named(const char *name)
{
	table_for_each(source, source)
		if (string_is(source->name, name))
			return source;
	return NULL;
}

/*
 * A program's own probes are cheapest through libwisp. In a target, uprobes on their SDT notes
 * reach the processes that lack the library. A program cannot unwind its own stack, so for stacks
 * the roles swap: libwisp records only the probes that are made at run time, which have no note.
 */
static struct mechanism for_programs(const struct channel *channel)
{
	const struct source *library = source_named("program"), *uprobes = source_named("uprobe");

	if (channel_has_context(channel, WISP_CONTEXT_callstack_user))
		return (struct mechanism){ uprobes, library };
	return (struct mechanism){ library, target_is_host(&channel->session->target_spec) ?
						    NULL :
						    uprobes };
}

static bool is_in_kernel(const struct rule *rule)
{
	if (rule_is(rule, RULE_PROBE))
		return string_after(rule->pattern, "kprobe:") ||
		       string_after(rule->pattern, "kretprobe:");
	return rule_is(rule, RULE_TRACEPOINT) || rule_is(rule, RULE_SYSCALL) ||
	       rule_is(rule, RULE_KPROBE) || rule_is(rule, RULE_FUNCTION);
}

struct mechanism mechanism_for(const struct channel *channel, const struct rule *rule)
{
	bool user = channel->domain == DOMAIN_USER;

	if (!rule) /* so that a bad context is refused at once */
		return (struct mechanism){ user && channel->contexts.count ?
						   source_named("program") :
						   NULL };
	if (user && rule_is(rule, RULE_TRACEPOINT))
		return for_programs(channel);
	if (is_in_kernel(rule))
		return (struct mechanism){ source_named("kernel") };
	if (rule_is(rule, RULE_PROBE) || rule_is(rule, RULE_USERSPACE_PROBE))
		return (struct mechanism){ source_named("uprobe") };
	table_for_each(source, source)
		if (source->kind == rule->kind)
			return (struct mechanism){ source };
	return (struct mechanism){};
}

bool mechanism_uses(const struct channel *channel, const struct rule *rule,
		    const struct source *source)
{
	struct mechanism mechanism = mechanism_for(channel, rule);

	return mechanism.main == source || mechanism.fallback == source;
}

bool feed_wants(const struct feed *feed, const struct rule *rule)
{
	return rule->enabled && mechanism_uses(feed->channel, rule, feed->source);
}

bool feed_is_fallback(const struct feed *feed)
{
	return feed->channel->domain == DOMAIN_USER &&
	       for_programs(feed->channel).fallback == feed->source;
}
