/* The three kinds of writer, on the plan of core/ring_write.h. `cpu` is where the caller runs. */

#define HERE cores[cpu]
#define TURNS (plan.start != plan.head)

typedef Plan {
	byte count;
	byte head;
	byte start;
	byte lost;
	byte word; /* what the record is filled with; no two attempts share it */
	bool no_room
}

byte offered, shortened, cuts, moves;

inline take_record()
{
	offered < RECORDS;
	offered++;
	if
	:: size = 2
	:: shortened < SHORT -> shortened++; size = 1
	fi
}

inline forget_plan()
{
	d_step {
		plan.count = 0; plan.head = 0; plan.start = 0; plan.lost = 0; plan.word = 0;
		plan.no_room = false
	}
}

inline plan_load()
{
	LOAD_ACQUIRE(HERE, COUNT, plan.count, A_plan);
	load(HERE, MARK(plan.count), plan.head)
}

inline plan_place()
{
	atomic {
		plan.start = (plan.head % SUBBUF + size + SLACK <= SUBBUF ->
			      plan.head : START_OF(plan.head) + SUBBUF);
		if
		:: TURNS && !OVERWRITE ->
			readers_turn = true;
			LOAD_ACQUIRE(HERE, TAIL, tail, D);
			plan.no_room = plan.start - START_OF(tail) >= DATA_SIZE ||
				       (plan.start < START_OF(tail) && !KEPT(signed_room));
			REQUIRE(dropped_only_when_full,
				!plan.no_room || START_OF(true_head) + SUBBUF - START_OF(tail) >= DATA_SIZE);
			tail = 0;
			load(HERE, LOST, plan.lost)
		:: else
		fi
	}
}

inline lose()
{
	atomic { UPDATE(HERE, LOST, NEWEST(LOST) + 1); dropped++ }
}

/* Between any two stores, the writer may be stopped for good. */
#define OR_CUT if :: cuts < CUTS -> cuts++; goto cut :: true fi

/* wisp_ring_begin() and wisp_ring_commit(), and the body of each sequence. */
inline write_record()
{
	atomic { WMB(HERE, B_begin); plan.word = stores + 1 }
	if
	:: TURNS ->
		atomic { store(HERE, SEAL_HEAD(plan.head), plan.head); OR_CUT }
		atomic { store(HERE, SEAL_COUNT(plan.head), plan.count); OR_CUT }
		if
		:: !OVERWRITE -> store(HERE, SEAL_LOST(plan.head), plan.lost)
		:: else /* It is 0 for ever. */
		fi;
		WMB(HERE, B_seal)
	:: else
	fi;
	atomic { store(HERE, DATA(plan.start), plan.word); OR_CUT }
	if
	:: size == 2 -> atomic { store(HERE, DATA(plan.start + 1), plan.word); OR_CUT }
	:: else
	fi;
	atomic { store(HERE, MARK(plan.count + 1), plan.start + size); OR_CUT }
	atomic {
		STORE_RELEASE(HERE, COUNT, plan.count + 1, A_commit);
		d_step {
			committed++;
			true_head = plan.start + size;
			true_word[plan.start] = plan.word;
			true_word[true_head - 1] = plan.word;
			true_number[plan.start] = committed;
			true_number[true_head - 1] = committed
		}
	}
}

inline write_alone()
{
	plan_load();
	plan_place();
	if
	:: plan.no_room -> lose()
	:: else -> write_record()
	fi
}

/* The scheduler hands all that one CPU knows of a thread to the next. */
inline may_migrate()
{
	if
	:: moves < MOVES -> d_step { moves++; learn(cores[1 - cpu], HERE.loaded); cpu = 1 - cpu }
	:: true
	fi
}

/*
 * ust/write.c and ust/emit.c. Two of these interleave freely outside their sequences, so each is
 * also the other's signal handler. Nothing runs on a CPU in the middle of a sequence: the kernel
 * aborts it first.
 */
proctype with_rseq() provided (!readers_turn)
{
	byte cpu, size, tail, count;
	Plan plan;

	do
	:: atomic { offered == RECORDS -> writers_left--; break }
	:: atomic { take_record() }
again:		atomic { /* It has read that it is on the ring's CPU. */
			forget_plan();
			if
			:: cpu -> d_step { learn(cores[0], HERE.loaded); cpu = 0 }
			:: else
			fi;
			may_migrate()
		}
		plan_load();
		atomic { may_migrate() }
		plan_place();
		atomic {
			if
			:: plan.no_room -> lose()
			:: else ->
				may_migrate();
				if
				:: KEPT(cpu_check) && cpu != 0 -> goto again
				:: else
				fi;
				load(HERE, COUNT, count);
				if
				:: KEPT(head_check) && count != plan.count -> count = 0; goto again
				:: else -> count = 0
				fi;
				write_record()
			fi;
			if
			:: true
			:: false ->
cut:				if
				:: goto again
				:: true /* It was killed, and another thread takes its place. */
				fi
			fi;
			forget_plan();
			size = 0
		}
	od
}

byte dead; /* the owner that was killed with its claim */

/* commit_under_claim() in ust/write.c. One that finds the ring held goes to another. */
proctype with_claim(byte cpu) provided (!readers_turn)
{
	byte size, tail;
	Plan plan;

	do
	:: atomic { offered == RECORDS -> writers_left--; break }
	:: atomic {
			offered < RECORDS && (!NEWEST(OWNER) || !KEPT(claim));
			take_record();
			UPDATE(HERE, OWNER, 1 + cpu);
			RMB(HERE, claim_acquire)
		}
		write_alone();
		atomic {
			STORE_RELEASE(HERE, OWNER, 0, claim_release);
			if
			:: true
			:: false ->
cut:				dead = 1 + cpu;
				!dead /* Another thread takes its place. */
			fi;
			forget_plan();
			size = 0
		}
	od
}

/* consumerd/source/program/ring_file.c. The kernel reports a death only after the thread's last store. */
proctype reaper() provided (!readers_turn)
{
	Core core;

	core.id = REAPER_CPU;
end:	do
	:: atomic {
			dead && NEWEST(OWNER) == dead;
			d_step { learn(core, cores[dead - 1].known); skip }
			WMB(core, reap_release);
			UPDATE(core, OWNER, 0);
			dead = 0
		}
	od
}

byte depth;	  /* kmod/scratch.h */
bool interrupted; /* The task stands still until the interrupt returns. */

/* kmod/emit.c, in a task and in an interrupt. The ring is that of level 0. */
inline in_module(interrupts)
{
	byte cpu, size, tail, level;
	Plan plan;

	do
	:: atomic { offered == RECORDS -> writers_left--; break }
	:: atomic { take_record(); interrupted = interrupts; level = depth }
		depth = level + 1;
		if
		:: level && KEPT(nest_level) -> offered-- /* It went to another ring. */
		:: else -> write_alone()
		fi;
cut:		atomic { depth = level; interrupted = false; forget_plan(); size = 0; level = 0 }
	od
}

proctype task() provided (!readers_turn && !interrupted)
{
	in_module(false)
}

proctype interrupt() provided (!readers_turn)
{
	in_module(true)
}
