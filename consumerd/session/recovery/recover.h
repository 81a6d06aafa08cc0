/* SPDX-License-Identifier: MIT */
/* The requests that finish a killed daemon's sessions: repair the trace, then empty the rings. */
#ifndef WISP_CONSUMERD_SESSION_RECOVERY_RECOVER_H
#define WISP_CONSUMERD_SESSION_RECOVERY_RECOVER_H

/* Tells the first user who comes that there is something to recover. */
void recovery_remind(void);

#endif
