/*
 * A verifier takes its bounds and its mutant from the environment, so it is compiled only once.
 * The includer lists both in SETTINGS. without_NAME=1 removes the barrier or check called NAME.
 */
#define DECLARE(name) hidden byte name;
#define READ(name) c_code { name = getenv(#name) ? atoi(getenv(#name)) : 0; };
#define KEPT(name) (!without_##name)

SETTINGS(DECLARE)

/* An assertion that a failure quotes by its name. */
#define REQUIRE(name, condition) \
	if :: !(condition) -> c_code { puts("violated: " #name); }; assert(false) :: else fi
