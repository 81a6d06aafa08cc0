// SPDX-License-Identifier: MIT
#include "ctl/xml/words.h"

#include "common/model/rule.h"

const struct xml_word domain_words[] = {
	{ "KERNEL", DOMAIN_KERNEL },
	{ "UST", DOMAIN_USER },
	{ "WISP_COUNTERS", DOMAIN_COUNTERS },
	{},
};

const struct xml_word kind_words[] = {
	{ "TRACEPOINT", RULE_TRACEPOINT },  { "ALL", RULE_TRACEPOINT },
	{ "SYSCALL", RULE_SYSCALL },	    { "PROBE", RULE_KPROBE },
	{ "KPROBE", RULE_KPROBE },	    { "FUNCTION", RULE_FUNCTION },
	{ "KRETPROBE", RULE_FUNCTION },	    { "USERSPACE_PROBE", RULE_USERSPACE_PROBE },
	{ "WISP_PROBE", RULE_PROBE },	    { "WISP_PROFILE", RULE_PROFILE },
	{ "WISP_COUNTERS", RULE_COUNTERS }, {},
};

const struct xml_word overwrite_words[] = { { "DISCARD", false }, { "OVERWRITE", true }, {} };

const struct xml_word level_words[] = {
	{ "ALL", LEVELS_ALL }, { "RANGE", LEVELS_RANGE }, { "SINGLE", LEVELS_SINGLE }, {}
};

const char *word_of(const struct xml_word *words, int value)
{
	while (words->text && words->value != value)
		words++;
	return words->text;
}
