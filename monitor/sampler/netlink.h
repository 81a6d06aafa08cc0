/* SPDX-License-Identifier: MIT */
/* One question to the kernel over netlink, and its answers. */
#ifndef WISP_MONITOR_SAMPLER_NETLINK_H
#define WISP_MONITOR_SAMPLER_NETLINK_H

#include <libmnl/libmnl.h>

#include "core/port.h"

#define NETLINK_REQUEST_SIZE 256

/* NULL, with errno, on failure. */
struct mnl_socket *netlink_open(int protocol);

/* Calls @take for each answer. Gives a negative errno and sets no error line. */
int netlink_ask(struct mnl_socket *link, struct nlmsghdr *request, mnl_cb_t take, void *state);

/* The attribute of @type among those in @size bytes at @start, or NULL. */
const struct nlattr *netlink_find(const void *start, size_t size, u16 type);
/* The same, among those that follow a message's header of @header_size bytes. */
const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t header_size,
				       u16 type);

/* Copies a struct that other kernels may have made longer or shorter. The rest becomes zero. */
void netlink_copy(const struct nlattr *attribute, void *to, size_t size);

#endif
