// SPDX-License-Identifier: MIT
#include "ctl/session/counts.h"

#include <ctype.h>

#include "common/base/error.h"
#include "common/filter/compile.h"
#include "common/model/probe.h"
#include "core/glob.h"
#include "core/hash.h"
#include "ctl/probes/path.h"

static int counts, histogram;
static char **keys, *summed, *from, *pair;

const struct poptOption count_options[] = {
	OPTION_FLAG("count", 0, &counts, "count the events at the source, and record none"),
	OPTION_LIST("by", 0, &keys, "KEY,...", "with --count: by these fields or contexts"),
	OPTION_TEXT("of", 0, &summed, "FIELD", "sum this field, or 'duration' for a call's time"),
	OPTION_FLAG("histogram", 0, &histogram, "keep its histogram too"),
	OPTION_TEXT("from", 0, &from, "EVENT", "sum the time since this event of the thread"),
	OPTION_TEXT("pair", 0, &pair, "FIELD[=FIELD]", "or since the one with this field's value"),
	POPT_TABLEEND,
};

bool counts_wanted(void)
{
	return counts;
}

bool counts_are_by(const char *key)
{
	autostrings string_list by = {};

	strings_split_all(&by, keys, ",");
	return count_has_key(&(struct count_spec){ .by = by }, key);
}

static const char *const call_ends[][2] = { { "kprobe:", "kretprobe:" },
					    { "uprobe:", "uretprobe:" } };

enum domain rules_add_event(rule_list *rules, const char *event)
{
	const char *call = string_after(event, "syscall:");
	bool is_probe = string_after(event, "usdt:");
	autofree char *probe = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(call_ends); i++)
		is_probe |= string_after(event, call_ends[i][0]) ||
			    string_after(event, call_ends[i][1]);
	probe = is_probe ? probe_with_whole_path(event) : NULL;
	rules_add(rules,
		  call	? RULE_KIND(SYSCALL) :
		  probe ? RULE_KIND(PROBE) :
			  RULE_KIND(TRACEPOINT),
		  call		?:
			  probe ?:
				  event);
	return call || probe || !strchr(event, ':') ? DOMAIN_KERNEL : DOMAIN_USER;
}

/* The rule for the other end of @typed's call, and whether that is its return. NULL for no call. */
static struct rule *other_end(const struct rule *typed, bool *is_return)
{
	struct rule *other = model_clone(&rule_model, typed);

	free(steal(other->filter));
	*is_return = !filter_tests_field(typed->filter, "ret");
	if (rule_is(typed, RULE_SYSCALL))
		return other;
	for (size_t i = 0; rule_is(typed, RULE_PROBE) && i < 2 * ARRAY_SIZE(call_ends); i++) {
		const char *place = string_after(typed->pattern, call_ends[i / 2][i % 2]);

		if (!place)
			continue;
		*is_return = !(i % 2);
		free(other->pattern);
		other->pattern = string_printf("%s%.*s", call_ends[i / 2][*is_return],
					       (int)strcspn(place, "("), place);
		return other;
	}
	model_delete(&rule_model, other);
	return NULL;
}

/* An end takes its start away, so rules that differ in any way must not share a timer. */
static char *timer_name(const struct rule *start, const struct rule *end, const char *fields)
{
	json_auto_t *both = json_pack("[oos?]", model_result(&rule_model, start),
				      model_result(&rule_model, end), fields);
	autofree char *text = json_dumps(both, JSON_COMPACT);

	return string_printf("%08x", text ? (u32)wisp_hash(text, strlen(text)) : 0);
}

/* Gives @end a copy of @count, and @start the rest of a timer. */
static void make_timer(struct rule *start, struct rule *end, const struct count_spec *count,
		       const char *fields)
{
	const char *equals = fields ? strchr(fields, '=') : NULL;
	struct count_spec *ends = end->count = model_clone(&count_model, count);

	free(steal(ends->of));
	ends->role = COUNT_END;
	ends->timer = timer_name(start, end, fields);
	/* An end that is filtered out, or a call that never returns, leaves its start behind. */
	ends->nests = !end->filter && !rule_is(end, RULE_SYSCALL);
	start->count =
		model_clone(&count_model, &(struct count_spec){ COUNT_START, .timer = ends->timer,
								.nests = ends->nests });
	if (!fields)
		return;
	*vector_add(&start->count->pair) = string_printf("%.*s", (int)strcspn(fields, "="), fields);
	strings_add(&ends->pair, equals ? equals + 1 : fields);
}

/* Makes @typed one end of its call's timer, and appends the other. False if it is no call. */
static bool time_call(rule_list *rules, struct rule *typed, const struct count_spec *count)
{
	bool is_return;
	struct rule *other = other_end(typed, &is_return);

	if (!other)
		return false;
	*vector_add(rules) = other;
	make_timer(is_return ? typed : other, is_return ? other : typed, count, NULL);
	return true;
}

/* The starts wait in the memory of whatever counts them. */
static int check_neighbours(const struct rule *start, const struct rule *end)
{
	if ((rule_is(start, RULE_PROBE) && !probe_text_in_kernel(start->pattern)) ==
		    (rule_is(end, RULE_PROBE) && !probe_text_in_kernel(end->pattern)) &&
	    (rule_is(start, RULE_TRACEPOINT) && strchr(start->pattern, ':')) ==
		    (rule_is(end, RULE_TRACEPOINT) && strchr(end->pattern, ':')))
		return 0;
	return fail(-EINVAL,
		    "'%s' cannot be timed against '%s'; give two of the kernel's events, two "
		    "uprobes or USDT probes, or two of a program's own probes",
		    start->pattern, end->pattern);
}

static int time_since(rule_list *rules, struct rule *end, const char *event,
		      const struct count_spec *count, const char *fields)
{
	rules_add_event(rules, event);
	make_timer(rules->items[rules->count - 1], end, count, fields);
	return check_neighbours(rules->items[rules->count - 1], end);
}

/* Returns false if the earlier rules leave it no event. */
static bool exclude_earlier(const rule_list *rules, struct rule **rule)
{
	for (struct rule **earlier = rules->items; earlier < rule; earlier++) {
		const char *taken = (*earlier)->pattern, *own = (*rule)->pattern;
		bool has_names = rule_is(*rule, RULE_TRACEPOINT) || rule_is(*rule, RULE_SYSCALL);

		if ((*earlier)->kind != (*rule)->kind)
			continue;
		if (has_names ? wisp_glob(taken, own) : string_is(taken, own))
			return false;
		if (has_names && strchr(own, '*') && (strchr(taken, '*') || wisp_glob(own, taken)))
			strings_add(&(*rule)->exclusions, taken);
	}
	return true;
}

/* Each rule counts by itself, but one command's patterns are meant as one list. */
static void remove_overlaps(rule_list *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		if (exclude_earlier(rules, &rules->items[i]))
			continue;
		model_delete(&rule_model, rules->items[i]);
		vector_remove(rules, &rules->items[i]);
		i--;
	}
}

void counts_apply_spec(rule_list *rules, const struct count_spec *count)
{
	remove_overlaps(rules);
	for (size_t i = 0, typed = rules->count; i < typed; i++)
		if (!string_is(count->of, COUNTED_DURATION) ||
		    !time_call(rules, rules->items[i], count))
			rules->items[i]->count = model_clone(&count_model, count);
}

int counts_apply(rule_list *rules)
{
	autostrings string_list by = {};
	struct count_spec count = { .of = summed, .histogram = histogram };
	bool times = string_is(summed, COUNTED_DURATION);
	int error = 0;

	if (!counts && (keys || summed || histogram || from || pair))
		return fail(-EINVAL, "--by, --of, --histogram, --from and --pair go with --count");
	if (from ? summed && !times : !!pair)
		return fail(-EINVAL, "%s",
			    pair && !from ? "--pair goes with --from" :
					    "--from sums a time; leave --of out");
	strings_split_all(&by, keys, ",");
	count.by = by;
	if (counts && !from)
		counts_apply_spec(rules, &count);
	if (from)
		remove_overlaps(rules);
	for (size_t i = 0, typed = from ? rules->count : 0; i < typed && !error; i++)
		error = time_since(rules, rules->items[i], from, &count, pair);
	return error;
}

static char *trimmed(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((u8)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

/* The two dots between events, and not those of a path. */
static char *find_dots(char *text)
{
	char *dots = strstr(text, "..");

	while (dots && (dots == text || strchr("/:", dots[-1]) || dots[2] == '/'))
		dots = strstr(dots + 2, "..");
	return dots;
}

int condition_parse(const char *text, const char *filter, struct condition_spec *condition)
{
	autofree char *copy = string_copy(text);
	char *limit = strrchr(copy, '>'), *dots = find_dots(copy);
	autorules rule_list rules = {};
	struct count_spec count = {};
	int error = 0;

	if (limit)
		*limit++ = '\0';
	if (dots)
		*dots = '\0';
	if (limit ? !isalpha((u8)trimmed(limit)[strspn(trimmed(limit), "0123456789. ")]) : !!dots)
		return fail(-EINVAL, "'%s' needs a time with its unit, as in '... > 50ms'", text);
	condition->type = CONDITION_EVENT;
	condition->domain.given = true;
	condition->domain.value = rules_add_event(&rules, trimmed(dots ? dots + 2 : copy));
	rules.items[0]->filter = string_copy(filter);
	if (limit)
		error = parse_duration(trimmed(limit), SECOND, &count.least_ns);
	if (!error && dots)
		error = time_since(&rules, rules.items[0], trimmed(copy), &count, NULL);
	if (!error && limit && !dots && !time_call(&rules, rules.items[0], &count))
		error = fail(-EINVAL,
			     "'%s' has no end to time; write FROM..TO, uprobe:PATH:FUNCTION, "
			     "kprobe:FUNCTION or syscall:NAME",
			     trimmed(copy));
	if (error)
		return error;
	/* A FROM that never met its TO must not wait for some later one. */
	for (size_t i = 0; dots && i < rules.count; i++)
		rules.items[i]->count->nests = false;
	vector_for_each(rule, &rules)
		*(rule_starts_timer(*rule) ? &condition->since : &condition->rule) =
			model_clone(&rule_model, *rule);
	return 0;
}
