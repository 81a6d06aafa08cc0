/* SPDX-License-Identifier: MIT */
/*
 * One session's folder, HOST/SESSION, and the position in its sender's spool up to which the
 * folder holds everything. The position is stored after the data, so a kill between the two makes
 * the sender repeat some frames. Each operation here does no harm when it is repeated.
 */
#ifndef WISP_COLLECTORD_STORE_H
#define WISP_COLLECTORD_STORE_H

#include "collectord/quota.h"
#include "collectord/streams.h"

/* "ID POSITION". It is locked while the sender is connected. */
#define SENDER_FILE ".sender"

struct store {
	char *path; /* HOST/SESSION */
	char *id;
	int folder;
	int sender_file;
	u64 position;
	struct account *account;
	struct streams streams;
	struct unsynced unsynced;
	json_t *latest_clock;
};

#define STORE_CLOSED ((struct store){ .folder = -1, .sender_file = -1 })

/* It counts up whenever any session has stored something. */
extern u64 store_changes;

/* Finds the sender's folder, or makes one. Waits for an earlier connection to let go of it. */
int store_open(struct store *store, const char *host, const char *session, const char *id);
void store_close(struct store *store);
/* Whether a sender has the session in @folder open. */
bool store_is_connected(int folder);
/* After this, what came before @position survives a kill or a power cut. */
int store_commit(struct store *store, u64 position);

int store_metadata(struct store *store, const char *folder, struct cursor packed);
int store_packet(struct store *store, const char *path, struct ctf_file_limits limits,
		 struct ctf_packet packet);
int store_clock(struct store *store, s64 offset, s64 error);
/* Moves the folders that @tops names into @chunk. */
int store_finish(struct store *store, const char *chunk, const json_t *tops, bool ship);
int store_remove(struct store *store, const char *chunk);
void store_mark_incomplete(struct store *store);
int store_end(struct store *store, bool ship, bool incomplete);

/* What CLOCK_FILE in @folder holds, or NULL. The caller owns it. */
json_t *clock_load(int folder);

#endif
