// SPDX-License-Identifier: MIT OR GPL-2.0
/* /dev/wisp, and the module's init and exit. core/ioctl.h describes the interface. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/security.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>

#include "kmod/binding.h"
#include "kmod/follow.h"
#include "kmod/scratch.h"
#include "kmod/rings.h"
#include "kmod/track.h"
#include "kmod/watch.h"

static int device_open(struct inode *inode, struct file *file)
{
	/* Whatever the node's mode: fetch steps read any of the kernel's memory. */
	if (!capable(CAP_SYS_ADMIN) || security_locked_down(LOCKDOWN_KPROBES))
		return -EPERM;
	file->private_data = wisp_channel_open();
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int device_release(struct inode *inode, struct file *file)
{
	wisp_channel_close(file->private_data);
	return 0;
}

static long copy_out(unsigned long to, const void *from, size_t size)
{
	return copy_to_user((void __user *)to, from, size) ? -EFAULT : 0;
}

static long control(struct file *file, unsigned int command, unsigned long argument)
{
	struct wisp_kernel_channel *channel = file->private_data;
	struct wisp_hello hello = { WISP_ABI, nr_cpu_ids, WISP_VERSION };
	union {
		struct wisp_create create;
		struct wisp_bind bind;
		struct wisp_track track;
		struct wisp_watch watch;
	} request;

	if (command == WISP_HELLO)
		return copy_out(argument, &hello, sizeof(hello));
	if (_IOC_TYPE(command) != WISP_IOCTL_TYPE || _IOC_SIZE(command) > sizeof(request))
		return -ENOTTY;
	if (copy_from_user(&request, (void __user *)argument, _IOC_SIZE(command)))
		return -EFAULT;
	if (command == WISP_CREATE)
		return wisp_channel_create(channel, &request.create);
	if (!channel->created)
		return -ENXIO;

	switch (command) {
	case WISP_BIND:
		return wisp_bind(channel, &request.bind);
	case WISP_UNBIND:
		return wisp_unbind(channel, argument);
	case WISP_START:
		WRITE_ONCE(channel->started, wisp_channel_now(channel));
		wisp_channel_set_gate(channel, channel->gate & ~WISP_GATE_STOPPED);
		return 0;
	case WISP_STOP:
		wisp_channel_stop(channel);
		return 0;
	case WISP_FOLLOW:
	case WISP_LAUNCH:
		return wisp_follow(channel, argument, command == WISP_LAUNCH);
	case WISP_FOLLOW_CGROUP:
		return wisp_follow_cgroup(channel, argument);
	case WISP_TRACK:
		return wisp_track(channel, &request.track);
	case WISP_CODE:
		return copy_out(argument, channel->code, WISP_CODE_SLOTS * sizeof(u64));
	case WISP_WATCH:
		return wisp_watch_open(file, &request.watch);
	case WISP_LAGS:
		return wisp_bindings_lag(channel);
	case WISP_TAKE_MISSED:
		return wisp_take_missed(channel);
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	long result = mutex_lock_killable(&wisp_lock);

	if (result)
		return result;
	result = control(file, command, argument);
	mutex_unlock(&wisp_lock);
	return result;
}

/* Without wisp_lock, under which an ioctl may wait for the address space that is locked here. */
static int device_mmap(struct file *file, struct vm_area_struct *area)
{
	struct wisp_kernel_channel *channel = file->private_data;

	return smp_load_acquire(&channel->created) ? wisp_rings_map(channel, area) : -ENXIO;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "wisp",
	.fops = &operations,
	.mode = 0600,
};

static int queue_init(void)
{
	wisp_queue = alloc_workqueue("wisp", WQ_UNBOUND, 0);
	return wisp_queue ? 0 : -ENOMEM;
}

static void queue_exit(void)
{
	destroy_workqueue(wisp_queue);
}

static void await_probes(void)
{
	tracepoint_synchronize_unregister();
	wisp_scratch_exit();
}

static int device_init(void)
{
	return misc_register(&device);
}

static void device_exit(void)
{
	misc_deregister(&device);
}

/* Started in this order, and ended in the other. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ wisp_scratch_init, await_probes },  { wisp_follow_init, wisp_follow_exit },
	{ wisp_rings_init, wisp_rings_exit }, { queue_init, queue_exit },
	{ wisp_sites_init, wisp_sites_exit }, { device_init, device_exit },
};

static size_t started;

static void wisp_exit(void)
{
	while (started)
		parts[--started].exit();
}

static int __init wisp_init(void)
{
	for (; started < ARRAY_SIZE(parts); started++) {
		int error = parts[started].init();

		if (error) {
			wisp_exit();
			return error;
		}
	}
	return 0;
}

module_init(wisp_init);
module_exit(wisp_exit);
MODULE_DESCRIPTION("Records kernel events for the wisp tracer");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_VERSION(WISP_VERSION);
