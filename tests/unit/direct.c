// SPDX-License-Identifier: MIT
/* Packets of any size and alignment come back whole, whichever way each was written. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "consumerd/sink/direct.h"

#define POOL_SIZE (1 << 16)
#define ROUNDS 60

struct written {
	struct ctf_stream stream;
	VECTOR(struct ctf_packet) packets;
	u8 pool[POOL_SIZE] __aligned(4096);
	uint64_t seed;
};

static void add_packet(struct written *written)
{
	size_t start = random_below(&written->seed, POOL_SIZE / 2);
	size_t size = random_below(&written->seed, 2 << random_below(&written->seed, 15));
	struct ctf_packet packet = { { .sequence = written->packets.count } };

	packet.records = written->pool + (random_below(&written->seed, 4) ? start : start & -4096);
	packet.size = size;
	ctf_packet_finish(&packet);
	*vector_add(&written->packets) = packet;
}

static int write_some(struct written *written)
{
	u32 first = written->packets.count;
	u32 count = 1 + random_below(&written->seed, CTF_DIRECT_PACKETS_MAX);

	for (u32 i = 0; i < count; i++)
		add_packet(written);
	if (count == 1)
		return ctf_stream_append(&written->stream, &written->packets.items[first]);
	return ctf_stream_append_direct(&written->stream, &written->packets.items[first], count);
}

static void check_file(const struct written *written, const u8 *at)
{
	vector_for_each(packet, &written->packets) {
		const u8 *end = at + packet->header.packet_bits / 8;

		assert_memory_equal(at, &packet->header, sizeof(packet->header));
		if (packet->size)
			assert_memory_equal(at + sizeof(packet->header), packet->records,
					    packet->size);
		for (at += packet->header.content_bits / 8; at < end; at++)
			assert_int_equal(*at, 0);
	}
}

static void packets_come_back_whole_and_padded_with_zeros(void **state)
{
	static struct written written = { .seed = 7 };
	struct ctf_packet_header last;
	int fd = open("/var/tmp", O_RDWR | O_TMPFILE, 0600);

	if (fd < 0 || fcntl(fd, F_SETFL, O_DIRECT) || fcntl(fd, F_SETFL, 0)) {
		print_message("/var/tmp takes no direct I/O\n");
		skip();
	}
	written.stream = (struct ctf_stream){ .name = "", .fd = fd };
	for (size_t i = 0; i < POOL_SIZE; i++)
		written.pool[i] = 1 + random_below(&written.seed, 255);
	for (int round = 0; round < ROUNDS; round++)
		assert_int_equal(write_some(&written), 0);
	assert_int_equal(lseek(fd, 0, SEEK_END), written.stream.size);
	assert_int_equal(ctf_stream_repair(fd, &last), written.packets.count);
	check_file(&written, mmap(NULL, written.stream.size, PROT_READ, MAP_SHARED, fd, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_come_back_whole_and_padded_with_zeros),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
