/* SPDX-License-Identifier: MIT */
/*
 * A sink stores packets and metadata: folder.c on a local disk, network/ at a collector. Each is
 * one TABLE_ROW(sink, name). An output is a sink opened on one URL, and its session owns it. Paths
 * are relative to the output, and come from the daemon, so a sink need not check them.
 *
 * Draining threads call `metadata` and the stream operations, with one caller at a time for each
 * stream and for each sub-trace's metadata. All other calls come from the control thread.
 */
#ifndef WISP_CONSUMERD_SINK_SINK_H
#define WISP_CONSUMERD_SINK_SINK_H

#include "common/base/json.h"
#include "common/base/table.h"
#include "common/ctf/packet.h"
#include "common/model/session.h"
#include "consumerd/control/peer.h"

/* Where `wisp clear` finishes the chunk that it is about to remove. */
#define SINK_CLEARED "cleared"

struct buffer;

struct output {
	const struct sink *sink;
	struct session *session;
	char *url;
	json_t *options;   /* an object of the sink's own settings */
	struct peer owner; /* the user whose rights it has; see ACT_AS() */
	bool for_snapshots;
	bool incomplete;   /* some losses could not even be counted in it */
	const char *spool; /* the sink's, if packets wait in one */
	void *state;
};

struct sink {
	bool (*takes)(const struct output *output); /* whether it handles this URL */
	int (*open)(struct output *output);
	/* All streams are closed. The sink may warn_user(), or add to @result. */
	void (*close)(struct output *output, json_t *result);

	/* The whole text, each time that it has grown, before any packet that needs it. */
	int (*metadata)(struct output *output, const char *folder, const void *text, size_t size);

	int (*stream_open)(struct output *output, const char *folder, const char *name,
			   struct buffer *buffer, void **stream);
	/* Must not wait long. After a failure, the next packet counts the records as lost. */
	int (*stream_put)(void *stream, const struct ctf_packet *packet);
	/* Optional: as ctf_stream_append_direct(). */
	int (*stream_put_bulk)(void *stream, struct ctf_packet *packets, u32 count);
	/* Optional: stores the counts of an empty @packet, for which stream_put() had no room. */
	int (*stream_amend_lost)(void *stream, const struct ctf_packet *packet);
	void (*stream_close)(void *stream);

	/* Optional: fails if a new chunk could not even begin. */
	int (*check_room)(struct output *output);
	/* Optional: whether a snapshot's folder name is taken. */
	bool (*exists)(struct output *output, const char *folder);
	/*
	 * A chunk or snapshot is whole, in @folder. For a chunk, first move the top-level folders
	 * named in @tops there; for a snapshot that list is empty. It ends with NULL.
	 */
	int (*finish)(struct output *output, const char *folder, const char *const *tops);
	/* Optional: what is left to do for that folder, once the drainers need not wait for it. */
	void (*seal)(struct output *output, const char *folder);
	/* Deletes a finished chunk. */
	int (*remove)(struct output *output, const char *folder);

	/* Optional: adds to the session's status. */
	void (*describe)(struct output *output, json_t *status);
};

TABLE_DECLARE(sink);

int output_open(struct session *session, const struct output_spec *spec, const struct peer *owner,
		bool for_snapshots, struct output **output);
/* Its URL and options. The caller deletes it. */
struct output_spec *output_describe(const struct output *output);
void output_close(struct output *output, json_t *result); /* takes NULL too */

#endif
