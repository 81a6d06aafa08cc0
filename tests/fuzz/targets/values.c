// SPDX-License-Identifier: MIT
/*
 * One word, as each kind of value that people type. What is accepted is in range, and reads the
 * same after it has been shown.
 * Covers: common/base/units common/base/suggest common/base/text common/base/json
 * common/base/cpu_set common/wire/address ctl/read/trace_time
 */
#include "common/base/cpu_set.h"
#include "common/wire/address.h"
#include "ctl/read/trace_time.h"
#include "ctl/session/subject.h"
#include "tests/fuzz/fuzz.h"

static bool is_near(u64 a, u64 b)
{
	return max(a, b) - min(a, b) <= a / 19;
}

static void try_numbers(const char *word)
{
	u64 value, again;

	if (!refused(parse_number(word, UINT32_MAX, &value)))
		require(value <= UINT32_MAX && !strpbrk(word, " +-"));
	if (!refused(parse_size(word, &value)) && value < 1ULL << 62)
		require(!parse_size(show_size(value).text, &again) && is_near(value, again));
	if (!refused(parse_duration(word, SECOND, &value)) && value < 1ULL << 62)
		require(!parse_duration(show_duration(value).text, 1, &again) &&
			is_near(value, again));
}

static void try_address(const char *word)
{
	struct address address, again;

	if (!refused(check_relative_path(word)))
		require(*word != '/' && *word != '.' && !strstr(word, "/."));
	if (refused(check_scheme(word)) || refused(address_parse(word, &address)))
		return;
	require(!address_parse(address.shown, &again));
	require(string_is(again.host, address.host) && string_is(again.port, address.port));
}

static void try_cpus(const char *word)
{
	struct cpu_set set = {}, again = {};
	autofree char *list = NULL;

	if (refused(cpu_set_parse(word, &set)))
		return;
	list = cpu_set_list(&set);
	require(!cpu_set_parse(list, &again) && !memcmp(&set, &again, sizeof(set)));
}

void fuzz(struct cursor input)
{
	autofree char *word = take_string(&input);
	json_auto_t *json = json_text(word);
	int level = level_parse(word);
	u64 time;

	require(json && (refused(level) || level_parse(level_name(level)) == level));
	try_numbers(word);
	try_address(word);
	try_cpus(word);
	refused(parse_trace_time(word, &(struct trace){ .path = (char *)fuzz_folder }, &time));
}
