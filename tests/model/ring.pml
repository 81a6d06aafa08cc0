/*
 * The ring of core/ring.h, with its writers (writers.pml) and its reader (reader.pml), on weak
 * memory (memory.pml). Names and barrier labels are those of the C code.
 *
 * Rings share nothing, so there is one: CPU 0's. It has two sub-buffers, each with room for two
 * words and a word of slack. A record is one word or two. Times are left out: each is stored and
 * loaded beside a head, under the same barriers.
 */
#define SETTINGS(_) \
	_(WRITERS)   /* one of the three kinds below */ \
	_(OVERWRITE) \
	_(SNAPSHOT)  /* the reader takes a snapshot, and does not drain */ \
	_(CLEAR)     /* the reader advances without copying, as drain_discard() does */ \
	_(RECORDS)   /* offered in all */ \
	_(SHORT)     /* how many of them may be one word long */ \
	_(CUTS)      /* how many writes may be cut short, by an abort or by death */ \
	_(MOVES)     /* how often threads may migrate */ \
	_(without_A_commit) _(without_A_plan) _(without_A_state) \
	_(without_B_begin) _(without_B_seal) _(without_B_state) _(without_C) _(without_D) \
	_(without_cpu_check) _(without_head_check) _(without_signed_room) _(without_nest_level) \
	_(without_claim) _(without_claim_acquire) _(without_claim_release) _(without_reap_release) \
	_(without_count_recheck) _(without_overwrite_recheck) _(without_turning_check) \
	_(without_lap_check) _(without_snapshot_restart)
#include "settings.pml"

#define SEQUENCES 0
#define CLAIMS 1
#define MODULE 2

#define SUBBUF 3
#define SLACK 1
#define SUBBUFS 2
#define DATA_SIZE (SUBBUFS * SUBBUF)
#define START_OF(position) ((position) / SUBBUF * SUBBUF)

/* The places in memory. */
#define COUNT 0
#define MARK(count) (1 + (count) % 2)
#define LOST 3
#define OWNER 4
#define TAIL 5
#define DATA(position) (6 + (position) % DATA_SIZE)
#define SEAL_HEAD(position) (6 + DATA_SIZE + (position) / SUBBUF % (2 * SUBBUFS) * 3)
#define SEAL_COUNT(position) (SEAL_HEAD(position) + 1)
#define SEAL_LOST(position) (SEAL_HEAD(position) + 2)
#define PLACES (6 + DATA_SIZE + 2 * SUBBUFS * 3)

#define READER_CPU 2
#define REAPER_CPU 3
#define CPUS 4
#define STORES_MAX 64
#include "memory.pml"

typedef Seal {
	byte head;
	byte count;
	byte lost
}

/* What really happened. Only assertions read this. */
#define POSITIONS (8 * SUBBUF)
byte true_word[POSITIONS];
byte true_number[POSITIONS]; /* of the record that holds the position, from 1 */
byte true_head, committed, dropped;

/*
 * A reader that runs late can still load all that it could have loaded earlier, and writers see
 * nothing of it but the tail. So no outcome is missed if it runs only when a writer is about to
 * load the tail, and at the end.
 */
bool readers_turn;
byte writers_left = 2;

Core cores[2];

#include "writers.pml"
#include "reader.pml"

init
{
	atomic {
		SETTINGS(READ)
		cores[1].id = 1;
		run reader();
		if
		:: WRITERS == SEQUENCES -> run with_rseq(); run with_rseq()
		:: WRITERS == CLAIMS -> run reaper(); run with_claim(0); run with_claim(1)
		:: WRITERS == MODULE -> run task(); run interrupt()
		fi
	}
}
