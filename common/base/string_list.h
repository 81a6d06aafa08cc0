/* SPDX-License-Identifier: MIT */
/* A vector that owns its strings. Zeroed is empty. */
#ifndef WISP_COMMON_BASE_STRING_LIST_H
#define WISP_COMMON_BASE_STRING_LIST_H

#include "common/base/memory.h"
#include "common/base/text.h"

typedef VECTOR(char *) string_list;

static inline void strings_add(string_list *list, const char *string)
{
	*vector_add(list) = string_copy(string);
}

static inline bool strings_have(const string_list *list, const char *string)
{
	vector_for_each(item, list)
		if (string_is(*item, string))
			return true;
	return false;
}

/* Appends each part of @text, which may be NULL, that is not empty. */
static inline void strings_split(string_list *list, const char *text, const char *separators)
{
	while (text && *(text += strspn(text, separators))) {
		*vector_add(list) = strndup(text, strcspn(text, separators));
		text += strcspn(text, separators);
	}
}

/* The same for each of @texts, which is NULL or ends with NULL. */
static inline void strings_split_all(string_list *list, char *const *texts, const char *separators)
{
	while (texts && *texts)
		strings_split(list, *texts++, separators);
}

static inline void strings_free(string_list *list)
{
	vector_for_each(item, list)
		free(*item);
	free(list->items);
	*list = (string_list){};
}

#define autostrings __attribute__((cleanup(strings_free)))

#endif
