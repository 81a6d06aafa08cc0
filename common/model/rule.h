/* SPDX-License-Identifier: MIT */
/* A rule says which events a channel takes. Its channel owns it, and it owns its strings. */
#ifndef WISP_COMMON_MODEL_RULE_H
#define WISP_COMMON_MODEL_RULE_H

#include "common/base/table.h"
#include "common/model/count.h"

#define RULE_TEXT_MAX 8192
#define RULE_EXCLUSIONS_MAX 1024

enum domain {
	DOMAIN_USER,
	DOMAIN_KERNEL,
	DOMAIN_COUNTERS,
	DOMAINS
};
extern const char *const domain_names[DOMAINS + 1];
extern const struct enum_names domains;

#define IN_DOMAIN(domain) (1U << (domain))

/* Who, besides root, may add a rule to a session and choose where its snapshots go. */
enum privilege {
	PRIVILEGE_DAEMON_USER,	 /* the user that the daemon runs as */
	PRIVILEGE_SESSION_OWNER, /* the rule reads files and memory with the owner's rights */
	PRIVILEGE_ANY_CLIENT,	 /* for root's daemon, that is any member of `tracing` */
};

/*
 * An extension adds a kind with TABLE_ROW(rule_kind, name). Each member is at its most restrictive
 * when it is zero, so a kind is closed until its row opens it.
 */
struct rule_kind {
	const char *name;
	u32 domains; /* IN_DOMAIN() of each domain whose channels may have it */
	enum privilege privilege;
};

TABLE_DECLARE(rule_kind);

/* With what a rule's `pattern` means for each. */
enum builtin_rule_kind {
	RULE_TRACEPOINT,      /* an event's name, with `*` */
	RULE_SYSCALL,	      /* a system call's name, with `*` */
	RULE_PROBE,	      /* what `-e` takes; see common/model/probe.h */
	RULE_KPROBE,	      /* what LTTng's --probe takes */
	RULE_FUNCTION,	      /* what LTTng's --function takes */
	RULE_USERSPACE_PROBE, /* what LTTng's --userspace-probe takes */
	RULE_PROFILE,	      /* the value of --profile, or empty */
	RULE_COUNTERS,	      /* the value of --counters, or empty */
	BUILTIN_RULE_KINDS
};
extern const struct rule_kind builtin_rule_kinds[BUILTIN_RULE_KINDS];
#define RULE_KIND(name) (&builtin_rule_kinds[RULE_##name])

/* Why a rule records nothing, as its source last found. rule_problem_text() words each. */
enum rule_problem {
	PROBLEM_NONE,

	/* The rule is at fault, so the user is warned at once. */
	PROBLEM_UNMATCHED,	       /* no kernel event has the name; the detail is the message */
	PROBLEM_ALL_EXCLUDED,	       /* of the kernel's events */
	PROBLEM_KERNEL_LACKS_FIELDS,   /* that the filter names */
	PROBLEM_KERNEL_REFUSES,	       /* every event that matches */
	PROBLEM_UNKNOWN_EVENT,	       /* among programs' events */
	PROBLEM_KNOWN_EVENTS_EXCLUDED, /* likewise */
	PROBLEM_NO_SUCH_LEVEL,
	PROBLEM_NO_SUCH_FIELD, /* the detail is the field */
	PROBLEM_NOT_COUNTABLE, /* the detail says why */

	/* The rule may still match, so only a status or a summary tells of it. */
	PROBLEM_NOT_RECORDED, /* a program has the event, but none came */
	PROBLEM_NOT_LOADED,   /* no file with the probe has been loaded */
	PROBLEM_NOT_FIRED,    /* the probe is attached; a detail says why it may not fire */
	PROBLEM_NO_COUNTER_PASSED,
};

struct rule_diagnosis {
	enum rule_problem problem;
	char *detail; /* or NULL */
	char *hint;   /* ends the message, with its own punctuation; or NULL */
};

struct rule {
	const struct rule_kind *kind;
	char *pattern;
	char *name; /* for the event, where the user gave one; or NULL */
	string_list exclusions;
	u8 level_min;
	u8 level_max;
	char *filter;		  /* or NULL */
	struct count_spec *count; /* NULL if its events are recorded */
	bool enabled;
	bool implied; /* the user did not spell it out, so it is no news if nothing matches */

	/* The daemon's sources set these. */
	bool served; /* uprobes record it in the place of the program itself */
	struct rule_diagnosis diagnosis;
};

static inline bool rule_is(const struct rule *rule, enum builtin_rule_kind kind)
{
	return rule->kind == &builtin_rule_kinds[kind];
}

static inline bool rule_starts_timer(const struct rule *rule)
{
	return rule->count && rule->count->role == COUNT_START;
}

typedef VECTOR(struct rule *) rule_list;

void rules_free(rule_list *rules);
#define autorules __attribute__((cleanup(rules_free)))

extern const struct model rule_model;

/* NULL if this program has no such kind. */
const struct rule_kind *rule_kind_find(const char *name);
/* For clients, which may lack a row that the daemon has: a kind with only the name is made up. */
const struct rule_kind *rule_kind_named(const char *name);

/* A new rule is enabled, at every log level. */
struct rule *rules_add(rule_list *rules, const struct rule_kind *kind, const char *pattern);
/* From KIND or KIND=PATTERN, as --rule takes it. */
struct rule *rules_add_named(rule_list *rules, const char *text);
struct rule *rule_new(const struct rule_kind *kind, const char *pattern);

/* What the user calls it. */
static inline const char *rule_title(const struct rule *rule)
{
	return rule->name ?: rule->pattern;
}

/* Whether they differ at most in being enabled. */
bool rule_same(const struct rule *a, const struct rule *b);

/* Whether the pattern takes @name and no exclusion does. */
bool rule_selects(const struct rule *rule, const char *name);

/* Copies the strings, either of which may be NULL. */
void rule_diagnose(struct rule *rule, enum rule_problem problem, const char *detail,
		   const char *hint);

static inline bool rule_is_at_fault(const struct rule *rule)
{
	return rule->diagnosis.problem && rule->diagnosis.problem < PROBLEM_NOT_RECORDED;
}

/* One line for the user, which the caller frees; NULL if there is no problem. */
char *rule_problem_text(const struct rule *rule);

/* A log level from "WARNING", "TRACE_DEBUG_LINE", "4" and the like, or a failure. */
int level_parse(const char *text);
const char *level_name(int level);
/* Takes only that level if @single, or else also those that are more severe. */
int rule_set_level(struct rule *rule, const char *text, bool single);

#endif
