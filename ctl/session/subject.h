/* SPDX-License-Identifier: MIT */
/* The options with which most session commands say what they act on. */
#ifndef WISP_CTL_SESSION_SUBJECT_H
#define WISP_CTL_SESSION_SUBJECT_H

#include "ctl/client.h"
#include "ctl/outcome.h"

struct subject {
	char *session;
	char *channel;
	int kernel;
	int user;
	int agent; /* one of LTTng's Java and Python domains */
};

extern struct subject subject;
extern const struct poptOption session_option[], channel_option[], domain_options[];

/* "kernel" or "user"; else @otherwise. NULL, with the error line set, if that is NULL too. */
const char *subject_domain(const char *otherwise);

/* A number from "WARNING", "TRACE_DEBUG_LINE", "4" and the like, or a failure. */
int level_parse(const char *text);
const char *level_name(int level);

/* Sets @key from a size, or from a duration in which a bare number is microseconds, if given. */
int set_size(json_t *object, const char *key, const char *text);
int set_duration(json_t *object, const char *key, const char *text);

/* Appends the id that @text gives for a pid, uid or gid @attribute, as a number or a name. */
int add_tracked_id(json_t *ids, const char *attribute, const char *text);

/* Calls @act with the name of each session, or with @name alone unless @all. */
int for_sessions(bool all, const char *name, int (*act)(const char *name, json_t *results));

#endif
