/* SPDX-License-Identifier: MIT */
/* How LTTng's XML spells what wisp's JSON does, for reading and for writing. */
#ifndef WISP_CTL_XML_WORDS_H
#define WISP_CTL_XML_WORDS_H

#include "core/port.h"

/* Each table ends with an empty row. */
struct word {
	const char *xml;
	const char *json;
	s64 scale; /* for a number: JSON's value for 1 in XML */
};

extern const struct word domain_words[], kind_words[], channel_numbers[];
/* Settings that LTTng lacks. They are written only when used, so that it can load other files. */
extern const struct word retention_numbers[];

/* NULL if there is none. XML's words match in either case. */
const char *word_for_xml(const struct word *words, const char *json);
const char *word_for_json(const struct word *words, const char *xml);

#endif
