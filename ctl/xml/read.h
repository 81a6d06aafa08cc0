/* SPDX-License-Identifier: MIT */
/* Session files, as `lttng save` and `wisp save` write them. */
#ifndef WISP_CTL_XML_READ_H
#define WISP_CTL_XML_READ_H

#include "common/model/session.h"

/* Appends each session to @sessions, even after a failure, for the caller to free. */
int xml_read_sessions(const char *path, session_list *sessions);

#endif
