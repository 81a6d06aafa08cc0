// SPDX-License-Identifier: MIT
#include "common/base/json.h"

#include "common/base/file.h"

json_t *json_text(const char *bytes)
{
	autotext struct text valid = {};

	if (!bytes)
		return json_null();
	for (size_t left = strlen(bytes), size; left; bytes += size, left -= size) {
		size = utf8_character_size(bytes, left);
		if (size) {
			text_add(&valid, bytes, size);
		} else {
			text_add_string(&valid, "\xef\xbf\xbd");
			size = 1;
		}
	}
	return json_string(text_string(&valid));
}

json_t *json_get_array(json_t *object, const char *key)
{
	if (!json_is_array(json_object_get(object, key)))
		json_object_set_new(object, key, json_array());
	return json_object_get(object, key);
}

json_t *json_read(int at, const char *path, size_t limit)
{
	autotext struct text text = {};

	return file_read(at, path, limit, &text) ? NULL : json_loads(text_string(&text), 0, NULL);
}

void json_print(const json_t *value)
{
	json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	putchar('\n');
}
