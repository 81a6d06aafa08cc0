// SPDX-License-Identifier: MIT
#include "common/model/codec.h"

#include "common/base/error.h"
#include "common/model/context.h"
#include "common/model/rule.h"

/* Every list's items have the size of a pointer. */
typedef VECTOR(void *) any_list;

static void *place_of(const struct model_member *member, const void *object)
{
	return (char *)object + member->offset;
}

static bool *given_of(const struct model_member *member, const void *object)
{
	return (bool *)place_of(member, object) + member->size;
}

static s64 load_integer(const struct model_member *member, const void *at)
{
	if (member->size == sizeof(u8))
		return *(const u8 *)at;
	if (member->size == sizeof(u32))
		return member->type == MEMBER_SIGNED ? (s64) * (const s32 *)at : *(const u32 *)at;
	return *(const s64 *)at;
}

static void store_integer(const struct model_member *member, void *at, s64 value)
{
	if (member->size == sizeof(u8))
		*(u8 *)at = value;
	else if (member->size == sizeof(u32))
		*(u32 *)at = value;
	else
		*(s64 *)at = value;
}

s64 member_get(const struct model_member *member, const void *object)
{
	return load_integer(member, place_of(member, object));
}

void member_set(const struct model_member *member, void *object, s64 value)
{
	store_integer(member, place_of(member, object), value);
	if (member->flags & IS_MAYBE)
		*given_of(member, object) = true;
}

bool member_is_default(const struct model *model, const struct model_member *member,
		       const void *object)
{
	const void *at = place_of(member, object);

	if (member->flags & IS_MAYBE)
		return !*given_of(member, object);
	if (member->flags & IS_LIST)
		return !((const any_list *)at)->count;
	if (member->type == MEMBER_STRUCT)
		return model_is_default(member->model, at);
	return !memcmp(at, model->defaults ? place_of(member, model->defaults) : &(u64){ 0 },
		       member->size);
}

bool model_is_default(const struct model *model, const void *object)
{
	model_for_each(member, model)
		if (!member_is_default(model, member, object))
			return false;
	return true;
}

int enum_parse(const struct enum_names *names, const char *name)
{
	for (int i = 0; names->names[i]; i++)
		if (string_is(name, names->names[i]))
			return i;
	return fail(-EINVAL, names->refusal, name ?: "");
}

void *model_new(const struct model *model)
{
	return model->defaults ? copy_of(model->defaults, model->size) : zalloc(model->size);
}

/* Replaces what the value at @at points to with a copy. */
static void unshare_value(const struct model_member *member, void *at)
{
	if (member->type == MEMBER_STRING)
		*(char **)at = string_copy(*(char **)at);
	else if (member->type == MEMBER_CONTEXT)
		*(void **)at = copy_of(*(void **)at, sizeof(struct context));
	else if (member->type == MEMBER_JSON)
		*(json_t **)at = json_deep_copy(*(json_t **)at);
	else if (member->type == MEMBER_STRUCT)
		model_copy(member->model, at, at);
	else if (member->type == MEMBER_POINTER && *(void **)at)
		*(void **)at = model_clone(member->model, *(void **)at);
}

static void unshare_list(const struct model_member *member, any_list *list)
{
	any_list shared = *list;

	*list = (any_list){};
	vector_for_each(item, &shared)
		unshare_value(member, memcpy(vector_add(list), item, sizeof(*item)));
}

void model_copy(const struct model *model, void *to, const void *from)
{
	memmove(to, from, model->size);
	model_for_each(member, model) {
		if (member->flags & IS_LIST)
			unshare_list(member, place_of(member, to));
		else
			unshare_value(member, place_of(member, to));
	}
}

void *model_clone(const struct model *model, const void *object)
{
	void *copy = zalloc(model->size);

	model_copy(model, copy, object);
	return copy;
}

static void release_value(const struct model_member *member, void *at)
{
	if (member->type == MEMBER_STRING || member->type == MEMBER_CONTEXT)
		free(*(void **)at);
	else if (member->type == MEMBER_JSON)
		json_decref(*(json_t **)at);
	else if (member->type == MEMBER_STRUCT)
		model_release(member->model, at);
	else if (member->type == MEMBER_POINTER)
		model_delete(member->model, *(void **)at);
}

static void release_member(const struct model_member *member, void *object)
{
	any_list *list = place_of(member, object);

	if (!(member->flags & IS_LIST)) {
		release_value(member, place_of(member, object));
		return;
	}
	vector_for_each(item, list)
		release_value(member, item);
	free(list->items);
	*list = (any_list){};
}

void model_release(const struct model *model, void *object)
{
	model_for_each(member, model)
		release_member(member, object);
}

void model_delete(const struct model *model, void *object)
{
	if (object)
		model_release(model, object);
	free(object);
}

static bool is_selected(const struct model *model, const struct model_member *member,
			enum json_form form, const char *keys)
{
	size_t length = strlen(member->key);

	for (const char *at = keys; at && (at = strstr(at, member->key)); at++)
		if ((at == keys || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return !keys && !(member->flags & form) && member >= model->members + model->skipped;
}

/* NULL if @json can be a value of @member, or else what it must be. */
static const char *value_mismatch(const struct model_member *member, const json_t *json)
{
	s64 number = json_integer_value(json), stored;

	switch (member->type) {
	case MEMBER_BOOL:
		return json_is_boolean(json) ? NULL : "true or false";
	case MEMBER_UNSIGNED:
	case MEMBER_SIGNED:
		store_integer(member, &stored, number);
		if (!json_is_integer(json) || load_integer(member, &stored) != number)
			return "a whole number within its range";
		return number < 0 && member->type == MEMBER_UNSIGNED ? "from 0 to 2^63 - 1" : NULL;
	case MEMBER_REAL:
		return json_is_number(json) ? NULL : "a number";
	case MEMBER_STRING:
	case MEMBER_ENUM:
	case MEMBER_KIND:
	case MEMBER_CONTEXT:
		return json_is_string(json) ? NULL : "a string";
	default:
		return json_is_object(json) ? NULL : "an object";
	}
}

static const char *mismatch(const struct model_member *member, const json_t *json)
{
	const char *need = NULL;

	if (member->flags & IS_PAIRS)
		return json_is_object(json) ? NULL : "an object";
	if (!(member->flags & IS_LIST))
		return value_mismatch(member, json);
	for (size_t i = 0; i < json_array_size(json); i++)
		need = need ?: value_mismatch(member, json_array_get(json, i));
	return json_is_array(json) ? need : "an array";
}

static int parse_value(const struct model_member *member, void *at, const json_t *json,
		       enum json_form form)
{
	const char *text = json_string_value(json);
	int number;

	switch (member->type) {
	case MEMBER_BOOL:
		*(bool *)at = json_is_true(json);
		return 0;
	case MEMBER_REAL:
		*(double *)at = json_number_value(json);
		return 0;
	case MEMBER_STRING:
		*(char **)at = string_copy(text);
		return 0;
	case MEMBER_ENUM:
		number = enum_parse(member->names, text);
		store_integer(member, at, max(number, 0));
		return min(number, 0);
	case MEMBER_KIND:
		*(const void **)at =
			form == AS_REQUEST ? rule_kind_find(text) : rule_kind_named(text);
		return *(void **)at ? 0 : fail(-ENOTSUP, "'%s' is not a kind of rule", text);
	case MEMBER_CONTEXT:
		return context_parse(text, *(void **)at = zalloc(sizeof(struct context)));
	case MEMBER_JSON:
		*(json_t **)at = json_deep_copy(json);
		return 0;
	case MEMBER_STRUCT:
		return model_parse(member->model, at, json, form, NULL);
	case MEMBER_POINTER:
		*(void **)at = model_new(member->model);
		return model_parse(member->model, *(void **)at, json, form, NULL);
	default:
		store_integer(member, at, json_integer_value(json));
		return 0;
	}
}

static int parse_member(const struct model *model, const struct model_member *member, void *object,
			const json_t *json, enum json_form form)
{
	const char *need = mismatch(member, json), *name;
	any_list *list = place_of(member, object);
	const json_t *item;
	int error = 0;
	size_t i;

	if (need)
		return fail(-EINVAL, "malformed %s: '%s' must be %s", model->name, member->key,
			    need);
	if (member->type != MEMBER_STRUCT)
		release_member(member, object);
	if (member->flags & IS_MAYBE)
		*given_of(member, object) = true;
	if (!(member->flags & IS_LIST))
		return parse_value(member, place_of(member, object), json, form);
	json_object_foreach((json_t *)json, name, item)
		*vector_add(list) = string_printf("%s=%s", name, json_string_value(item) ?: "");
	json_array_foreach(json, i, item)
		error = error ?: parse_value(member, vector_add(list), item, form);
	return error;
}

int model_parse(const struct model *model, void *object, const json_t *json, enum json_form form,
		const char *keys)
{
	model_for_each(member, model) {
		const json_t *value =
			member->flags & IS_FLAT ? json : json_object_get(json, member->key);
		bool given = value && !json_is_null(value);
		int error = 0;

		if (!is_selected(model, member, form, keys))
			continue;
		if (given || (member->flags & IS_REQUIRED && form == AS_REQUEST))
			error = parse_member(model, member, object, value, form);
		if (error && form == AS_REQUEST)
			return error;
	}
	return model->check && form == AS_REQUEST ? model->check(object) : 0;
}

static json_t *value_json(const struct model_member *member, const void *at, enum json_form form)
{
	switch (member->type) {
	case MEMBER_BOOL:
		return json_boolean(*(const bool *)at);
	case MEMBER_REAL:
		return json_real(*(const double *)at);
	case MEMBER_STRING:
		/* A request with other bytes cannot be dumped, so its sender finds out. */
		if (form == AS_REQUEST && !(member->flags & IS_LOSSY))
			return json_string_nocheck(*(char *const *)at);
		return json_text(*(char *const *)at);
	case MEMBER_ENUM:
		return json_string(member->names->names[load_integer(member, at)]);
	case MEMBER_KIND:
		return json_string((*(const struct rule_kind *const *)at)->name);
	case MEMBER_CONTEXT:
		return json_text((*(const struct context *const *)at)->name);
	case MEMBER_JSON:
		return json_deep_copy(*(json_t *const *)at);
	case MEMBER_STRUCT:
		return model_write(member->model, at, json_object(), form, NULL);
	case MEMBER_POINTER:
		at = *(void *const *)at;
		return at ? model_write(member->model, at, json_object(), form, NULL) : json_null();
	default:
		return json_integer(load_integer(member, at));
	}
}

static json_t *list_json(const struct model_member *member, const any_list *list,
			 enum json_form form)
{
	json_t *json = member->flags & IS_PAIRS ? json_object() : json_array();

	vector_for_each(item, list) {
		const char *equals = member->flags & IS_PAIRS ? strchrnul(*item, '=') : NULL;

		if (equals)
			json_object_setn_new(json, *item, equals - (char *)*item,
					     json_text(equals + 1));
		else
			json_array_append_new(json, value_json(member, item, form));
	}
	return json;
}

json_t *model_write(const struct model *model, const void *object, json_t *json,
		    enum json_form form, const char *keys)
{
	model_for_each(member, model) {
		const void *at = place_of(member, object);
		bool sparse = form == AS_REQUEST ||
			      member->flags & (keys ? IS_MAYBE : IS_SPARSE | IS_MAYBE);

		if (!is_selected(model, member, form, keys) ||
		    (sparse && !(member->flags & IS_REQUIRED) &&
		     member_is_default(model, member, object)))
			continue;
		if (member->flags & IS_FLAT)
			model_write(member->model, at, json, form, NULL);
		else if (member->flags & IS_LIST)
			json_object_set_new(json, member->key, list_json(member, at, form));
		else
			json_object_set_new(json, member->key, value_json(member, at, form));
	}
	return json;
}
