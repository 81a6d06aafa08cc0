/*
 * Weak memory: what C11 promises of relaxed, release and acquire accesses and of fences.
 *
 * Every store stays in a log. A load may return any store to its place, unless its CPU knows of
 * a later one. A CPU comes to know another's stores only through a pair of barriers. So stores
 * appear out of order, and loads run early, in every way that arm64 allows, and in a few more:
 * a dependency orders nothing here, because a compiler may break it.
 *
 * arm64 also lets a load run after a later store. No log can show that, so such a load is
 * guarded instead: see `guard`.
 *
 * The includer defines CPUS, PLACES and STORES_MAX.
 */

/* A set of stores: for each CPU, all of its own up to this index in the log. */
typedef Stores {
	byte upto[CPUS]
}

typedef Store {
	byte value;
	byte cpu;
	byte previous; /* to the same place; entry 0 is the zero that all places start with */
	Stores tells   /* what a CPU knows once it has acquired this */
}

typedef Core {
	byte id;
	Stores known;
	Stores fenced;	    /* what it knew at its last write barrier */
	Stores loaded;	    /* what it will know after its next read barrier */
	byte oldest[PLACES] /* loads from one place never go back */
}

Store history[STORES_MAX];
byte stores;
byte newest[PLACES];
Stores fully_fenced;

/* For each place, how long the log was at the last guarded load, plus 1; and who loaded. */
byte guarded[PLACES];
byte guardian;

hidden byte each;
byte chosen;

#define KNOWS(core, index) (index <= core.known.upto[history[index].cpu])

inline include(into, from)
{
	for (each : 0 .. CPUS - 1) {
		into.upto[each] = (from.upto[each] > into.upto[each] -> from.upto[each] : into.upto[each])
	}
}

inline learn(core, news)
{
	include(core.known, news);
	include(core.loaded, news);
	for (each : 0 .. PLACES - 1) { /* Forgetting what is implied lets equal states meet. */
		core.oldest[each] = (KNOWS(core, core.oldest[each]) -> 0 : core.oldest[each])
	}
}

inline append(core, place, new_value)
{
	stores++;
	history[stores].value = new_value;
	history[stores].cpu = core.id;
	history[stores].previous = newest[place];
	newest[place] = stores;
	core.known.upto[core.id] = stores;
	core.loaded.upto[core.id] = stores;
	include(history[stores].tells, core.fenced)
}

/* Each barrier has a name, by which a mutant removes it. */
#define WMB(core, name) d_step { if :: KEPT(name) -> include(core.fenced, core.known) :: else fi; skip }
#define RMB(core, name) d_step { if :: KEPT(name) -> learn(core, core.loaded) :: else fi; skip }
#define MB(core, name) d_step { if :: KEPT(name) -> full_barrier(core) :: else fi; skip }

inline full_barrier(core)
{
	learn(core, core.loaded);
	learn(core, fully_fenced);
	include(fully_fenced, core.known);
	include(core.fenced, core.known)
}

/* Stores to one place must be ordered, or the order of the log would be only one of several. */
inline store(core, place, new_value)
{
	d_step {
		REQUIRE(one_writer_at_a_time, KNOWS(core, newest[place]));
		REQUIRE(reused_only_after_it_was_read, guarded[place] <= core.known.upto[guardian]);
		guarded[place] = 0;
		append(core, place, new_value);
		skip
	}
}

#define STORE_RELEASE(core, place, new_value, name) atomic { \
	store(core, place, new_value); \
	d_step { if :: KEPT(name) -> include(history[stores].tells, core.known) :: else fi; skip } }

inline choose(core, place, result)
{
	chosen = newest[place];
	do
	:: break
	:: !KNOWS(core, chosen) && chosen > core.oldest[place] -> chosen = history[chosen].previous
	od;
	skip;
	d_step {
		core.oldest[place] = (KNOWS(core, chosen) -> 0 : chosen);
		include(core.loaded, history[chosen].tells);
		result = history[chosen].value
	}
}

inline load(core, place, result)
{
	atomic { choose(core, place, result); chosen = 0 }
}

#define LOAD_ACQUIRE(core, place, result, name) atomic { \
	choose(core, place, result); \
	d_step { if :: KEPT(name) -> learn(core, history[chosen].tells) :: else fi; chosen = 0 } }

/*
 * Says that a load from @place must not see a store that is yet to come. Whoever stores there
 * next must have acquired something that this CPU released after the load.
 */
inline guard(core, place)
{
	guarded[place] = stores + 1;
	guardian = core.id
}

/* An atomic operation sees the newest value. This one is relaxed, and passes on what that told. */
#define NEWEST(place) history[newest[place]].value
#define UPDATE(core, place, new_value) d_step { \
	include(core.loaded, history[newest[place]].tells); \
	append(core, place, new_value); \
	include(history[stores].tells, history[history[stores].previous].tells); skip }
