/* SPDX-License-Identifier: MIT */
/* The options with which most session commands say what they act on. */
#ifndef WISP_CTL_SESSION_SUBJECT_H
#define WISP_CTL_SESSION_SUBJECT_H

#include "ctl/client.h"
#include "ctl/outcome.h"

struct subject_options {
	char *session;
	char *channel;
	int kernel;
	int user;
	int agent; /* one of LTTng's Java and Python domains */
};

extern struct subject_options subject;
extern const struct poptOption session_option[], channel_option[], domain_options[];

/* As -k or -u says, or else @otherwise. Fails if that is DOMAINS, which stands for none. */
int subject_domain(enum domain otherwise, enum domain *domain);

/* Each leaves @value as it is if @text is NULL. A duration without a unit is in microseconds. */
int option_size(const char *text, u64 *value);
int option_duration(const char *text, u64 *value);
int option_count(const char *text, u64 *value);

#endif
