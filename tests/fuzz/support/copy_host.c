// SPDX-License-Identifier: MIT
#include "tests/fuzz/support/copy_host.h"

#include <arpa/inet.h>

#include "tests/fuzz/fuzz.h"

u64 wisp_host_fact(struct wisp_fetch *fetch, enum wisp_fact fact)
{
	require(fact < WISP_FACT_COUNT);
	return fact;
}

void wisp_host_procname(struct wisp_fetch *fetch, u8 *to)
{
	memset(to, 'p', WISP_COMM_SIZE);
}

u32 wisp_host_stack(struct wisp_fetch *fetch, bool user, u8 *to)
{
	memset(to, 's', WISP_STACK_MAX * sizeof(u64));
	return WISP_STACK_MAX;
}

void wisp_host_note_code(struct wisp_fetch *fetch, u64 address)
{
}

/* Memory repeats, so that strings can be long. Addresses that end in 0xff fault. */
bool wisp_host_read(struct wisp_fetch *fetch, void *to, u64 address, u32 size)
{
	const struct cursor *memory = fetch->host;

	if (!memory->left || (u8)address == 0xff)
		return false;
	for (u32 done = 0, part; done < size; done += part) {
		size_t at = (address + done) % memory->left;

		part = min(memory->left - at, size - done);
		memcpy((u8 *)to + done, memory->at + at, part);
	}
	return true;
}

long wisp_host_read_string(struct wisp_fetch *fetch, char *to, u64 address, u32 size)
{
	return wisp_host_read(fetch, to, address, size) ? (long)strnlen(to, size) : -EFAULT;
}

void wisp_host_show_ip(char *to, const void *address, bool version6)
{
	inet_ntop(version6 ? AF_INET6 : AF_INET, address, to, INET6_ADDRSTRLEN);
}

void run_recipe(const struct wisp_recipe *recipe, const struct ctf_schema *schema,
		struct cursor memory)
{
	static const unsigned long nobody[WISP_TIDS_MAX / (8 * sizeof(long))];
	static u8 output[WISP_OUTPUT_MAX + WISP_FETCH_SLACK];
	struct wisp_fetch fetch = { .host = &memory };
	struct cursor record = memory;
	struct wisp_fetch_needs needs;
	autofree u8 *raw = NULL;
	u8 *end;

	require(!wisp_recipe_verify(recipe, recipe->size, &needs));
	fetch.raw_size = max(needs.input, min(memory.left, WISP_RAW_MAX));
	fetch.raw = raw = take_bytes(&record, fetch.raw_size + WISP_FETCH_SLACK);
	require(!wisp_recipe_concerns(recipe, raw, nobody));
	if (wisp_recipe_filter(recipe))
		wisp_recipe_passes(recipe, &fetch, output);
	fetch.limit = output + WISP_OUTPUT_MAX;
	end = wisp_fetch_run(&fetch, recipe->steps, output);
	require(needs.varies ? !end || end <= fetch.limit : end == output + needs.output);
	if (!end || !schema)
		return;
	record = cursor_over(output, end - output);
	ctf_schema_skip(schema, &record);
	require(!record.failed && !record.left);
}
