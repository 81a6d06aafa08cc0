/* consumerd/drain/ring_reader.c, and the loops of consumerd/drain/drain.c around it. */

typedef Span {
	bool found;
	bool damaged;
	bool sealed;
	bool intact;
	byte position;
	byte size;
	byte lost;
	Seal from;
	Seal to;
	byte copy[SUBBUF]
}

inline assign(target, source)
{
	target.head = source.head; target.count = source.count; target.lost = source.lost
}

inline forget(seal)
{
	seal.head = 0; seal.count = 0; seal.lost = 0
}

inline forget_span()
{
	d_step {
		span.found = false; span.damaged = false; span.sealed = false; span.intact = false;
		span.position = 0; span.size = 0; span.lost = 0;
		span.copy[0] = 0; span.copy[1] = 0;
		forget(span.from); forget(span.to); forget(state); forget(again);
		oldest = 0; word = 0
	}
}

inline ring_state(into)
{
	do
	:: atomic {
			LOAD_ACQUIRE(core, COUNT, into.count, A_state);
			load(core, LOST, into.lost);
			load(core, MARK(into.count), into.head);
			RMB(core, B_state);
			load(core, COUNT, word);
			if
			:: word == into.count || !KEPT(count_recheck) -> word = 0; break
			:: else -> word = 0; forget(into)
			fi
		}
	od
}

/* In discard mode nothing is checked afterwards, so no writer may reach what is being read. */
inline read(place, result)
{
	load(core, place, result);
	if
	:: !OVERWRITE -> guard(core, place)
	:: else
	fi
}

inline seal_at(where, seal)
{
	read(SEAL_HEAD(where), seal.head);
	read(SEAL_COUNT(where), seal.count);
	read(SEAL_LOST(where), seal.lost)
}

inline oldest_clean(newest_head)
{
	oldest = START_OF(newest_head) + SUBBUF;
	if
	:: OVERWRITE && KEPT(turning_check) ->
		load(core, SEAL_HEAD(newest_head), word);
		oldest = oldest + (word > START_OF(newest_head) -> SUBBUF : 0);
		word = 0
	:: else
	fi;
	oldest = (oldest > DATA_SIZE -> oldest - DATA_SIZE : 0)
}

/* Whether too many records for their bytes are noticed depends on their size, so try both. */
inline must_follow(first, second)
{
	if
	:: second.head < first.head || second.count < first.count ||
	   (second.head == first.head) != (second.count == first.count) -> span.damaged = true
	:: second.count - first.count > second.head - first.head -> span.damaged = true
	:: second.head >= first.head && second.count >= first.count &&
	   (second.head == first.head) == (second.count == first.count)
	fi
}

inline peek_from()
{
	oldest_clean(state.head);
	assign(span.from, at);
	assign(span.to, state);
	if
	:: at.head < oldest ->
		seal_at(oldest - 1, span.from);
		must_follow(at, span.from);
		span.damaged = span.damaged || !OVERWRITE;
		span.from.head = oldest
	:: else
	fi;
	oldest = 0;
	span.position = span.from.head;
	span.sealed = span.position < START_OF(state.head);
	if
	:: span.damaged
	:: !span.damaged && (span.sealed || all) ->
		if
		:: span.sealed -> seal_at(span.position, span.to)
		:: else
		fi;
		must_follow(span.from, span.to);
		span.damaged = span.damaged || START_OF(span.to.head) != START_OF(span.position);
		span.size = (span.damaged -> 0 : span.to.head - span.position);
		span.lost = (span.size -> lost_due : (span.sealed -> 0 : state.lost));
		span.lost = (span.lost > at.lost -> span.lost - at.lost : 0);
		span.found = span.sealed || span.size || span.lost || span.from.count != at.count
	:: else
	fi
}

inline ring_peek()
{
	do
	:: ring_state(state);
		atomic {
			peek_from();
			if
			:: span.damaged && OVERWRITE && KEPT(lap_check)
			:: else -> break
			fi
		}
		ring_state(again);
		atomic {
			if
			:: START_OF(again.head) == START_OF(state.head) -> break
			:: else -> forget_span()
			fi
		}
	od;
	atomic { REQUIRE(sound_ring_never_looks_damaged, !span.damaged); forget(state) }
}

/* With ring_span_intact(). */
inline copy_span()
{
	atomic {
		if
		:: !CLEAR && span.size > 0 -> read(DATA(span.position), span.copy[0])
		:: else
		fi;
		if
		:: !CLEAR && span.size > 1 -> read(DATA(span.position + 1), span.copy[1])
		:: else
		fi
	}
	if
	:: OVERWRITE && KEPT(overwrite_recheck) ->
		ring_state(again);
		atomic { oldest_clean(again.head); span.intact = span.position >= oldest }
	:: else -> span.intact = true
	fi
}

#define LAST (span.position + span.size - 1)

/* What the trace would get must be what was committed. Then ring_advance(). */
inline take_span()
{
	d_step {
		if
		:: span.size ->
			REQUIRE(records_are_as_written,
				CLEAR || (true_word[span.position] && true_word[LAST] &&
					  span.copy[0] == true_word[span.position] &&
					  span.copy[span.size - 1] == true_word[LAST]));
			REQUIRE(records_are_whole_and_counted,
				true_number[span.position] == span.from.count + 1 &&
				true_number[LAST] == span.to.count &&
				true_number[LAST + 1] != span.to.count)
		:: else
		fi;
		at.head = (span.sealed -> START_OF(span.position) + SUBBUF : span.to.head);
		at.count = span.to.count;
		at.lost = at.lost + span.lost;
		lost_due = span.to.lost;
		REQUIRE(no_loss_is_invented, at.lost <= dropped && at.count <= committed)
	}
}

/* One turn of the loop in drain_ring(). */
inline drain_once()
{
	ring_peek();
	if
	:: span.found -> copy_span()
	:: else
	fi;
	atomic {
		if
		:: span.intact ->
			take_span();
			if
			:: !OVERWRITE -> STORE_RELEASE(core, TAIL, at.head, C)
			:: else /* Nobody loads it. */
			fi
		:: else
		fi;
		if
		:: stopped && !span.found ->
			REQUIRE(every_record_is_accounted_for, at.count == committed && at.lost == dropped)
		:: else
		fi;
		forget_span()
	}
}

/* copy_tail(). What it keeps must be an unbroken run, up to the head as it stood at the start. */
inline snapshot()
{
	ring_state(goal);
	do
	:: kept < SUBBUFS ->
		ring_peek();
		if
		:: !span.found -> break
		:: else
		fi;
		kept = (span.from.count != at.count && KEPT(snapshot_restart) -> 0 : kept);
		copy_span();
		atomic {
			if
			:: span.intact ->
				REQUIRE(snapshot_has_no_hole, !kept || span.from.count == at.count);
				take_span();
				kept++;
				if
				:: at.head >= goal.head -> forget_span(); break
				:: else
				fi
			:: else
			fi;
			forget_span()
		}
	:: else -> break
	od;
	REQUIRE(snapshot_is_recent, at.count >= goal.count)
}

proctype reader() provided (readers_turn || !writers_left)
{
	Core core;
	Seal at, state, again, goal;
	Span span;
	byte lost_due, oldest, word, kept;
	bool all, stopped;

	atomic { core.id = READER_CPU; all = true }
	if
	:: SNAPSHOT -> snapshot()
	:: else ->
end:		do
		:: atomic { readers_turn -> all = true; readers_turn = false }
		:: atomic {
				if
				:: all = true
				:: !stopped -> all = false
				:: !writers_left && !stopped -> /* The session stops, and all is flushed. */
					d_step {
						learn(core, cores[0].known);
						learn(core, cores[1].known);
						stopped = true;
						all = true
					}
				fi
			}
			drain_once()
		od
	fi
}
