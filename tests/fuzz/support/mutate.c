// SPDX-License-Identifier: MIT
/* Changed bytes rarely get past jansson or libxml2, so these change values and whole parts. */
#include "tests/fuzz/fuzz.h"

#define VALUE_MAX 256

typedef VECTOR(char *) line_list;
typedef VECTOR(json_t *) json_list;

static const s64 edges[] = { 0, 1, -1, 2, 4096, INT32_MAX, 1LL << 32, INT64_MAX, INT64_MIN };

#define PICK(vector, seed) (&(vector)->items[rand_r(seed) % (vector)->count])

static char *mutated(const char *text, size_t length)
{
	char *value = zalloc(VALUE_MAX + 1);

	length = min(length, VALUE_MAX);
	value[LLVMFuzzerMutate(memcpy(value, text, length), length, VALUE_MAX)] = '\0';
	return value;
}

static void gather(json_t *value, json_list *all)
{
	const char *key;
	json_t *item;
	size_t i;

	*vector_add(all) = value;
	json_object_foreach(value, key, item)
		gather(item, all);
	json_array_foreach(value, i, item)
		gather(item, all);
}

static json_t *instead_of(const json_t *old, const json_list *all, unsigned int *seed)
{
	autofree char *text = NULL;

	if (rand_r(seed) % 3 == 0)
		return json_deep_copy(*PICK(all, seed));
	if (json_is_boolean(old))
		return json_boolean(json_is_false(old));
	if (!json_is_string(old))
		return json_integer(edges[rand_r(seed) % ARRAY_SIZE(edges)]);
	text = mutated(json_string_value(old), json_string_length(old));
	return json_text(text);
}

static void change_member(json_t *object, const json_list *all, unsigned int *seed)
{
	json_t *source = rand_r(seed) % 4 ? object : *PICK(all, seed);
	void *member = json_object_iter(source);
	autofree char *key = NULL;

	if (!member)
		return;
	for (size_t skipped = rand_r(seed) % json_object_size(source); skipped--;)
		member = json_object_iter_next(source, member);
	key = string_copy(json_object_iter_key(member));
	if (source != object)
		json_object_set_new(object, key, json_deep_copy(json_object_iter_value(member)));
	else if (rand_r(seed) % 5)
		json_object_set_new(object, key,
				    instead_of(json_object_iter_value(member), all, seed));
	else
		json_object_del(object, key);
}

static char *change_json(const char *line, const line_list *lines, unsigned int *seed)
{
	json_auto_t *value = json_loads(line, 0, NULL);
	json_auto_t *other = json_loads(*PICK(lines, seed), 0, NULL);
	autofree json_list own = {}, all = {};
	json_t *parent;
	size_t index;

	if (!value)
		return string_copy("{}");
	gather(value, &own);
	gather(value, &all);
	gather(other ?: json_null(), &all);
	do
		parent = *PICK(&own, seed);
	while (!json_is_object(parent) && !json_is_array(parent));
	index = rand_r(seed) % (json_array_size(parent) + 1);
	if (json_is_object(parent))
		change_member(parent, &all, seed);
	else
		json_array_insert_new(parent, index,
				      instead_of(json_array_get(parent, index), &all, seed));
	return json_dumps(value, JSON_COMPACT);
}

/* The text of "<name>text</name>". */
static char *change_xml(const char *line, const line_list *lines, unsigned int *seed)
{
	const char *start = strchr(line, '>'), *end = start ? strchr(++start, '<') : NULL;
	autofree char *text = NULL;

	if (!end)
		return string_copy(line);
	text = rand_r(seed) % 4 ? mutated(start, end - start) :
				  string_printf("%llu", edges[rand_r(seed) % ARRAY_SIZE(edges)]);
	return string_printf("%.*s%s%s", (int)(start - line), line, text, end);
}

static size_t mutate_lines(u8 *bytes, size_t size, size_t room, unsigned int seed,
			   char *(*change)(const char *, const line_list *, unsigned int *))
{
	autofree char *copy = strndup((const char *)bytes, size), *changed = NULL;
	autotext struct text result = {};
	autofree line_list lines = {};
	int way = rand_r(&seed) % 10;
	char **chosen;

	for (char *rest = copy, *line; (line = strtok_r(NULL, "\n", &rest));)
		*vector_add(&lines) = line;
	if (!way || !lines.count)
		return LLVMFuzzerMutate(bytes, size, room);
	chosen = PICK(&lines, &seed);
	changed = way == 1 ? string_copy("") :
		  way == 2 ? string_printf("%s\n%s", *PICK(&lines, &seed), *chosen) :
			     change(*chosen, &lines, &seed);
	*chosen = changed;
	vector_for_each(line, &lines)
		text_printf(&result, "%s\n", *line);
	size = min(result.length, room);
	memcpy(bytes, result.bytes, size);
	return size;
}

size_t mutate_json_lines(u8 *bytes, size_t size, size_t room, unsigned int seed)
{
	return mutate_lines(bytes, size, room, seed, change_json);
}

size_t mutate_xml_lines(u8 *bytes, size_t size, size_t room, unsigned int seed)
{
	return mutate_lines(bytes, size, room, seed, change_xml);
}
