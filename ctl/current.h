/* SPDX-License-Identifier: MIT */
/* What the command remembers between runs, in WISP_HOME or HOME. The caller frees strings. */
#ifndef WISP_CTL_CURRENT_H
#define WISP_CTL_CURRENT_H

#define SESSIONS_FOLDER ".wisp/sessions"

/* An absolute path under WISP_HOME, or else HOME. */
char *home_path(const char *relative);

char *current_session(void); /* or NULL */
void current_set_session(const char *name);
void current_set_trace(const char *url);

/*
 * Where the trace of @session is, flushed so that it is whole. For NULL: the trace that was last
 * made, by a session or by `wisp record`. Returns NULL, with the error line set, if there is none.
 */
char *current_trace(const char *session);

#endif
