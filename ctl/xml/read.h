/* SPDX-License-Identifier: MIT */
/* Session files, as `lttng save` and `wisp save` write them. */
#ifndef WISP_CTL_XML_READ_H
#define WISP_CTL_XML_READ_H

#include "common/base/json.h"

/* Appends each session's JSON to @sessions, with a "source" of the form FILE:LINE. */
int xml_read_sessions(const char *path, json_t *sessions);

#endif
