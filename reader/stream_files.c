// SPDX-License-Identifier: MIT
/*
 * Assigns files to streams. Size limits, rotation and snapshots all split one ring's output into
 * files, which may be in several folders and may overlap in time.
 *
 * Files that may belong together form a group. Most tracers keep the trace's uuid across such
 * files, so that identifies the group. wisp gives each chunk and snapshot a new uuid and renumbers
 * its stream classes, so its files are grouped by session name and ring. Two sessions can have
 * those in common, and are then told apart by their times.
 */
#include "common/base/order.h"
#include "reader/stream.h"

/* A new file is compared with at most this many of its group's newest streams. */
#define CANDIDATES_MAX 16

/* The files that have the same name_of(). */
struct file_group {
	const struct schema *schema; /* of the first file */
	bool is_scattered;	     /* the files are in several sub-traces */
	u32 number;
	VECTOR(struct stream *) streams;
};

struct new_file {
	struct stream_file *file;
	struct file_group *group;
};

static char *name_by_uuid(const struct stream_file *file)
{
	u64 uuid[2];

	memcpy(uuid, file->schema->uuid, sizeof(uuid));
	return string_printf("%llx %llx %llx %llx", uuid[0], uuid[1], file->head.class->id,
			     file->head.instance);
}

/* A buffer never drops an event class, so its first class is the same in all snapshots. */
static const char *first_event_of(const struct stream_class *class)
{
	vector_for_each(event, &class->schema->events)
		if ((*event)->stream == class)
			return (*event)->name;
	return "";
}

/*
 * A stream's instance id has the buffer in its high half and the ring in its low half. 1.0.0 set
 * the high half only for programs' buffers. Its other files are grouped by their name,
 * CHANNEL_RING, and by their first event class, since each source uses the same names. Folder names
 * are not used, because users rename folders.
 */
static char *name_by_ring(const struct stream_file *file)
{
	const char *channel = strrchr(file->path, '/') + 1, *ring = strrchr(channel, '_');
	const struct type *contexts = file->head.class->event_context;
	const struct schema *schema = file->schema;
	struct text name = {};

	text_printf(&name, "%u\n%s\n%s\n%s\n%llu\n%llx\n", schema->host_index,
		    schema_setting(schema, "trace_name"), schema_setting(schema, "domain") ?: "",
		    schema->clock_uuid ?: "", schema->frequency, file->head.instance);
	if (!(file->head.instance >> 32)) {
		text_add(&name, channel, ring ? (size_t)(ring - channel) : strlen(channel));
		text_printf(&name, "\n%s", first_event_of(file->head.class));
	}
	for (size_t i = 0; contexts && i < contexts->members.count; i++)
		text_printf(&name, "\n%s", contexts->members.items[i].name ?: "");
	return name.bytes;
}

/*
 * Returns the name of the file's group, or NULL if it stands alone. Each snapshot's loss streams
 * stay separate. So do a growing trace's chunks, since one may appear before the last has ended.
 */
static char *name_of(const struct trace *trace, const struct stream_file *file)
{
	const struct schema *schema = file->schema;

	if (!file->head.class || file->head.instance == NOT_GIVEN || !schema->has_uuid)
		return NULL;
	if (!schema->is_wisp || !schema_setting(schema, "trace_name") ||
	    packet_is_of_losses(schema, &file->head) ||
	    (trace->options.follow_margin && schema->unfinished))
		return name_by_uuid(file);
	return name_by_ring(file);
}

static struct file_group *group_of(struct trace *trace, const struct stream_file *file)
{
	autofree char *name = name_of(trace, file);
	struct file_group *group = name ? pool_map_get_string(&trace->pool, &trace->file_groups,
							      name, struct file_group) :
					  pool_alloc(&trace->pool, sizeof(*group));

	if (!group->schema)
		*group = (struct file_group){ file->schema, .number = trace->group_count++ };
	group->is_scattered |= group->schema != file->schema;
	return group;
}

static void stream_free(void *object)
{
	autofree struct stream *stream = object;

	window_close(&stream->window);
	text_free(&stream->unpacked);
	text_free(&stream->numbers);
	free(stream->overlap.hashes.items);
	free(stream->files.items);
}

bool files_share_uuid(const struct stream_file *a, const struct stream_file *b)
{
	return !memcmp(a->schema->uuid, b->schema->uuid, UUID_SIZE);
}

bool files_share_rings(const struct stream_file *a, const struct stream_file *b)
{
	if (files_share_uuid(a, b))
		return true;
	return a->head.class->opened == b->head.class->opened &&
	       (a->head.class->opened || a->schema->origin == b->schema->origin);
}

static bool repeats(const struct stream_file *file, const struct stream_file *before)
{
	return file->has_events && file->first_cycle <= before->last_cycle &&
	       files_share_rings(before, file);
}

static bool may_follow(const struct stream_file *before, const struct stream_file *file)
{
	if (files_share_uuid(before, file))
		return true;
	if (file->first_cycle <= before->last_cycle && files_share_rings(before, file))
		return true;
	return file->first_cycle >= before->last_cycle &&
	       class_time(file->head.class, file->first_cycle) >=
		       class_time(before->head.class, before->last_cycle);
}

static struct stream *stream_continued_by(struct trace *trace, const struct new_file *new_file)
{
	const struct file_group *group = new_file->group;
	struct stream_file *file = new_file->file;
	struct stream *found = NULL;

	for (size_t age = 1; age <= min(group->streams.count, CANDIDATES_MAX); age++) {
		struct stream *stream = group->streams.items[group->streams.count - age];

		if (group->is_scattered)
			file_find_time_range(trace, stream->furthest);
		if (!may_follow(stream->furthest, file))
			continue;
		if (files_share_rings(stream->furthest, file) ||
		    file->head.begin == stream->furthest->last_cycle)
			return stream;
		found = found ?: stream;
	}
	return found;
}

/* After `wisp regenerate metadata`, snapshots disagree on the clock. The earlier one wins. */
static void agree_on_origin(struct trace *trace, const struct schema *kept,
			    const struct schema *other)
{
	const char *session = schema_setting(kept, "trace_name");
	s64 replaced = other->origin;

	if (!kept->is_wisp || replaced == kept->origin)
		return;
	vector_for_each(schema, &trace->schemas)
		if ((*schema)->origin == replaced && (*schema)->host_index == kept->host_index &&
		    string_is(schema_setting(*schema, "trace_name"), session))
			(*schema)->origin = kept->origin;
}

/*
 * Whether @file's loss count includes @before's. It does not for chunks, nor for snapshots that
 * empty their rings and so adjoin: both count from 0.
 */
static bool counts_again(const struct stream_file *file, const struct stream_file *before)
{
	if (!file->has_events || !before->has_events || !files_share_rings(before, file))
		return false;
	return repeats(file, before) ||
	       (file->head.begin != before->last_cycle && !strstr(before->path, "archives/"));
}

static void link_files(struct trace *trace, struct stream_file *before,
		       const struct stream_file *file)
{
	if (repeats(file, before)) {
		before->is_repeated = true;
		agree_on_origin(trace, before->schema, file->schema);
	}
	if (file->schema->is_wisp && file->schema != before->schema && counts_again(file, before))
		snapshot_losses_join(before, file);
}

static void place_file(struct trace *trace, const struct new_file *new_file)
{
	struct stream *stream = stream_continued_by(trace, new_file);
	struct stream_file *file = new_file->file;

	if (!stream) {
		stream = pool_defer(&trace->pool, stream_free, zalloc(sizeof(*stream)));
		*pool_vector_add(&trace->pool, &trace->streams) = stream;
		stream->trace = trace;
		stream->number = trace->streams.count;
		*pool_vector_add(&trace->pool, &new_file->group->streams) = stream;
	} else {
		link_files(trace, stream->furthest, file);
	}
	if (!stream->furthest || !file->has_time_range ||
	    (file->has_events && file->last_cycle >= stream->furthest->last_cycle))
		stream->furthest = file;
	*vector_add(&stream->files) = file;
	file->placed = true;
}

static u64 begin_of(const struct stream_file *file)
{
	return file->head.class ? class_time(file->head.class, file->head.begin) : 0;
}

static int compare_beginnings(const void *left, const void *right)
{
	const struct stream_file *a = ((const struct new_file *)left)->file;
	const struct stream_file *b = ((const struct new_file *)right)->file;

	return order_of(begin_of(a), begin_of(b)) ?: strverscmp(a->path, b->path);
}

/* wisp's files begin when the ring was created, so sort them by their first events. */
static int compare_first_events(const void *left, const void *right)
{
	const struct new_file *a = left, *b = right;

	return order_of(a->group->number, b->group->number)		    ?:
		       order_of(a->file->first_cycle, b->file->first_cycle) ?:
		       compare_beginnings(a, b);
}

/* False while a growing file's header is incomplete. A bad header is reported later. */
static bool read_head(struct trace *trace, struct stream_file *file)
{
	struct window window = {};
	int error = packet_read(trace, &window, file, 0, &file->head);

	window_close(&window);
	if (error)
		file->head = (struct packet){};
	else
		holes_note_first_packet(file->schema, &file->head);
	return error != -EAGAIN || !trace->options.follow_margin;
}

void streams_add_new_files(struct trace *trace)
{
	autofree VECTOR(struct new_file) new_files = {};

	/* By index, since reading a packet may search the folders and add files. */
	for (size_t i = 0; i < trace->files.count; i++) {
		struct stream_file *file = trace->files.items[i];

		file_measure(trace, file);
		if (!file->placed && file->size && read_head(trace, file))
			vector_add(&new_files)->file = file;
	}
	vector_sort(&new_files, compare_beginnings);
	vector_for_each(new_file, &new_files)
		new_file->group = group_of(trace, new_file->file);
	vector_for_each(new_file, &new_files)
		if (new_file->group->is_scattered)
			file_find_time_range(trace, new_file->file);
	vector_sort(&new_files, compare_first_events);
	vector_for_each(new_file, &new_files)
		place_file(trace, new_file);
}
