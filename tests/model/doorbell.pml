/*
 * The doorbell of core/shm.h, on weak memory: the daemon never sleeps on a finished sub-buffer.
 * Its wait has no timeout here, so a lost wake-up would last for ever. Groups of CPUs share
 * nothing, so there is one. `rung` is relaxed here: the full barriers beside it are enough.
 */
#define SETTINGS(_) \
	_(RECORDS) /* in all; each finishes a sub-buffer */ \
	_(DEATHS)  /* of writers that are about to ring */ \
	_(without_writer_barrier) _(without_daemon_barrier) _(without_last_look) \
	_(without_rung_check)
#include "settings.pml"

#define COUNT(ring) (ring)
#define LISTENING 2
#define RUNG 3
#define PLACES 4

#define DAEMON_CPU 2
#define CPUS 3
#define STORES_MAX 40
#include "memory.pml"

byte offered, deaths;
byte announced[2], drained[2]; /* counts: whose writer lived to ring, and that the daemon has read */
bool asleep;

/* buffer_ring_doorbell() in ust/buffer.c. Each has a CPU, and so a ring, of its own. */
proctype writer(byte ring)
{
	Core core;
	byte count, listening;

	core.id = ring;
end:	do
	:: atomic {
			offered < RECORDS;
			offered++;
			count++;
			store(core, COUNT(ring), count)
		}
		if
		:: atomic { deaths < DEATHS -> deaths++ }
		:: MB(core, writer_barrier);
			load(core, LISTENING, listening);
			if
			:: listening ->
				atomic {
					listening = 0;
					UPDATE(core, RUNG, NEWEST(RUNG) + 1)
				}
				asleep = false /* FUTEX_WAKE */
			:: else
			fi;
			announced[ring] = count
		fi
	od
}

inline look()
{
	load(core, COUNT(0), counts[0]);
	load(core, COUNT(1), counts[1])
}

/* The daemon's wait. It is weaker than FUTEX_WAIT, which is a full barrier too. */
proctype daemon()
{
	Core core;
	byte rung, counts[2];

	core.id = DAEMON_CPU;
	do
	:: load(core, RUNG, rung);
		store(core, LISTENING, true);
		MB(core, daemon_barrier);
		if
		:: KEPT(last_look) -> look()
		:: else
		fi;
		atomic {
			asleep = counts[0] == drained[0] && counts[1] == drained[1] &&
				 (NEWEST(RUNG) == rung || !KEPT(rung_check));
			core.oldest[RUNG] = newest[RUNG]; /* The kernel has loaded it. */
			rung = 0
		}
end:		!asleep;
		store(core, LISTENING, false);
		atomic {
			look();
			drained[0] = counts[0];
			drained[1] = counts[1]
		}
	od
}

init
{
	atomic {
		SETTINGS(READ)
		run daemon();
		run writer(0);
		run writer(1)
	}
	timeout; /* Nobody can move. */
	REQUIRE(no_wake_up_is_lost, drained[0] >= announced[0] && drained[1] >= announced[1])
}
