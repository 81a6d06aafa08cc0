/* SPDX-License-Identifier: MIT */
/* How the command reaches a collector, and proves who it is. */
#ifndef WISP_CTL_STREAM_DIAL_H
#define WISP_CTL_STREAM_DIAL_H

#include "common/wire/link.h"
#include "ctl/command.h"

/* --key-file, --cert, --key and --ca. Without any, WISP_KEY_FILE and so on are used. */
extern const struct poptOption credential_options[];

bool credentials_were_typed(void);
/* With absolute paths, for the daemon. The caller owns it. */
json_t *credentials_json(void);

/* Adds the URL's path to @hello, and takes that. @welcome may be NULL. */
int dial_collector(struct link *link, const char *url, json_t *hello, json_t **welcome);

/* Says in the error line which collector "it" is. Gives @error, which may be 0. */
int blame_collector(const char *url, int error);

#endif
