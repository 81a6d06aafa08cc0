/* SPDX-License-Identifier: MIT */
/* How LTTng's XML spells the model's enums, for reading and for writing. */
#ifndef WISP_CTL_XML_WORDS_H
#define WISP_CTL_XML_WORDS_H

/* A table ends with an empty row. A value is written as its first word. */
struct xml_word {
	const char *text;
	int value;
};

extern const struct xml_word domain_words[], kind_words[], overwrite_words[], level_words[];

enum level_type {
	LEVELS_ALL,
	LEVELS_RANGE,
	LEVELS_SINGLE
};

/* NULL if there is none. */
const char *word_of(const struct xml_word *words, int value);

#endif
