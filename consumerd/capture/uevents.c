// SPDX-License-Identifier: MIT
#include <sys/socket.h>
#include <linux/netlink.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "consumerd/capture/uevents.h"

int uevents_open(void)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	autoclose int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				  NETLINK_KOBJECT_UEVENT);

	return fd < 0 || bind(fd, (struct sockaddr *)&kernel, sizeof(kernel)) ? -1 : steal_fd(fd);
}

bool uevents_next(int fd, struct uevent *event)
{
	char message[128] = {};
	bool dropped = recv(fd, message, sizeof(message) - 1, 0) < 0;
	const char *cpu = string_after(message, "online@/devices/system/cpu/cpu");

	if (dropped && errno != ENOBUFS)
		return false;
	event->cpu = cpu ? atoi(cpu) : -1;
	event->module = dropped || string_after(message, "add@/module/");
	return true;
}
