// SPDX-License-Identifier: MIT
#include <sys/socket.h>
#include <linux/netlink.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "consumerd/capture/hotplug.h"
#include "consumerd/control/loop.h"
#include "consumerd/drain/topology.h"

#define POLL_NS (100 * MILLISECOND)

static CDS_LIST_HEAD(listeners);
static int uevents = -1; /* owned by `uevent_watch` */
static struct watch *uevent_watch, *poll_timer;
static u64 offline_at[WISP_CPUS_MAX]; /* when a poll last found it so, or 0 */

static void announce_cpu(u32 cpu)
{
	struct hotplug_listener *listener;

	cds_list_for_each_entry(listener, &listeners, link)
		listener->cpu_online(listener, cpu,
				     offline_at[cpu] ? now_ns(CLOCK_MONOTONIC) - offline_at[cpu] :
						       0);
	offline_at[cpu] = 0;
}

/* A CPU shows as online before perf can use it. So this gives the uevent one more period. */
static void poll_cpus(void *unused)
{
	u64 now = now_ns(CLOCK_MONOTONIC);
	struct cpu_set online = {};
	bool waiting = false;

	cpu_set_read("/sys/devices/system/cpu/online", &online);
	for (u32 cpu = 0; cpu < topology()->cpus && cpu_set_count(&online); cpu++) {
		if (!cpu_set_has(&online, cpu))
			offline_at[cpu] = now;
		else if (offline_at[cpu] && now - offline_at[cpu] > 3 * POLL_NS / 2)
			announce_cpu(cpu);
		waiting |= !!offline_at[cpu];
	}
	loop_set_timer(poll_timer, waiting ? POLL_NS : 0, 0);
}

void hotplug_catch_up(void)
{
	struct hotplug_listener *listener;
	bool loaded = false, went_offline = false;

	while (uevents >= 0) {
		char message[128] = {};
		bool failed = recv(uevents, message, sizeof(message) - 1, 0) < 0;
		const char *cpu = string_after(message, "online@/devices/system/cpu/cpu");

		if (failed && errno != ENOBUFS)
			break;
		if (cpu && (u32)atoi(cpu) < topology()->cpus)
			announce_cpu(atoi(cpu));
		went_offline |= failed || string_after(message, "offline@");
		loaded |= failed || string_after(message, "add@/module/");
	}
	if (went_offline)
		poll_cpus(NULL);
	cds_list_for_each_entry(listener, &listeners, link)
		if (loaded)
			listener->module_loaded(listener);
}

static void on_uevent(void *unused)
{
	hotplug_catch_up();
}

void hotplug_listen(struct hotplug_listener *listener)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	if (cds_list_empty(&listeners)) {
		uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				 NETLINK_KOBJECT_UEVENT);
		if (bind(uevents, (struct sockaddr *)&kernel, sizeof(kernel)))
			cleanup_close(&uevents);
		uevent_watch = uevents >= 0 ? loop_watch(uevents, on_uevent, NULL) : NULL;
		poll_timer = loop_timer(poll_cpus, NULL);
		memset(offline_at, 0, sizeof(offline_at));
		poll_cpus(NULL);
	}
	cds_list_add_tail(&listener->link, &listeners);
}

void hotplug_unlisten(struct hotplug_listener *listener)
{
	if (!listener->link.next)
		return;
	cds_list_del(&listener->link);
	listener->link.next = NULL;
	if (!cds_list_empty(&listeners))
		return;
	loop_remove(steal(uevent_watch));
	loop_remove(steal(poll_timer));
	uevents = -1;
}
