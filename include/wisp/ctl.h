/* SPDX-License-Identifier: MIT */
/*
 * libwispctl: controls wisp's daemon from a program, as the `wisp` command does.
 *
 * A call returns 0, or a negative errno and a line from wisp_ctl_error(). A connection is for one
 * thread at a time. Strings that it returns are valid until its next call.
 */
#ifndef WISP_CTL_H
#define WISP_CTL_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct wisp_ctl;

#define WISP_CTL_START_DAEMON 1U /* if none is running */

/* To the daemon of WISP_HOME. Gives -ENOTCONN if there is none. */
int wisp_ctl_open(unsigned int flags, struct wisp_ctl **ctl);
void wisp_ctl_close(struct wisp_ctl *ctl);

/* How long a request may take before -ETIMEDOUT; -1 for no limit. At first, two minutes. */
void wisp_ctl_set_timeout(struct wisp_ctl *ctl, int milliseconds);

/* This thread's last failure. */
const char *wisp_ctl_error(void);

/* The last request's warnings, from 0; NULL after the last. */
const char *wisp_ctl_warning(const struct wisp_ctl *ctl, unsigned int index);

/* Any request of the manual's control page. Both are JSON objects, and either may be NULL. */
int wisp_ctl_request(struct wisp_ctl *ctl, const char *request, const char *arguments,
		     const char **result);

/* The common ones. @domain is "user" or "kernel"; @filter may be NULL. */
int wisp_ctl_create(struct wisp_ctl *ctl, const char *session, const char *output);
int wisp_ctl_create_flight_recorder(struct wisp_ctl *ctl, const char *session, const char *output);
int wisp_ctl_enable_event(struct wisp_ctl *ctl, const char *session, const char *domain,
			  const char *pattern, const char *filter);
int wisp_ctl_start(struct wisp_ctl *ctl, const char *session);
int wisp_ctl_stop(struct wisp_ctl *ctl, const char *session);
int wisp_ctl_rotate(struct wisp_ctl *ctl, const char *session);
int wisp_ctl_snapshot(struct wisp_ctl *ctl, const char *session);
int wisp_ctl_destroy(struct wisp_ctl *ctl, const char *session);

/* After the request "subscribe": waits for a trigger's notification, a JSON object. */
int wisp_ctl_next_notification(struct wisp_ctl *ctl, int milliseconds, const char **notification);

/* The connection's socket, to poll. It hangs up when the daemon ends. */
int wisp_ctl_fd(const struct wisp_ctl *ctl);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
