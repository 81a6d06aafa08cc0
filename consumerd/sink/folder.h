/* SPDX-License-Identifier: MIT */
/* The part of the folder sink that recovery needs too. */
#ifndef WISP_CONSUMERD_SINK_FOLDER_H
#define WISP_CONSUMERD_SINK_FOLDER_H

#include "common/ctf/folder.h"

/* Lists the streams of each sub-trace in the output folder @top, and marks it as finished. */
void folder_sink_finish(int top, bool incomplete);

#endif
