/* SPDX-License-Identifier: MIT */
/* Makes a probe's path absolute before it is sent: the daemon has another working directory. */
#ifndef WISP_CTL_PROBES_PATH_H
#define WISP_CTL_PROBES_PATH_H

/* @text is what -e takes. The caller frees the result. */
char *probe_with_whole_path(const char *text);

/* The same for what --userspace-probe takes. */
char *place_with_whole_path(const char *text);

#endif
