/* SPDX-License-Identifier: MIT */
/* Why a program that has probes does not record them through libwisp. Each reason has a remedy. */
#ifndef WISP_CONSUMERD_CAPTURE_ABSENCE_H
#define WISP_CONSUMERD_CAPTURE_ABSENCE_H

#include "common/elf/binaries.h"
#include "consumerd/source/source.h"

/* Here @files are those of one program. NULL if a preload will reach it, when @user runs it. */
const char *absence_foreseen(const image_list *files, const struct peer *user);

bool absence_has_library(const image_list *files);

/* For a program that is known to be absent from @session. */
void absence_note(struct session *session, const char *name, const image_list *files);

/* The first of @files with an event that a rule of the feed selects, or NULL. */
struct image *absence_wanted_file(const image_list *files, const struct feed *feed);

/* Warns of the running programs that have wanted events, and that this daemon cannot hear. */
void absence_report_running(const struct feed *feed);

#endif
