/* SPDX-License-Identifier: MIT */
/* What jansson lacks: strings from any bytes, short getters and printing. */
#ifndef WISP_COMMON_BASE_JSON_H
#define WISP_COMMON_BASE_JSON_H

#include <jansson.h>

#include "core/port.h"

/* A string in which each byte that is not UTF-8 has become U+FFFD; null for NULL. */
json_t *json_text(const char *bytes);

/* A member's value; NULL, 0 or false when it is missing or of another type. */
static inline const char *json_get_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static inline s64 json_get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline bool json_get_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* The array at @key, made if it is missing. */
json_t *json_get_array(json_t *object, const char *key);

/* The content of a file, or NULL if it is missing, malformed or over @limit bytes. */
json_t *json_read(int at, const char *path, size_t limit);

/* One line on standard output. */
void json_print(const json_t *value);

#endif
