// SPDX-License-Identifier: MIT
#include "consumerd/trace.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "common/ctf/metadata.h"
#include "consumerd/buffer.h"
#include "consumerd/session.h"

struct subtrace {
	char *folder;
	const char *domain;
	u8 uuid[CTF_UUID_SIZE];
	VECTOR(char *) class_names; /* the channel of each stream class */

	pthread_mutex_t lock;
	struct text metadata;
	size_t preamble_size;
	u64 version; /* counts its declarations */
	u64 stored;  /* the version that the sink has */
};

struct stream {
	void *file;
	u32 openers; /* empty packets written at its start */
	u64 sequence;
	u64 begin; /* of its last packet */
	u64 time;  /* and where that ends */
	u64 lost;
	bool unsettled; /* the file lacks the latest loss or gap */
	bool uncounted; /* and its last packet could not be amended */
} __aligned(WISP_CACHE_LINE);

struct writer {
	struct output *output;
	struct subtrace *subtrace;
	struct buffer *buffer;
	struct tally *tallies;
	char *name;
	u32 stream_class;
	struct stream *streams;

	/* These change under the sub-trace's lock. */
	u32 declared;	   /* how many of the buffer's events are in the metadata */
	u64 metadata_need; /* the version that its packets depend on */
	s64 stored;	   /* how many of those the sink has, or -1 if not even the stream class */
};

struct trace *trace_new(struct output *output, const char *prefix)
{
	return copy_of(&(struct trace){ output, string_copy(prefix) }, sizeof(struct trace));
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	vector_for_each(subtrace, &trace->subtraces) {
		vector_for_each(name, &(*subtrace)->class_names)
			free(*name);
		free((*subtrace)->class_names.items);
		text_free(&(*subtrace)->metadata);
		free((*subtrace)->folder);
		free(*subtrace);
	}
	free(trace->subtraces.items);
	free(trace->prefix);
	free(trace);
}

int trace_finish(struct trace *trace, const char *folder)
{
	autofree VECTOR(char *) tops = {};
	int error;

	vector_for_each(subtrace, &trace->subtraces) {
		autofree char *top =
			strndup((*subtrace)->folder, strcspn((*subtrace)->folder, "/"));
		bool known = *trace->prefix;

		vector_for_each(other, &tops)
			known |= string_is(*other, top);
		if (!known)
			*vector_add(&tops) = steal(top);
	}
	vector_add(&tops);
	error = trace->output->sink->finish(trace->output, folder, (const char *const *)tops.items);
	vector_for_each(top, &tops)
		free(*top);
	return error;
}

static void declare_preamble(struct subtrace *subtrace, const struct session *session)
{
	struct ctf_trace_facts facts = {
		{}, subtrace->domain, session->name, session->clock, session->target.pid
	};
	struct text metadata = {};
	size_t preamble_size;

	memcpy(facts.uuid, subtrace->uuid, sizeof(facts.uuid));
	ctf_declare_trace(&metadata, &facts);
	preamble_size = metadata.length;
	pthread_mutex_lock(&subtrace->lock);
	text_add_string(&metadata, text_string(&subtrace->metadata) + subtrace->preamble_size);
	text_free(&subtrace->metadata);
	subtrace->metadata = metadata;
	subtrace->preamble_size = preamble_size;
	subtrace->stored = 0;
	pthread_mutex_unlock(&subtrace->lock);
}

void trace_redeclare(struct trace *trace)
{
	vector_for_each(subtrace, &trace->subtraces)
		declare_preamble(*subtrace, trace->output->session);
}

static struct subtrace *subtrace_for(struct trace *trace, const struct buffer *buffer)
{
	autofree char *folder = string_printf("%s%s", trace->prefix, buffer->spec.folder);
	struct subtrace *subtrace;

	vector_for_each(known, &trace->subtraces)
		if (string_is((*known)->folder, folder))
			return *known;
	subtrace = *vector_add(&trace->subtraces) = zalloc(sizeof(*subtrace));
	subtrace->folder = steal(folder);
	subtrace->domain = buffer->spec.domain;
	ctf_new_uuid(subtrace->uuid);
	declare_preamble(subtrace, trace->output->session);
	return subtrace;
}

static int store_metadata(struct writer *writer)
{
	struct subtrace *subtrace = writer->subtrace;
	const struct ctf_schema *event;
	int error = 0;
	u16 id;

	pthread_mutex_lock(&subtrace->lock);
	while ((event = events_in_order(&writer->buffer->events, writer->declared, &id))) {
		ctf_declare_event(&subtrace->metadata, writer->stream_class, id, event);
		writer->metadata_need = ++subtrace->version;
		writer->declared++;
	}
	if (subtrace->stored < writer->metadata_need) {
		error = writer->output->sink->metadata(writer->output, subtrace->folder,
						       subtrace->metadata.bytes,
						       subtrace->metadata.length);
		if (!error)
			subtrace->stored = subtrace->version;
	}
	if (!error)
		smp_store_release(&writer->stored, writer->declared);
	pthread_mutex_unlock(&subtrace->lock);
	return error;
}

/* Nearly always it is there already, and drainers do not meet at the lock. */
static int need_metadata(struct writer *writer)
{
	s64 stored = smp_load_acquire(&writer->stored);
	u16 id;

	if (stored >= 0 && !events_in_order(&writer->buffer->events, stored, &id))
		return 0;
	return store_metadata(writer);
}

static void tally(struct writer *writer, u32 ring, struct totals more)
{
	totals_add(&writer->tallies[buffer_group_of(writer->buffer, ring)].totals, more);
}

/* How long after the packet's beginning its first record is. */
static u64 lead_of(const struct ctf_packet *packet)
{
	struct cursor record = cursor_over(packet->records, packet->size);
	struct wisp_long_header header = {};
	u32 low = 0;

	header.escape = cursor_get(&record, u16);
	if (header.escape != WISP_LONG_HEADER) {
		cursor_copy(&record, &low, WISP_SHORT_TIME_BITS / 8);
		return (low - packet->header.begin) % (1 << WISP_SHORT_TIME_BITS);
	}
	header.id = cursor_get(&record, u16);
	header.time = cursor_get(&record, u64);
	return header.time - min(header.time, packet->header.begin);
}

/*
 * babeltrace2 merges the files of a stream by the times at which packets begin, and reverses
 * ties. So each begins over a nanosecond after the one before, though never after its first record.
 */
static void set_apart(struct ctf_packet *packet, const struct stream *stream, u64 frequency)
{
	u64 wanted = max(stream->begin + frequency / SECOND + 2, stream->time);
	u64 begin = packet->header.begin;

	if (wanted <= begin)
		return;
	packet->header.begin = packet->size ? begin + min(wanted - begin, lead_of(packet)) : wanted;
	packet->header.end = max(packet->header.end, packet->header.begin);
}

static struct ctf_packet packet_of(const struct writer *writer, u32 ring,
				   const struct ring_span *span)
{
	const struct stream *stream = &writer->streams[ring];
	struct ctf_packet packet = {
		.header = { .stream_class = writer->stream_class,
			    .stream = buffer_stream_id(writer->buffer, ring),
			    .begin = span->size ? span->begin : stream->time,
			    .end = span->size ? span->end : stream->time,
			    .sequence = stream->sequence,
			    .lost = stream->lost,
			    .cpu = ring % writer->buffer->spec.geometry.cpus },
		.records = span->bytes,
		.size = span->size,
		.count = span->count,
	};

	if (writer->buffer->channel->files.size)
		set_apart(&packet, stream, writer->buffer->channel->session->clock.frequency);
	memcpy(packet.header.uuid, writer->subtrace->uuid, CTF_UUID_SIZE);
	ctf_packet_finish(&packet);
	return packet;
}

static void move_past(struct stream *stream, const struct ctf_packet *packet)
{
	stream->sequence++;
	stream->begin = packet->header.begin;
	stream->time = packet->header.end;
}

static void tally_packet(struct writer *writer, u32 ring, const struct ctf_packet *packet)
{
	tally(writer, ring,
	      (struct totals){ .events = packet->count, .bytes = packet->header.packet_bits / 8 });
}

static int put_packet(struct writer *writer, u32 ring, const struct ctf_packet *packet)
{
	struct stream *stream = &writer->streams[ring];
	int error = writer->output->sink->stream_put(stream->file, packet);

	if (error)
		return error;
	move_past(stream, packet);
	tally_packet(writer, ring, packet);
	return 0;
}

/*
 * Readers count losses from one packet to the next, so the first has none. The second is there
 * to be amended, should the disk fill before a third fits.
 */
static int open_stream(struct writer *writer, u32 ring)
{
	struct stream *stream = &writer->streams[ring];
	int error = 0;

	if (!stream->file) {
		autofree char *name = string_printf("%s_%u", writer->name, ring);

		error = writer->output->sink->stream_open(writer->output, writer->subtrace->folder,
							  name, writer->buffer, &stream->file);
	}
	while (!error && stream->openers < CTF_OPENING_PACKETS) {
		struct ctf_packet opener = packet_of(writer, ring, &(struct ring_span){});

		opener.header.lost = 0;
		opener.header.sequence = stream->openers;
		error = put_packet(writer, ring, &opener);
		stream->openers += !error;
	}
	return error;
}

static void amend_lost(struct writer *writer, u32 ring)
{
	const struct sink *sink = writer->output->sink;
	struct stream *stream = &writer->streams[ring];
	struct ctf_packet empty = packet_of(writer, ring, &(struct ring_span){});

	stream->uncounted = stream->openers < CTF_OPENING_PACKETS || !sink->stream_amend_lost ||
			    sink->stream_amend_lost(stream->file, &empty);
}

bool writer_put(struct writer *writer, u32 ring, const struct ring_span *span)
{
	struct stream *stream = &writer->streams[ring];
	struct ctf_packet packet;
	int error;

	stream->time = stream->time ?: span->begin;
	stream->lost += span->lost + span->overwritten;
	stream->sequence += span->damaged;
	tally(writer, ring,
	      (struct totals){ .lost = span->lost + span->overwritten, .gaps = span->damaged });
	error = need_metadata(writer) ?: open_stream(writer, ring);
	packet = packet_of(writer, ring, span);
	error = error ?: put_packet(writer, ring, &packet);
	stream->unsettled = stream->uncounted = error;
	if (!error)
		return true;
	WRITE_ONCE(writer->buffer->channel->session->loss_cause, strerrordesc_np(-error));
	session_note(writer->buffer->channel->session, "events were lost in '%s/%s': %s",
		     writer->output->url, writer->subtrace->folder, strerror(-error));
	stream->lost += span->count;
	tally(writer, ring, (struct totals){ .lost = span->count, .unwritten = 1 });
	amend_lost(writer, ring);
	return false;
}

bool writer_takes_bulk(const struct writer *writer)
{
	return writer->output->sink->stream_put_bulk;
}

bool writer_put_bulk(struct writer *writer, u32 ring, const struct ring_span *spans, u32 count)
{
	struct stream *stream = &writer->streams[ring], before;
	struct ctf_packet packets[1 + WRITER_BULK_MAX];

	stream->time = stream->time ?: spans->begin;
	if (stream->unsettled || need_metadata(writer) || open_stream(writer, ring))
		return false;
	before = *stream;
	for (u32 i = 0; i <= count; i++) {
		const struct ring_span *span = i ? &spans[i - 1] : &(struct ring_span){};

		stream->lost += span->lost;
		packets[i] = packet_of(writer, ring, span);
		move_past(stream, &packets[i]);
	}
	if (writer->output->sink->stream_put_bulk(stream->file, packets, 1 + count)) {
		*stream = before;
		return false;
	}
	tally(writer, ring, (struct totals){ .lost = stream->lost - before.lost });
	for (u32 i = 0; i <= count; i++)
		tally_packet(writer, ring, &packets[i]);
	return true;
}

void writer_retry(struct writer *writer, u32 ring)
{
	if (writer->streams[ring].unsettled)
		writer_put(writer, ring, &(struct ring_span){});
}

void writer_settle(struct writer *writer)
{
	struct stream *first = &writer->streams[0];

	store_metadata(writer);
	for (u32 ring = 0; ring < wisp_ring_total(&writer->buffer->spec.geometry); ring++) {
		struct stream *stream = &writer->streams[ring];

		writer_retry(writer, ring);
		/* With no room for a new file, the first stream, made early for this, counts it. */
		if (stream->unsettled && stream->openers < CTF_OPENING_PACKETS && stream != first) {
			first->lost += stream->lost;
			stream->lost = 0;
			amend_lost(writer, 0);
		}
	}
}

struct writer *writer_open(struct trace *trace, struct buffer *buffer, struct tally *tallies)
{
	u32 rings = wisp_ring_total(&buffer->spec.geometry), namesakes = 0;
	struct writer *writer = zalloc(sizeof(*writer));
	struct subtrace *subtrace = subtrace_for(trace, buffer);
	const char *channel = buffer->channel->name;

	vector_for_each(name, &subtrace->class_names)
		namesakes += string_is(*name, channel);
	*writer = (struct writer){ trace->output,
				   subtrace,
				   buffer,
				   tallies,
				   string_printf(namesakes ? "%s+%u" : "%s", channel, namesakes),
				   subtrace->class_names.count,
				   zalloc_apart(struct stream, rings),
				   .stored = -1 };
	*vector_add(&subtrace->class_names) = string_copy(channel);
	pthread_mutex_lock(&subtrace->lock);
	ctf_declare_stream(&subtrace->metadata, writer->stream_class, buffer->spec.contexts);
	writer->metadata_need = ++subtrace->version;
	pthread_mutex_unlock(&subtrace->lock);

	writer->streams[0].time = buffer->readers[0].at.mark.time;
	writer->streams[0].unsettled = store_metadata(writer) || open_stream(writer, 0);
	return writer;
}

void writer_close(struct writer *writer)
{
	if (!writer)
		return;
	writer_settle(writer);
	for (u32 ring = 0; ring < wisp_ring_total(&writer->buffer->spec.geometry); ring++) {
		const struct stream *stream = &writer->streams[ring];

		writer->output->incomplete |= stream->uncounted && stream->lost;
		if (stream->file)
			writer->output->sink->stream_close(stream->file);
	}
	free(writer->streams);
	free(writer->name);
	free(writer);
}
