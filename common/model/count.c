// SPDX-License-Identifier: MIT
#include "common/model/count.h"

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "core/context.h"

static const struct enum_names count_roles = {
	(const char *const[]){ "hits", "announce", "start", "end", NULL },
	"'%s' is not a role in counting; there are hits, announce, start and end",
};

static const struct model_member count_members[] = {
	MEMBER(count_spec, role, ENUM, .names = &count_roles),
	MEMBER(count_spec, by, STRING, IS_LIST | IS_SPARSE),
	MEMBER(count_spec, of, STRING, IS_SPARSE),
	MEMBER(count_spec, histogram, BOOL, IS_SPARSE),
	MEMBER(count_spec, timer, STRING, IS_SPARSE),
	MEMBER(count_spec, pair, STRING, IS_LIST | IS_SPARSE),
	MEMBER(count_spec, nests, BOOL, IS_SPARSE),
	MEMBER(count_spec, least_ns, UNSIGNED, IS_SPARSE),
	{},
};

const char *count_key_name(const char *key)
{
	return string_after(key, "$ctx.") ?: key;
}

static int check_count(const void *object)
{
	const struct count_spec *count = object;

	if (count->by.count > COUNT_KEYS_MAX)
		return fail(-E2BIG, "'%s' is one key too many; count by at most %d",
			    count->by.items[COUNT_KEYS_MAX], COUNT_KEYS_MAX);
	vector_for_each(key, &count->by)
		for (char **earlier = count->by.items; earlier < key; earlier++)
			if (string_is(count_key_name(*earlier), count_key_name(*key)))
				return fail(-EINVAL, "'%s' is among the keys twice; give it once",
					    *key);
	if (count->pair.count > COUNT_PAIR_MAX)
		return fail(-E2BIG, "'%s' is one field too many; pair events by at most %d",
			    count->pair.items[COUNT_PAIR_MAX], COUNT_PAIR_MAX);
	if ((count->role == COUNT_HITS) != !count->timer)
		return fail(-EINVAL, "a count has a timer if, and only if, its role is not 'hits'");
	if (count->of && count->timer)
		return fail(-EINVAL,
			    "'%s' cannot be summed by a rule that sums times; leave it out",
			    count->of);
	if (count->histogram && !count_value_name(count))
		return fail(-EINVAL, "--histogram needs a number; name its field with --of");
	return 0;
}

const struct model count_model = { "count", sizeof(struct count_spec), count_members,
				   .check = check_count };

bool count_same(const struct count_spec *a, const struct count_spec *b)
{
	json_auto_t *first = a ? model_result(&count_model, a) : NULL;
	json_auto_t *second = b ? model_result(&count_model, b) : NULL;

	return a == b || json_equal(first, second);
}

bool count_has_key(const struct count_spec *count, const char *name)
{
	vector_for_each(key, &count->by)
		if (string_is(count_key_name(*key), name))
			return true;
	return false;
}

/* Programs know only the ids of their own namespaces. */
int count_key_context(const struct count_spec *count, const char *key, u32 sources)
{
	autofree char *inner = string_printf("v%s", count_key_name(key));
	int number = wisp_context_lookup(count_key_name(key), sources);

	if (string_is(key, "event") || string_is(key, "cpu") ||
	    (count->role == COUNT_END && string_is(key, COUNTED_ANNOUNCER)))
		return KEY_IMPLIED;
	if (number < 0)
		number = wisp_context_lookup(inner, sources);
	return number < 0 || !wisp_type_is_fixed(wisp_context(number)->type) ? KEY_MISSING : number;
}

static void add_list(struct text *text, const char *title, const string_list *list)
{
	vector_for_each(item, list)
		text_printf(text, "%s%s", item == list->items ? title : ",", *item);
}

char *count_describe(const struct count_spec *count)
{
	static const char *const verbs[] = { "counts", "announces", "starts", "ends" };
	struct text text = {};

	text_add_string(&text, verbs[count->role]);
	if (count->timer)
		text_printf(&text, " timer '%s'", count->timer);
	add_list(&text, " for ", &count->pair);
	if (count->least_ns)
		text_printf(&text, " after %s", show_duration(count->least_ns).text);
	if (count_value_name(count))
		text_printf(&text, ", %s of %s", count->histogram ? "histogram" : "sum",
			    count_value_name(count));
	add_list(&text, " by ", &count->by);
	return text.bytes;
}
