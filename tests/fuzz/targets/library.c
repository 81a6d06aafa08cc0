// SPDX-License-Identifier: MIT
/*
 * The list of fields of a probe that is made at run time, then the rules that a daemon publishes.
 * The probe fires into the real library, which returns and keeps errno.
 * Covers: ust/route ust/filter ust/dynamic core/rule
 */
#include <signal.h>

#include <wisp/dynamic.h>

#include "tests/fuzz/fuzz.h"
#include "ust/process.h"

static struct wisp_rules rules;

static void publish(struct cursor input)
{
	struct wisp_rule_set *set = &rules.copies[++rules.sequence & 1];
	struct wisp_shm_channel *channel = set->channels;
	size_t cleared = 64 * KIB;

	*channel = (struct wisp_shm_channel){ .serial = 1,
					      .geometry = { .cpus = 64,
							    .levels = 1,
							    .subbuf_shift = WISP_SUBBUF_SHIFT_MIN,
							    .subbuf_count = WISP_SUBBUF_COUNT_MIN,
							    .overwrite = true } };
	channel->first_rule = cursor_get(&input, u32);
	channel->rule_count = cursor_get(&input, u8);
	memcpy(memset(set->heap, 0, cleared), input.at, min(input.left, cleared));
	process_get()->rules[WISP_ROOT_DAEMON] = &rules;
	wisp_generation_bump(&process->page->generation);
}

void fuzz(struct cursor input)
{
	static const char text[] = "some words";
	union wisp_argument arguments[2 * WISP_FIELDS_MAX], *next = arguments;
	autofree char *fields = take_string(&input);
	struct wisp_probe *probe;
	int error = wisp_probe_define("shop:order", fields, WISP_INFO, &probe);

	/* The library frees nothing, so libFuzzer is asked to end, and is then started again. */
	if (error == -ENOMEM)
		raise(SIGUSR1);
	if (error)
		return;
	for (char *rest = fields, *field; (field = strtok_r(NULL, ",", &rest));) {
		field += strspn(field, " \t\n");
		next++->address = text;
		if (string_after(field, "text") || string_after(field, "bytes"))
			next++->integer = sizeof(text);
	}
	publish(input);
	errno = EDOM;
	wisp_probe_fire(probe, arguments);
	require(errno == EDOM);
}
