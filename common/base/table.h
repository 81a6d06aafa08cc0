/* SPDX-License-Identifier: MIT */
/*
 * Registries without a central list. TABLE_ROW() puts a pointer to a struct into an ELF section,
 * and table_for_each() walks that section in link order. A row must be in an object that is always
 * linked, so not under common/, which is an archive.
 */
#ifndef WISP_COMMON_BASE_TABLE_H
#define WISP_COMMON_BASE_TABLE_H

#define TABLE_DECLARE(type)                                                          \
	extern const struct type *const __start_wisp_##type[] __attribute__((weak)); \
	extern const struct type *const __stop_wisp_##type[] __attribute__((weak))

/* TABLE_ROW(command, stop) = { ... }; */
#define TABLE_ROW(type, name)                                                                 \
	static const struct type type##_##name##_row;                                         \
	static const struct type *const type##_##name##_link                                  \
		__attribute__((used, retain, section("wisp_" #type))) = &type##_##name##_row; \
	static const struct type type##_##name##_row

#define table_for_each(type, row)                                              \
	for (const struct type *row, *const *row##_link = __start_wisp_##type; \
	     row##_link < __stop_wisp_##type && (row = *row##_link); row##_link++)

#endif
