// SPDX-License-Identifier: MIT
/* Packing is reversible for any records, and unpacking survives any bytes. */
#include "tests/unit/unit.h"

#include "common/ctf/compress/pack.h"
#include "core/ring.h"

#define TYPES 5
#define ROUNDS 300

struct sample {
	struct ctf_schema *schemas[TYPES + 1]; /* the last is the contexts' */
	struct record_types types;
	struct text records;
	uint64_t seed;
};

static const struct ctf_schema *find_type(void *sample, u16 id)
{
	return id % 1000 || id / 1000 >= TYPES ? NULL :
						 ((struct sample *)sample)->schemas[id / 1000];
}

static struct ctf_schema *random_schema(uint64_t *seed)
{
	struct ctf_schema *schema = ctf_schema_new("any");

	for (int left = random_below(seed, 6); left; left--) {
		u16 size = 1 << random_below(seed, 4);
		int shape = random_below(seed, 8);

		if (shape == 0)
			ctf_add_string(schema, "text");
		else if (shape == 1)
			ctf_add(schema, "array", WISP_ARRAY_OF(size, random_below(seed, 4)));
		else if (shape <= 3)
			ctf_add(schema, "list",
				WISP_SEQUENCE_OF(shape == 2 ? size : WISP_STRINGS, size));
		else
			ctf_add_scalar(schema, "number", size);
	}
	return schema;
}

static u64 below(struct sample *sample, u64 bound)
{
	return random_below(&sample->seed, bound);
}

/* Mostly small, so that there is something to gain, and sometimes at the edges. */
static u64 random_value(struct sample *sample)
{
	u64 values[] = { 0, 1, 2, 3, -1, 1ULL << below(sample, 64), sample->seed };

	return values[below(sample, ARRAY_SIZE(values))];
}

static void add_fields(struct sample *sample, const struct ctf_schema *schema)
{
	u64 length = 0;

	vector_for_each(field, &schema->fields) {
		bool is_length = field + 1 < schema->fields.items + schema->fields.count &&
				 field[1].type.shape == WISP_SHAPE_SEQUENCE;
		u64 count = field->type.shape == WISP_SHAPE_SEQUENCE ? length :
			    field->type.shape == WISP_SHAPE_ARRAY    ? field->type.count :
								       1;

		while (count--) {
			const char *word = &"words"[below(sample, 6)];
			u64 value = is_length ? length = below(sample, 4) : random_value(sample);

			if (field->type.shape == WISP_SHAPE_STRING ||
			    field->type.scalar == WISP_STRINGS)
				text_add(&sample->records, word, strlen(word) + 1);
			else
				text_add(&sample->records, &value,
					 field->type.scalar & WISP_SCALAR_SIZE);
		}
	}
}

static void sample_make(struct sample *sample, u64 seed)
{
	*sample = (struct sample){ .seed = seed };
	for (int i = 0; i <= TYPES; i++)
		sample->schemas[i] = random_schema(&sample->seed);
	sample->types = (struct record_types){ seed % 2 ? sample->schemas[TYPES] : NULL, find_type,
					       sample };
	for (int left = 1 + below(sample, 2000); left; left--) {
		struct wisp_long_header header = { WISP_LONG_HEADER, 1000 * below(sample, TYPES),
						   random_value(sample) };

		if (below(sample, 10))
			text_add(&sample->records, (u8 *)&header + sizeof(u16),
				 WISP_SHORT_HEADER_SIZE);
		else
			text_add(&sample->records, &header, sizeof(header));
		if (sample->types.contexts)
			add_fields(sample, sample->types.contexts);
		add_fields(sample, find_type(sample, header.id));
	}
}

static void sample_free(struct sample *sample)
{
	for (int i = 0; i <= TYPES; i++)
		ctf_schema_free(sample->schemas[i]);
	text_free(&sample->records);
}

static void split(struct sample *sample, struct text *columns)
{
	struct splitter *splitter = splitter_new();
	size_t parts = columns_split(splitter, &sample->types, sample->records.bytes,
				     sample->records.length);

	assert_true(parts > 0);
	for (size_t i = 0; i < parts; i++)
		text_add(columns, columns_part(splitter, i).at, columns_part(splitter, i).left);
	memset(text_reserve(columns, COLUMNS_SLACK), 0xff, COLUMNS_SLACK);
	splitter_free(splitter);
}

static void joining_undoes_splitting_and_stays_in_its_buffer(void **state)
{
	for (u64 seed = 0; seed < ROUNDS; seed++) {
		autotext struct text columns = {};
		autofree u8 *joined = NULL;
		struct sample sample;
		size_t size;

		sample_make(&sample, seed);
		size = sample.records.length;
		joined = zalloc(size + COLUMNS_SLACK + 1);
		split(&sample, &columns);
		assert_true(columns_join(cursor_over(columns.bytes, columns.length), joined, size));
		assert_memory_equal(joined, sample.records.bytes, size);
		assert_false(
			columns_join(cursor_over(columns.bytes, columns.length), joined, size - 1));

		joined[size + COLUMNS_SLACK] = 'x';
		for (int i = 0; i < 20; i++) {
			columns.bytes[below(&sample,
					    i % 2 ? columns.length : min(columns.length, 60))] =
				random_value(&sample);
			columns_join(cursor_over(columns.bytes, columns.length), joined, size);
		}
		assert_int_equal(joined[size + COLUMNS_SLACK], 'x');
		sample_free(&sample);
	}
}

static void any_bytes_come_back_at_any_effort(void **state)
{
	autounpacker struct unpacker unpacker = {};
	int shrunk = 0;

	for (u64 seed = 0; seed < ROUNDS; seed++) {
		struct ctf_packet plain, packet;
		struct sample sample;

		sample_make(&sample, seed);
		if (seed % 4 == 0)
			sample.records.bytes[below(&sample, sample.records.length)] ^= 0x55;
		if (seed % 5 == 0)
			sample.records.length -= below(&sample, 5);
		plain = (struct ctf_packet){ { .sequence = seed },
					     sample.records.bytes,
					     sample.records.length };
		ctf_packet_finish(&plain);
		packet = packet_pack(&plain, &sample.types, seed % 3);
		assert_true(packet.size <= plain.size);
		shrunk += packet_is_packed(&packet.header);
		assert_int_equal(packet_unpack(&unpacker, &packet), 0);
		assert_memory_equal(&packet.header, &plain.header, sizeof(plain.header));
		assert_memory_equal(packet.records, plain.records, plain.size);
		sample_free(&sample);
	}
	assert_in_range(shrunk, ROUNDS / 2, 2 * ROUNDS / 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(joining_undoes_splitting_and_stays_in_its_buffer),
		cmocka_unit_test(any_bytes_come_back_at_any_effort),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
