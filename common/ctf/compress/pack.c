// SPDX-License-Identifier: MIT
#include "common/ctf/compress/pack.h"

#include <pthread.h>
#include <zstd.h>

#include "common/base/error.h"

#define RECORD_BYTES_MIN 64 /* fewer never shrink */
#define OWN_BLOCK_BYTES 512 /* a column this long pays for a code table of its own */

enum method {
	METHOD_RECORDS = 1,
	METHOD_COLUMNS,
};

static const int zstd_levels[] = { [PACK_QUICKLY] = -4, [PACK_WELL] = 1 };

struct packer {
	ZSTD_CCtx *zstd;
	struct splitter *splitter;
	struct text packed;
};

static pthread_key_t packer_key;

static void packer_free(void *opaque)
{
	struct packer *packer = opaque;

	ZSTD_freeCCtx(packer->zstd);
	splitter_free(packer->splitter);
	text_free(&packer->packed);
	free(packer);
}

static void make_packer_key(void)
{
	pthread_key_create(&packer_key, packer_free);
}

static struct packer *packer_of_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct packer *packer;

	pthread_once(&once, make_packer_key);
	packer = pthread_getspecific(packer_key);
	if (!packer) {
		packer = copy_of(&(struct packer){ ZSTD_createCCtx(), splitter_new() },
				 sizeof(*packer));
		ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, true);
		pthread_setspecific(packer_key, packer);
	}
	return packer;
}

static ZSTD_CCtx *start_frame(struct packer *packer, enum pack_effort effort)
{
	ZSTD_CCtx_reset(packer->zstd, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, zstd_levels[effort]);
	return packer->zstd;
}

/* False if @out is full. */
static bool feed(ZSTD_CCtx *zstd, ZSTD_outBuffer *out, struct cursor bytes, ZSTD_EndDirective then)
{
	ZSTD_inBuffer in = { bytes.at, bytes.left };
	size_t pending = ZSTD_compressStream2(zstd, out, &in, then);

	return !ZSTD_isError(pending) && in.pos == in.size && (!pending || then == ZSTD_e_continue);
}

static bool feed_columns(struct packer *packer, ZSTD_outBuffer *out, size_t parts)
{
	for (size_t i = 0; i + 1 < parts; i++) {
		struct cursor part = columns_part(packer->splitter, i);
		bool ends_block = max(part.left, columns_part(packer->splitter, i + 1).left) >=
				  OWN_BLOCK_BYTES;

		if (!feed(packer->zstd, out, part, ends_block ? ZSTD_e_flush : ZSTD_e_continue))
			return false;
	}
	return feed(packer->zstd, out, columns_part(packer->splitter, parts - 1), ZSTD_e_end);
}

static bool pack_records(struct packer *packer, ZSTD_outBuffer *out,
			 const struct ctf_packet *packet, const struct record_types *types)
{
	size_t parts = columns_split(packer->splitter, types, packet->records, packet->size);
	size_t size = 0;
	u8 *method = (u8 *)out->dst + out->pos++;

	for (size_t i = 0; i < parts; i++)
		size += columns_part(packer->splitter, i).left;
	*method = parts && size <= packet->size ? METHOD_COLUMNS : METHOD_RECORDS;
	if (*method == METHOD_RECORDS)
		return feed(packer->zstd, out, cursor_over(packet->records, packet->size),
			    ZSTD_e_end);
	ZSTD_CCtx_setPledgedSrcSize(packer->zstd, size);
	return feed_columns(packer, out, parts);
}

struct ctf_packet packet_pack(const struct ctf_packet *packet, const struct record_types *types,
			      enum pack_effort effort)
{
	struct ctf_packet packed = *packet;
	struct packer *packer;
	ZSTD_outBuffer out;

	if (effort == PACK_NOT || packet->size < RECORD_BYTES_MIN || packet->size > PACK_BYTES_MAX)
		return packed;
	packer = packer_of_thread();
	out = (ZSTD_outBuffer){ text_reserve(&packer->packed, packet->size), packet->size - 1 };
	start_frame(packer, effort);
	if (pack_records(packer, &out, packet, types)) {
		packed.records = out.dst;
		packed.size = out.pos;
		packed.header.packet_bits = 8 * (sizeof(packed.header) + packed.size);
	}
	return packed;
}

void bytes_pack(struct text *to, const void *bytes, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	size_t packed = ZSTD_compress2(start_frame(packer_of_thread(), PACK_WELL),
				       text_reserve(to, room), room, bytes, size);

	/* With that much room, only an allocation can fail. */
	if (ZSTD_isError(packed)) {
		complain("cannot compress: %s", ZSTD_getErrorName(packed));
		abort();
	}
	to->length += packed;
}

void unpacker_free(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(steal(unpacker->zstd));
	text_free(&unpacker->columns);
	text_free(&unpacker->records);
}

int pack_check_size(u64 size)
{
	if (size > PACK_BYTES_MAX)
		return fail(-EFBIG, "compressed data would expand to %s, over the limit of %s",
			    show_size(size).text, show_size(PACK_BYTES_MAX).text);
	return 0;
}

/* In one call, zstd needs no window and cannot write more than the size that was checked. */
int bytes_unpack(struct unpacker *unpacker, struct text *to, struct cursor packed)
{
	struct cursor start = packed;
	size_t got;
	char *place;
	u64 size;

	/* zstd would also take skippable frames, and hand old formats to its old decoders. */
	if (cursor_get(&start, u32) != ZSTD_MAGICNUMBER)
		return fail(-EBADMSG, "compressed data is damaged: no zstd frame starts it");
	size = ZSTD_getFrameContentSize(packed.at, packed.left);
	if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
		return fail(-EBADMSG, "compressed data does not say its size");
	if (pack_check_size(size))
		return -EFBIG;
	if (ZSTD_findFrameCompressedSize(packed.at, packed.left) != packed.left)
		return fail(-EBADMSG, "compressed data is damaged: it is not one whole zstd frame");
	unpacker->zstd = unpacker->zstd ?: ZSTD_createDCtx();
	place = text_reserve(to, size + COLUMNS_SLACK);
	got = ZSTD_decompressDCtx(unpacker->zstd, place, size, packed.at, packed.left);
	if (got != size)
		return fail(-EBADMSG, "compressed data is damaged: %s", ZSTD_getErrorName(got));
	memset(place + size, 0, COLUMNS_SLACK);
	to->length += size;
	return 0;
}

int records_unpack(struct unpacker *unpacker, struct text *records, struct cursor packed, u64 size)
{
	struct text *columns = &unpacker->columns;
	u8 method = cursor_get(&packed, u8);
	size_t end = records->length + size;
	int error;

	columns->length = 0;
	error = pack_check_size(size) ?:
			bytes_unpack(unpacker, method == METHOD_RECORDS ? records : columns,
				     packed);
	if (error)
		return error;
	if (method == METHOD_COLUMNS &&
	    columns_join(cursor_over(columns->bytes, columns->length),
			 text_reserve(records, size + COLUMNS_SLACK), size))
		records->length = end;
	if (records->length != end)
		return fail(-EBADMSG, "a compressed packet does not hold the %llu bytes it claims",
			    size);
	return 0;
}

int packet_unpack(struct unpacker *unpacker, struct ctf_packet *packet)
{
	int error;

	if (!packet_is_packed(&packet->header))
		return 0;
	unpacker->records.length = 0;
	error = records_unpack(unpacker, &unpacker->records,
			       cursor_over(packet->records, packet->size),
			       packet->header.content_bits / 8 - sizeof(packet->header));
	if (error)
		return error;
	packet->records = unpacker->records.bytes;
	packet->size = unpacker->records.length;
	ctf_packet_finish(packet);
	return 0;
}
