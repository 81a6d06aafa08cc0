// SPDX-License-Identifier: MIT
/*
 * The same bytes as records, which come back whole from being packed; as a packed packet; and as
 * columns, since zstd's checksum would keep changed ones from the joiner.
 * Covers: common/ctf/compress/
 */
#include "common/ctf/compress/pack.h"
#include "tests/fuzz/fuzz.h"

static struct ctf_schema *schemas[3];

static __attribute__((constructor)) void declare_events(void)
{
	for (size_t id = 0; id < ARRAY_SIZE(schemas); id++)
		schemas[id] = ctf_schema_new("event");
	ctf_add_scalar(schemas[0], "short", sizeof(u16));
	ctf_add_string(schemas[1], "text");
	ctf_add_scalar(schemas[1], "long", sizeof(u64));
	ctf_add(schemas[2], "items", WISP_SEQUENCE_OF(sizeof(u16), sizeof(u8)));
	ctf_add(schemas[2], "words", WISP_SEQUENCE_OF(WISP_STRINGS, sizeof(u32)));
	ctf_add(schemas[2], "three", WISP_ARRAY_OF(sizeof(u8), 3));
}

static const struct ctf_schema *find(void *unused, u16 id)
{
	return id < ARRAY_SIZE(schemas) ? schemas[id] : NULL;
}

static void pack_and_unpack(struct unpacker *unpacker, struct cursor records, u16 way)
{
	struct record_types types = { way & 1 ? schemas[0] : NULL, find };
	struct ctf_packet packet = { .records = records.at, .size = records.left };

	ctf_packet_finish(&packet);
	packet = packet_pack(&packet, &types, way & 2 ? PACK_WELL : PACK_QUICKLY);
	require(packet.size <= records.left && !packet_unpack(unpacker, &packet));
	require(packet.size == records.left && !memcmp(packet.records, records.at, packet.size));
}

static void join(struct cursor input, size_t size)
{
	size_t length = input.left;
	autofree u8 *columns = take_bytes(&input, length + COLUMNS_SLACK);
	autofree u8 *records = zalloc(size + COLUMNS_SLACK);

	columns_join(cursor_over(columns, length), records, size);
}

void fuzz(struct cursor input)
{
	static struct unpacker unpacker;
	u16 size = cursor_get(&input, u16);
	autotext struct text records = {};

	pack_and_unpack(&unpacker, input, size);
	join(input, size);
	if (!refused(records_unpack(&unpacker, &records, input, size)))
		require(records.length == size);
}
