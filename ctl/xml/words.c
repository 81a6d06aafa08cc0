// SPDX-License-Identifier: MIT
#include "ctl/xml/words.h"

#include <strings.h>

#include "common/base/text.h"
#include "common/base/units.h"

const struct word domain_words[] = {
	{ "KERNEL", "kernel" },
	{ "UST", "user" },
	{ "WISP_COUNTERS", "counters" },
	{},
};

const struct word kind_words[] = {
	{ "TRACEPOINT", "tracepoint" },	 { "ALL", "tracepoint" },
	{ "SYSCALL", "syscall" },	 { "PROBE", "kprobe" },
	{ "KPROBE", "kprobe" },		 { "FUNCTION", "function" },
	{ "KRETPROBE", "function" },	 { "USERSPACE_PROBE", "userspace-probe" },
	{ "WISP_PROBE", "probe" },	 { "WISP_PROFILE", "profile" },
	{ "WISP_COUNTERS", "counters" }, {},
};

const struct word channel_numbers[] = {
	{ "subbuffer_size", "subbuf_size", 1 },
	{ "subbuffer_count", "subbuf_count", 1 },
	{ "switch_timer_interval", "switch_timer_ns", MICROSECOND },
	{ "read_timer_interval", "read_timer_ns", MICROSECOND },
	{ "blocking_timeout", "blocking_timeout_ns", MICROSECOND },
	{ "tracefile_size", "tracefile_size", 1 },
	{ "tracefile_count", "tracefile_count", 1 },
	{},
};

const struct word retention_numbers[] = {
	{ "wisp_keep_bytes", "keep_size", 1 },
	{ "wisp_keep_us", "keep_age_ns", MICROSECOND },
	{},
};

const char *word_for_xml(const struct word *words, const char *json)
{
	while (words->xml && !string_is(words->json, json))
		words++;
	return words->xml;
}

const char *word_for_json(const struct word *words, const char *xml)
{
	while (words->xml && strcasecmp(words->xml, xml))
		words++;
	return words->json;
}
