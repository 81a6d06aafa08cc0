/* SPDX-License-Identifier: MIT */
/* The control socket and its clients. No client, however slow, holds the daemon up. */
#ifndef WISP_CONSUMERD_CONTROL_SERVER_H
#define WISP_CONSUMERD_CONTROL_SERVER_H

#include "consumerd/control/request.h"

/* Unless it is 0, the loop ends after that long without a session or a trigger. */
int server_start(u64 leave_after_ns);
void server_stop(void);

/* The session will end when this client goes away. */
void client_adopt(struct control_client *client, struct session *session);

void client_subscribe(struct control_client *client);
/* To the subscribed clients of root and of user @uid. */
void server_notify(json_t *notification, uid_t uid);

#endif
