// SPDX-License-Identifier: MIT
/*
 * The sink for wisp:// URLs. Each operation appends a frame to the spool on the local disk, and the
 * sender's thread uploads it. So a drainer never waits for the network.
 *
 * Once the spool is at its size limit, records are counted as lost. Metadata, a stream's opening
 * packets and the ends of chunks may use a reserve beyond it, so that those counts can be sent.
 */
#include <sys/utsname.h>

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/path.h"
#include "consumerd/drain/compress.h"
#include "consumerd/session/session.h"
#include "consumerd/sink/network/sender.h"

#define BOUND_DEFAULT GIB
#define RESERVE (16 * MIB)
#define BACKLOG MIB
#define PLAIN_BACKLOG_MAX (64 * MIB)
#define PLAIN_SPOOL_SHARE 4

struct spooled_metadata {
	struct text frame;
	u64 position; /* in the spool, at or before its latest copy */
};

struct network {
	struct sender *sender;
	u64 bound;
	const json_t *compress; /* true, false, or NULL for when it is needed */
	bool has_chunks;

	pthread_mutex_t lock;
	struct map metadata; /* the current chunk's, by folder, in case the collector loses it */
};

struct network_stream {
	struct output *output;
	struct buffer *buffer;
	char *path;
	u64 packets;
	struct headroom headroom;
	struct ctf_packet unsent_count; /* no magic number if the latest count was spooled */
};

static bool takes(const struct output *output)
{
	return is_collector_url(output->url);
}

/* The URL's last name is the folder to ask for. The collector decides the host's. */
static json_t *manifest_of(const struct output *output, const char *id)
{
	const char *slash = strrchr(output->url + strlen(WIRE_SCHEME), '/');
	struct utsname host = {};

	uname(&host);
	return json_pack("{ss,so,ss,ss,ss,sO}", "id", id, "host", json_text(host.nodename), "name",
			 slash && slash[1] ? slash + 1 : output->session->name, "session",
			 output->session->name, "url", output->url, "options", output->options);
}

static char *new_id(void)
{
	autofree char *date = path_date();

	return string_printf("%s-%08x", date, arc4random());
}

static int open_network(struct output *output)
{
	ACT_AS(&output->owner);
	autofree char *id = new_id();
	autofree char *fallback = string_printf("/var/tmp/wisp-spool-%u", output->owner.uid);
	autofree char *path =
		string_printf("%s/%s-%s", json_get_string(output->options, "spool") ?: fallback,
			      output->session->name, id);
	json_auto_t *manifest = manifest_of(output, id);
	struct network network = {
		.bound = (u64)max(json_get_integer(output->options, "spool_size"), 0) ?:
											BOUND_DEFAULT,
		.compress = json_object_get(output->options, "compress"),
	};
	struct spool *spool;
	int error = path_check_name("folder's name", json_get_string(manifest, "name")) ?:
			    spool_create(path, manifest, &spool);

	if (error)
		return error;
	error = sender_start(spool, &output->owner, &output->session->clock, &network.sender);
	if (error) {
		spool_delete(spool);
		spool_free(spool);
		return error;
	}
	output->spool = spool->path;
	output->state = copy_of(&network, sizeof(network));
	return 0;
}

static void forget_metadata(struct network *network)
{
	GUARD(&network->lock);

	map_for_each(struct spooled_metadata, metadata, &network->metadata)
		text_free(&metadata->frame);
	map_free(&network->metadata);
}

static int spool_metadata(struct network *network, struct spooled_metadata *metadata)
{
	metadata->position = smp_load_acquire(&network->sender->spool->end);
	return spool_append(network->sender->spool, FRAME_METADATA,
			    &(struct iovec){ metadata->frame.bytes, metadata->frame.length }, 1,
			    network->bound + RESERVE);
}

/* A collector that lost its disk gets only the spool's last files, so they need metadata too. */
static void repeat_metadata(struct network *network)
{
	GUARD(&network->lock);

	map_for_each(struct spooled_metadata, metadata, &network->metadata)
		if (metadata->position < spool_last(network->sender->spool))
			spool_metadata(network, metadata);
}

static void close_network(struct output *output, json_t *result)
{
	ACT_AS(&output->owner);
	struct network *network = output->state;
	bool is_chunk = !network->has_chunks && !output->for_snapshots;

	repeat_metadata(network);
	if (spool_end(network->sender->spool, is_chunk, output->incomplete))
		json_array_append_new(json_get_array(result, "notes"), json_text(failure()));
	sender_release(network->sender);
	forget_metadata(network);
	free(network);
}

/* The metadata describes the clock, so this is also when that may have been set anew. */
static void follow_clock(struct sender *sender, const struct ctf_clock *clock)
{
	GUARD(&sender->lock);

	sender->clock = *clock;
}

static int store_metadata(struct output *output, const char *folder, const void *text, size_t size)
{
	ACT_AS(&output->owner);
	struct network *network = output->state;
	GUARD(&network->lock);
	struct spooled_metadata *metadata =
		map_get_string(&network->metadata, folder, struct spooled_metadata);

	if (size > PACK_BYTES_MAX)
		return fail(-EFBIG, "the metadata is too large to stream");
	follow_clock(network->sender, &output->session->clock);
	metadata->frame.length = 0;
	text_add(&metadata->frame, folder, strlen(folder) + 1);
	bytes_pack(&metadata->frame, text, size);
	return spool_metadata(network, metadata);
}

static void resend_metadata(struct output *output)
{
	struct network *network = output->state;
	GUARD(&network->lock);

	session_note(output->session,
		     "the collector at %s has lost the start of this trace; the rest goes on",
		     network->sender->address.shown);
	map_for_each(struct spooled_metadata, metadata, &network->metadata)
		if (spool_metadata(network, metadata))
			WRITE_ONCE(network->sender->collector_lost_data, true);
}

static int stream_open(struct output *output, const char *folder, const char *name,
		       struct buffer *buffer, void **result)
{
	struct network_stream stream = { output, buffer, string_printf("%s/%s", folder, name) };

	*result = copy_of(&stream, sizeof(stream));
	return 0;
}

static int spool_packet(struct network_stream *stream, const struct ctf_packet *packet, u64 bound)
{
	struct network *network = stream->output->state;
	struct iovec parts[] = { { stream->path, strlen(stream->path) + 1 },
				 { &stream->buffer->channel->files,
				   sizeof(struct ctf_file_limits) },
				 { (void *)&packet->header, sizeof(packet->header) },
				 { (void *)packet->records, packet->size } };

	return spool_append(network->sender->spool, FRAME_PACKET, parts, ARRAY_SIZE(parts), bound);
}

/*
 * If so, compressing less would only lengthen the queue. But a queue is better than losing events
 * in the rings, so unless writers block, half of the spool may fill first.
 */
static bool link_is_the_bottleneck(const struct network *network,
				   const struct network_stream *stream)
{
	bool writers_wait = stream->buffer->channel->blocking_timeout_ns;

	return spool_waiting(network->sender->spool) >
	       (writers_wait ? BACKLOG : network->bound / 2);
}

/* Compressing costs the traced host more than sending, so it is for a link or a spool in need. */
static bool should_compress(struct network *network, const struct ctf_packet *packet)
{
	struct sender *sender = network->sender;
	u64 delivered = READ_ONCE(sender->delivered), now = now_ns(CLOCK_MONOTONIC);
	u64 queued = smp_load_acquire(&sender->spool->end) - delivered;

	if (json_is_boolean(network->compress))
		return json_is_true(network->compress);
	if (!READ_ONCE(sender->connected) || READ_ONCE(sender->stored_compressed))
		return true;
	return !gauge_allows_plain(&sender->gauge, packet->size, queued, now) ||
	       queued > PLAIN_BACKLOG_MAX ||
	       spool_waiting(sender->spool) + packet->size > network->bound / PLAIN_SPOOL_SHARE;
}

/* A stream's opening packets may use the reserve, since losses are counted from them. */
static int spool_within_bounds(struct network_stream *stream, const struct ctf_packet *packet)
{
	struct network *network = stream->output->state;
	struct spool *spool = network->sender->spool;

	if (!packet->size && stream->packets < CTF_OPENING_PACKETS)
		return spool_packet(stream, packet, network->bound + RESERVE);
	if (headroom_take(&stream->headroom, spool->folder, sizeof(packet->header) + packet->size))
		return fail(-ENOSPC, "cannot write in the spool '%s': %s", spool->path,
			    strerror(ENOSPC));
	return spool_packet(stream, packet, network->bound);
}

static int stream_put(void *opaque, const struct ctf_packet *packet)
{
	struct network_stream *stream = opaque;
	struct output *output = stream->output;
	struct network *network = output->state;
	struct ctf_packet packed = *packet;
	ACT_AS(&output->owner);
	int error;

	if (__atomic_exchange_n(&network->sender->collector_lost_data, false, __ATOMIC_RELAXED))
		resend_metadata(output);
	if (packet->size && should_compress(network, packet))
		packed = compress_packet(stream->buffer, packet,
					 link_is_the_bottleneck(network, stream));
	if (packet->size > PACK_BYTES_MAX)
		error = fail(-EMSGSIZE,
			     "a packet was over the %s that can be streamed; lower "
			     "--subbuf-size",
			     show_size(PACK_BYTES_MAX).text);
	else
		error = spool_within_bounds(stream, &packed);
	if (error) {
		session_note(output->session, "%s%s", failure(),
			     error == -ENOBUFS ? "; a larger --spool-size bridges more" : "");
		return error;
	}
	stream->packets++;
	stream->unsent_count.header.magic = 0;
	return 0;
}

static int stream_amend_lost(void *opaque, const struct ctf_packet *packet)
{
	((struct network_stream *)opaque)->unsent_count = *packet;
	return 0;
}

static void stream_close(void *opaque)
{
	struct network_stream *stream = opaque;
	struct network *network = stream->output->state;
	ACT_AS(&stream->output->owner);

	if (stream->unsent_count.header.magic &&
	    spool_packet(stream, &stream->unsent_count, UINT64_MAX)) {
		session_note(stream->output->session, "the trace lacks a count of losses: %s",
			     failure());
		WRITE_ONCE(stream->output->incomplete, true);
	}
	if (stream->packets)
		spool_append(network->sender->spool, FRAME_CLOSE,
			     &(struct iovec){ stream->path, strlen(stream->path) + 1 }, 1,
			     UINT64_MAX);
	free(stream->path);
	free(stream);
}

/* Better one long chunk, whose streams can count losses, than a new one that cannot begin. */
static int check_room(struct output *output)
{
	struct network *network = output->state;
	struct spool *spool = network->sender->spool;

	if (spool_waiting(spool) > network->bound + RESERVE / 2 ||
	    headroom_is_exhausted(spool->folder))
		return fail(-ENOBUFS, "the spool '%s' is too full to begin a new chunk",
			    spool->path);
	return 0;
}

static int finish(struct output *output, const char *folder, const char *const *tops)
{
	ACT_AS(&output->owner);
	struct network *network = output->state;
	bool ship = !string_is(folder, SINK_CLEARED);
	json_t *body = json_pack("{ss,s[],sb}", "folder", folder, "tops", "ship", ship);
	int error;

	for (; *tops; tops++)
		json_array_append_new(json_object_get(body, "tops"), json_string(*tops));
	repeat_metadata(network);
	error = spool_append_json(network->sender->spool, FRAME_FINISH, body,
				  network->bound + RESERVE);
	if (error)
		return error;
	network->has_chunks |= ship;
	forget_metadata(network);
	return 0;
}

static int remove_chunk(struct output *output, const char *folder)
{
	ACT_AS(&output->owner);
	struct network *network = output->state;

	return spool_append_json(network->sender->spool, FRAME_REMOVE,
				 json_pack("{ss}", "folder", folder), UINT64_MAX);
}

static void describe(struct output *output, json_t *status)
{
	json_object_set_new(status, "delivery",
			    sender_json(((struct network *)output->state)->sender));
}

TABLE_ROW(sink, network) = {
	.takes = takes,
	.open = open_network,
	.close = close_network,
	.metadata = store_metadata,
	.stream_open = stream_open,
	.stream_put = stream_put,
	.stream_amend_lost = stream_amend_lost,
	.stream_close = stream_close,
	.check_room = check_room,
	.finish = finish,
	.remove = remove_chunk,
	.describe = describe,
};
