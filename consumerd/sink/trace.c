// SPDX-License-Identifier: MIT
#include "consumerd/sink/trace.h"

#include "common/base/error.h"
#include "common/base/guard.h"
#include "common/base/units.h"
#include "common/ctf/metadata.h"
#include "consumerd/capture/target.h"
#include "consumerd/control/parallel.h"
#include "consumerd/drain/buffer.h"
#include "consumerd/session/session.h"

#define for_each_loss_stream(stream, streams)                 \
	for (struct writer_stream *stream = (streams).losses; \
	     stream < (streams).losses + LOSS_STREAMS; stream++)

struct sink_subtrace {
	const char *folder;
	const char *domain;
	u8 uuid[CTF_UUID_SIZE];
	u32 stream_classes;
	struct map channels; /* by name: how many stream classes each has */

	pthread_mutex_t lock;
	struct text metadata;
	size_t preamble_size;
	u64 version;	    /* counts its declarations */
	u64 stored_version; /* the one that the sink has */
};

struct writer_stream {
	void *file;
	u32 ring;
	bool of_losses;
	u8 number;    /* among the ring's streams of losses */
	u64 packets;  /* that the sink has */
	u64 sequence; /* of its next packet; a gap is recorded by skipping a number */
	u64 begin;    /* of its last packet */
	u64 time;     /* and where that ends */
	u64 since;    /* the earliest start of a loss that it can still record */
	u64 lost;
	bool unsettled;	     /* the file lacks the latest loss or gap */
	bool count_unstored; /* and its last packet could not be amended */
};

struct ring_streams {
	struct writer_stream records;
	struct writer_stream losses[LOSS_STREAMS];
} __aligned(WISP_CACHE_LINE);

struct writer {
	struct output *output;
	struct sink_subtrace *subtrace;
	struct buffer *buffer;
	struct tally *tallies;
	char *name;
	u32 stream_class;
	struct ring_streams **rings; /* NULL until one has something to store */

	/* These change under the sub-trace's lock. */
	u32 declared;	   /* how many of the buffer's events are in the metadata */
	u64 metadata_need; /* the version that its packets depend on */
	s64 stored_events; /* how many of them the sink has, or -1 if not even the stream class */
};

static struct ring_streams *streams_of(struct writer *writer, u32 ring)
{
	struct ring_streams *streams = writer->rings[ring];

	if (streams)
		return streams;
	streams = writer->rings[ring] = zalloc_apart(struct ring_streams, 1);
	streams->records.ring = ring;
	for (u8 i = 0; i < LOSS_STREAMS; i++)
		streams->losses[i] =
			(struct writer_stream){ .ring = ring, .of_losses = true, .number = i };
	return streams;
}

struct sink_trace *trace_new(struct output *output, const char *prefix)
{
	return copy_of(&(struct sink_trace){ output, string_copy(prefix) },
		       sizeof(struct sink_trace));
}

void trace_free(struct sink_trace *trace)
{
	if (!trace)
		return;
	map_for_each(struct sink_subtrace, subtrace, &trace->subtraces) {
		map_free(&subtrace->channels);
		text_free(&subtrace->metadata);
	}
	map_free(&trace->subtraces);
	free(trace->prefix);
	free(trace);
}

int trace_move(struct sink_trace *trace, const char *folder)
{
	autofree VECTOR(const char *) tops = {};
	automap struct map names = {};

	map_for_each(struct sink_subtrace, subtrace, &trace->subtraces)
		if (!*trace->prefix)
			map_enter(&names, subtrace->folder, strcspn(subtrace->folder, "/"), 0);
	map_for_each(void, name, &names)
		*vector_add(&tops) = map_key(name).bytes;
	vector_add(&tops);
	return trace->output->sink->finish(trace->output, folder, tops.items);
}

struct seal_job {
	struct output *output;
	const char *folder;
};

static void seal(void *opaque)
{
	const struct seal_job *job = opaque;

	job->output->sink->seal(job->output, job->folder);
}

void trace_seal(struct output *output, const char *folder)
{
	if (output->sink->seal)
		parallel_aside(seal, &(struct seal_job){ output, folder }, output->session);
}

int trace_finish(struct sink_trace *trace, const char *folder)
{
	int error = trace_move(trace, folder);

	if (!error)
		trace_seal(trace->output, folder);
	return error;
}

static void declare_preamble(struct sink_subtrace *subtrace, const struct sink_trace *trace)
{
	const struct session *session = trace->output->session;
	autofree char *coverage = coverage_text(session, subtrace->folder + strlen(trace->prefix));
	struct ctf_trace_facts facts = { {},
					 subtrace->domain,
					 session->name,
					 session->clock,
					 session->target->pid,
					 session->target->folder.path,
					 session->target->folder.id,
					 session->tracer_pids,
					 coverage };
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
	subtrace->stored_version = 0;
	pthread_mutex_unlock(&subtrace->lock);
}

void trace_redeclare(struct sink_trace *trace, const char *top)
{
	map_for_each(struct sink_subtrace, subtrace, &trace->subtraces)
		if (!top || string_after(subtrace->folder + strlen(trace->prefix), top))
			declare_preamble(subtrace, trace);
}

static struct sink_subtrace *subtrace_for(struct sink_trace *trace, const struct buffer *buffer)
{
	autofree char *folder = string_printf("%s%s", trace->prefix, buffer->spec.folder);
	struct sink_subtrace *subtrace =
		map_get_string(&trace->subtraces, folder, struct sink_subtrace);

	if (subtrace->folder)
		return subtrace;
	subtrace->folder = map_key(subtrace).bytes;
	subtrace->domain = buffer->spec.domain;
	ctf_new_uuid(subtrace->uuid);
	declare_preamble(subtrace, trace);
	return subtrace;
}

static int store_metadata(struct writer *writer)
{
	struct sink_subtrace *subtrace = writer->subtrace;
	const struct ctf_schema *event;
	GUARD(&subtrace->lock);
	int error = 0;
	u16 id;

	while ((event = events_in_order(&writer->buffer->events, writer->declared, &id))) {
		ctf_declare_event(&subtrace->metadata, writer->stream_class, id, event);
		writer->metadata_need = ++subtrace->version;
		writer->declared++;
	}
	if (subtrace->stored_version < writer->metadata_need) {
		error = writer->output->sink->metadata(writer->output, subtrace->folder,
						       subtrace->metadata.bytes,
						       subtrace->metadata.length);
		if (!error)
			subtrace->stored_version = subtrace->version;
	}
	if (!error)
		smp_store_release(&writer->stored_events, writer->declared);
	return error;
}

/* Stores any new declarations. The usual case, none, takes no lock that drainers would share. */
static int ensure_metadata(struct writer *writer)
{
	s64 stored = smp_load_acquire(&writer->stored_events);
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
static u64 first_record_delay(const struct ctf_packet *packet)
{
	struct cursor record = cursor_over(packet->records, packet->size);
	u64 time = packet->header.begin;

	record_take_header(&record, &time);
	return time - min(time, packet->header.begin);
}

/*
 * babeltrace2 orders the files of a stream by the times at which their packets begin, and reverses
 * ties. So each packet begins over a nanosecond after the previous one, with two ticks for
 * rounding, but never after its own first record.
 */
static void separate_from_previous(struct ctf_packet *packet, const struct writer_stream *stream,
				   u64 frequency)
{
	u64 wanted = max(stream->begin + frequency / SECOND + 2, stream->time);
	u64 begin = packet->header.begin;

	if (wanted <= begin)
		return;
	packet->header.begin =
		packet->size ? begin + min(wanted - begin, first_record_delay(packet)) : wanted;
	packet->header.end = max(packet->header.end, packet->header.begin);
}

static u64 stream_id(const struct writer *writer, const struct writer_stream *stream)
{
	u64 id = buffer_stream_id(writer->buffer, stream->ring);

	return stream->of_losses ? loss_stream_id(id, stream->number) : id;
}

static struct ctf_packet packet_of(const struct writer *writer, const struct writer_stream *stream,
				   const struct ring_span *span)
{
	u32 ring = stream->ring;
	struct ctf_packet packet = {
		.header = { .stream_class = writer->stream_class,
			    .stream = stream_id(writer, stream),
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
		separate_from_previous(&packet, stream,
				       writer->buffer->channel->session->clock.frequency);
	memcpy(packet.header.uuid, writer->subtrace->uuid, CTF_UUID_SIZE);
	ctf_packet_finish(&packet);
	return packet;
}

static void advance(struct writer_stream *stream, const struct ctf_packet *packet)
{
	stream->packets++;
	stream->sequence++;
	stream->begin = packet->header.begin;
	stream->time = packet->header.end;
}

static void tally_packet(struct writer *writer, u32 ring, const struct ctf_packet *packet)
{
	tally(writer, ring,
	      (struct totals){ .events = packet->count, .bytes = packet->header.packet_bits / 8 });
}

static int put_packet(struct writer *writer, struct writer_stream *stream,
		      const struct ctf_packet *packet)
{
	int error = writer->output->sink->stream_put(stream->file, packet);

	if (error)
		return error;
	advance(stream, packet);
	tally_packet(writer, stream->ring, packet);
	return 0;
}

static struct ctf_packet empty_packet(const struct writer *writer,
				      const struct writer_stream *stream)
{
	return packet_of(writer, stream, &(struct ring_span){});
}

static char *stream_name(const struct writer *writer, const struct writer_stream *stream)
{
	if (stream->number)
		return string_printf("%s_%u-%u.losses", writer->name, stream->ring, stream->number);
	return string_printf("%s_%u%s", writer->name, stream->ring,
			     stream->of_losses ? ".losses" : "");
}

/* Readers count losses from one packet to the next, so a stream opens with one that has none. */
static int open_stream(struct writer *writer, struct writer_stream *stream)
{
	struct ctf_packet opener;
	int error = 0;

	if (stream->packets)
		return 0;
	if (!stream->file) {
		autofree char *name = stream_name(writer, stream);

		error = writer->output->sink->stream_open(writer->output, writer->subtrace->folder,
							  name, writer->buffer, &stream->file);
	}
	opener = empty_packet(writer, stream);
	if (stream->of_losses)
		opener.header.begin = opener.header.end = stream->since;
	opener.header.lost = opener.header.sequence = 0;
	return error ?: put_packet(writer, stream, &opener);
}

/* A stream of losses needs no event declared, only its class. */
static int open_losses(struct writer *writer, struct writer_stream *stream)
{
	int error = smp_load_acquire(&writer->stored_events) < 0 ? store_metadata(writer) : 0;
	u64 time = stream->time;

	error = error ?: open_stream(writer, stream);
	stream->time = time; /* the opener is from before the losses */
	return error;
}

/* The first packet must keep its count of 0. */
static bool can_be_amended(const struct writer_stream *stream)
{
	return stream->packets > 1;
}

/* Stores a stream's counts in a new packet or, without room for one, in its last. */
static int put_counts(struct writer *writer, struct writer_stream *stream)
{
	const struct sink *sink = writer->output->sink;
	int error = open_losses(writer, stream);
	struct ctf_packet packet = empty_packet(writer, stream);

	error = error ?: put_packet(writer, stream, &packet);
	stream->unsettled = error;
	stream->count_unstored = error && (!can_be_amended(stream) || !sink->stream_amend_lost ||
					   sink->stream_amend_lost(stream->file, &packet));
	return error;
}

/*
 * The first stream of losses that can still express one from @begin. The last always can, since its
 * one interval reaches back to the session's start.
 */
static struct writer_stream *stream_for(struct writer *writer, struct writer_stream *first,
					u64 begin)
{
	struct writer_stream *stream = first,
			     *last = &streams_of(writer, first->ring)->losses[LOSS_STREAMS - 1];

	while (stream < last && stream->since > begin)
		stream++;
	if (stream == last && !stream->since)
		stream->since = min(begin, session_since(writer->buffer->channel->session));
	return stream;
}

/* Readers place a loss between two packets, so one marks its begin and the next its end. */
static int put_hole(struct writer *writer, struct writer_stream *first, const struct hole *hole)
{
	struct writer_stream *stream = stream_for(writer, first, hole->begin);

	if (hole->begin > stream->time && !stream->unsettled && stream->number < LOSS_STREAMS - 1) {
		u64 since = stream->since;

		stream->time = stream->since = hole->begin;
		if (stream->packets && put_counts(writer, stream))
			stream->since = since;
	}
	stream->time = max(stream->time, hole->end);
	stream->lost += hole->lost;
	stream->sequence += hole->uncounted;
	return put_counts(writer, stream);
}

/* Stores the span's losses. Any records in it could not be stored, and count as lost too. */
static int put_losses(struct writer *writer, u32 ring, const struct ring_span *span)
{
	struct ctf_packet records = { { .begin = span->begin }, span->bytes, span->size };
	struct hole hole = { span->begin, span->end, span->lost + span->overwritten + span->count,
			     span->damaged };

	if (span->lost || span->overwritten)
		hole.begin = span->since;
	else if (span->size)
		hole.begin += first_record_delay(&records);
	if (!span->size && span->end <= span->begin)
		hole.end = session_now(writer->buffer->channel->session);
	hole.begin = min(hole.begin, hole.end - 1);
	return put_hole(writer, streams_of(writer, ring)->losses, &hole);
}

static int put_records(struct writer *writer, u32 ring, const struct ring_span *span)
{
	struct writer_stream *stream = &streams_of(writer, ring)->records;
	struct ctf_packet packet;
	int error;

	if (!stream->time)
		stream->time = span->lost || span->overwritten ? span->since : span->begin;
	error = ensure_metadata(writer) ?: open_stream(writer, stream);
	packet = packet_of(writer, stream, span);
	packet.header.lost += span->lost + span->overwritten;
	error = error ?: put_packet(writer, stream, &packet);
	if (!error)
		stream->lost = packet.header.lost;
	return error;
}

static void note_failure(struct writer *writer, u32 ring, u64 count, int error)
{
	session_set_loss(writer->buffer->channel->session, LOSS_STORAGE, -error);
	session_note(writer->buffer->channel->session, "events were lost in '%s/%s': %s",
		     writer->output->url, writer->subtrace->folder, strerror(-error));
	tally(writer, ring, (struct totals){ .lost = count, .unwritten = 1 });
}

bool writer_put(struct writer *writer, u32 ring, const struct ring_span *span)
{
	int error = span->size ? put_records(writer, ring, span) : put_losses(writer, ring, span);

	tally(writer, ring,
	      (struct totals){ .lost = span->lost + span->overwritten, .gaps = span->damaged });
	if (!error)
		return true;
	note_failure(writer, ring, span->count, error);
	if (span->size)
		put_losses(writer, ring, span);
	return false;
}

/*
 * losses[0] is kept for the losses that the ring itself counted. Recovery relies on where it ends,
 * and readers know that each snapshot repeats its count from the start.
 */
void writer_put_hole(struct writer *writer, u32 ring, const struct hole *hole)
{
	int error = put_hole(writer, &streams_of(writer, ring)->losses[1], hole);

	tally(writer, ring, (struct totals){ .lost = hole->lost, .gaps = hole->uncounted });
	if (error)
		note_failure(writer, ring, 0, error);
}

u64 writer_counted_until(const struct writer *writer, u32 ring)
{
	return writer->rings[ring] ? writer->rings[ring]->losses->time : 0;
}

bool writer_takes_bulk(const struct writer *writer)
{
	return writer->output->sink->stream_put_bulk;
}

/* The first record becomes a packet of its own, whose padding aligns the rest for direct I/O. */
bool writer_put_bulk(struct writer *writer, u32 ring, const struct ring_span *spans, u32 count)
{
	struct writer_stream *stream = &streams_of(writer, ring)->records, before;
	struct ctf_packet packets[1 + WRITER_BULK_MAX];
	struct ring_span parts[1 + WRITER_BULK_MAX];
	struct buffer *buffer = writer->buffer;

	memcpy(parts + 1, spans, count * sizeof(*spans));
	stream->time = stream->time ?: spans->begin;
	if (!events_take_first(&buffer->events, buffer->spec.contexts, &parts[1], &parts[0]) ||
	    ensure_metadata(writer) || open_stream(writer, stream))
		return false;
	before = *stream;
	for (u32 i = 0; i <= count; i++) {
		stream->lost += parts[i].lost;
		packets[i] = packet_of(writer, stream, &parts[i]);
		advance(stream, &packets[i]);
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
	if (!writer->rings[ring])
		return;
	for_each_loss_stream(stream, *writer->rings[ring])
		if (stream->unsettled)
			put_counts(writer, stream);
}

static void move_counts(struct writer *writer, struct writer_stream *to, struct writer_stream *from)
{
	/* No packet can then say when they were lost. */
	if (from->since < to->since)
		writer->output->incomplete = true;
	to->lost += from->lost;
	to->sequence += from->sequence - from->packets;
	to->time = max(to->time, from->time);
	from->lost = 0;
	from->sequence = from->packets;
	from->unsettled = from->count_unstored = false;
	put_counts(writer, to);
}

void writer_settle(struct writer *writer)
{
	struct writer_stream *first = streams_of(writer, 0)->losses;

	store_metadata(writer);
	for (u32 ring = 0; ring < wisp_ring_total(&writer->buffer->spec.geometry); ring++) {
		if (!writer->rings[ring])
			continue;
		writer_retry(writer, ring);
		/* With no room for a new file, the first stream, made early for this, counts it. */
		for_each_loss_stream(stream, *writer->rings[ring])
			if (stream->unsettled && !can_be_amended(stream) && stream != first)
				move_counts(writer, first, stream);
	}
}

/* See ctf_declare_placeholder(). */
static bool needs_placeholder(struct buffer *buffer)
{
	if (!buffer->spec.contexts || events_in_order(&buffer->events, 0, &(u16){ 0 }))
		return false;
	vector_for_each(field, &buffer->spec.contexts->fields)
		if (field->type.shape == WISP_SHAPE_SEQUENCE)
			return true;
	return false;
}

struct writer *writer_open(struct sink_trace *trace, struct buffer *buffer, struct tally *tallies)
{
	u32 rings = wisp_ring_total(&buffer->spec.geometry);
	struct writer *writer = zalloc(sizeof(*writer));
	struct sink_subtrace *subtrace = subtrace_for(trace, buffer);
	const char *channel = buffer->channel->name;
	u32 repeats = (*map_get_string(&subtrace->channels, channel, u32))++;
	struct writer_stream *first;

	*writer = (struct writer){ trace->output,
				   subtrace,
				   buffer,
				   tallies,
				   string_printf(repeats ? "%s+%u" : "%s", channel, repeats),
				   subtrace->stream_classes++,
				   zalloc(rings * sizeof(*writer->rings)),
				   .stored_events = -1 };
	pthread_mutex_lock(&subtrace->lock);
	ctf_declare_stream(&subtrace->metadata, writer->stream_class, buffer->spec.contexts);
	if (needs_placeholder(buffer))
		ctf_declare_placeholder(&subtrace->metadata, writer->stream_class);
	writer->metadata_need = ++subtrace->version;
	pthread_mutex_unlock(&subtrace->lock);

	/* This leaves a packet to amend, should the disk be full when there is a loss to count. */
	first = streams_of(writer, 0)->losses;
	first->time = first->since = buffer->readers[0].at.mark.time;
	put_counts(writer, first);
	return writer;
}

static void close_stream(struct writer *writer, const struct writer_stream *stream)
{
	if (stream->count_unstored && (stream->lost || stream->sequence > stream->packets))
		WRITE_ONCE(writer->output->incomplete, true);
	if (stream->file)
		writer->output->sink->stream_close(stream->file);
}

static void close_group(void *opaque, u32 group)
{
	struct writer *writer = opaque;

	vector_for_each(ring, &writer->buffer->drainers[group].rings) {
		autofree struct ring_streams *streams = writer->rings[*ring];

		if (!streams)
			continue;
		close_stream(writer, &streams->records);
		for_each_loss_stream(stream, *streams)
			close_stream(writer, stream);
	}
}

void writer_close(struct writer *writer)
{
	if (!writer)
		return;
	writer_settle(writer);
	parallel_for(topology()->groups, close_group, writer);
	free(writer->rings);
	free(writer->name);
	free(writer);
}
