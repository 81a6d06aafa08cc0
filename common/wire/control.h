/* SPDX-License-Identifier: MIT */
/*
 * Where a daemon and its clients meet, and what they say there.
 *
 * A client sends a line of JSON over the Unix socket: {"version", "request", arguments...}. The
 * answer is a line too: {"result", "warnings"}, or {"error", "errno"}.
 */
#ifndef WISP_COMMON_WIRE_CONTROL_H
#define WISP_COMMON_WIRE_CONTROL_H

#include <sys/un.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "core/shm.h"

#define CONTROL_VERSION 1
#define CONTROL_LINE_MAX (16 << 20)
#define CONTROL_SOCKET "control"
#define TRACING_GROUP "tracing"
#define MANIFEST_PREFIX "manifest-" /* of the files that say what ring files are */

/* Removes the first line from @input, if it is whole. @message is NULL if that is not JSON. */
bool control_take_line(struct text *input, json_t **message);

/* The tag of this process's WISP_HOME. */
u64 place_tag(void);

struct place_path {
	char text[WISP_SHM_PATH_MAX];
};

struct place_path place_folder(u32 uid);
struct sockaddr_un place_socket(u32 uid);

#endif
