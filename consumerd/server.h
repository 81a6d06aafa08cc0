/* SPDX-License-Identifier: MIT */
/* The control socket and its clients. No client, however slow, holds the daemon up. */
#ifndef WISP_CONSUMERD_SERVER_H
#define WISP_CONSUMERD_SERVER_H

#include "consumerd/request.h"

/* With @on_demand, the loop ends after a minute without a session, a trigger or a client. */
int server_start(bool on_demand);
void server_stop(void);

/* The session will end when this client goes away. */
void client_adopt(struct client *client, const struct session *session);

void client_subscribe(struct client *client);
/* To the subscribed clients of root and of user @uid. */
void server_notify(json_t *notification, uid_t uid);

#endif
