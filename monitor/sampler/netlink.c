// SPDX-License-Identifier: MIT
#include "monitor/sampler/netlink.h"

#define ANSWER_SIZE 16384

struct mnl_socket *netlink_open(int protocol)
{
	return mnl_socket_open2(protocol, SOCK_CLOEXEC);
}

int netlink_ask(struct mnl_socket *link, struct nlmsghdr *request, mnl_cb_t take, void *state)
{
	char answer[ANSWER_SIZE] __aligned(8);
	int result;

	request->nlmsg_flags |= NLM_F_REQUEST;
	if (mnl_socket_sendto(link, request, request->nlmsg_len) < 0)
		return -errno;
	do {
		ssize_t size = mnl_socket_recvfrom(link, answer, sizeof(answer));

		result = size < 0 ? MNL_CB_ERROR : mnl_cb_run(answer, size, 0, 0, take, state);
	} while (result == MNL_CB_OK && request->nlmsg_flags & NLM_F_DUMP);
	return result == MNL_CB_ERROR ? -errno : 0;
}

const struct nlattr *netlink_find(const void *start, size_t size, u16 type)
{
	const char *end = (const char *)start + size;

	for (const struct nlattr *attribute = start;
	     mnl_attr_ok(attribute, end - (const char *)attribute);
	     attribute = mnl_attr_next(attribute))
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

const struct nlattr *netlink_attribute(const struct nlmsghdr *message, size_t header_size, u16 type)
{
	size_t size = mnl_nlmsg_get_payload_len(message);

	if (size < MNL_ALIGN(header_size))
		return NULL;
	return netlink_find(mnl_nlmsg_get_payload_offset(message, header_size),
			    size - MNL_ALIGN(header_size), type);
}

void netlink_copy(const struct nlattr *attribute, void *to, size_t size)
{
	memset(to, 0, size);
	if (attribute)
		memcpy(to, mnl_attr_get_payload(attribute),
		       min(size, mnl_attr_get_payload_len(attribute)));
}
