/* SPDX-License-Identifier: MIT */
/*
 * Compresses packets, in one format for the wire and the disk: columns.h's transform, then zstd. A
 * compressed packet keeps its CTF header, whose packet size is then less than its content size. So
 * it is written, amended, repaired and skipped like any other, and a stream may mix both sorts.
 */
#ifndef WISP_COMMON_CTF_COMPRESS_PACK_H
#define WISP_COMMON_CTF_COMPRESS_PACK_H

#include "common/base/units.h"
#include "common/ctf/compress/columns.h"
#include "common/ctf/packet.h"

/* Nothing larger is compressed, and nothing is allowed to expand past it. */
#define PACK_BYTES_MAX (32 * MIB)

enum pack_effort {
	PACK_NOT,
	PACK_QUICKLY,
	PACK_WELL,
};

static inline bool packet_is_packed(const struct ctf_packet_header *header)
{
	return header->content_bits > header->packet_bits;
}

/* @packet itself unless it shrinks. Otherwise the bytes last until this thread packs again. */
struct ctf_packet packet_pack(const struct ctf_packet *packet, const struct record_types *types,
			      enum pack_effort effort);

/* Memory for unpacking. Zeroed is empty. */
struct unpacker {
	struct ZSTD_DCtx_s *zstd;
	struct text columns;
	struct text records;
};

void unpacker_free(struct unpacker *unpacker);
#define autounpacker __attribute__((cleanup(unpacker_free)))

/* Fails if data that expands to @size bytes is over the limit. */
int pack_check_size(u64 size);

/* Appends @size bytes of records to @records, with COLUMNS_SLACK behind them. */
int records_unpack(struct unpacker *unpacker, struct text *records, struct cursor packed, u64 size);
/* Makes @packet plain, if it is not. Its records are then the unpacker's. */
int packet_unpack(struct unpacker *unpacker, struct ctf_packet *packet);

/* For what is not records: both append to @to. */
void bytes_pack(struct text *to, const void *bytes, size_t size);
int bytes_unpack(struct unpacker *unpacker, struct text *to, struct cursor packed);

#endif
