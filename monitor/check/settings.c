// SPDX-License-Identifier: MIT
/* Configuration that costs performance. */
#include "common/base/file.h"
#include "common/proc/mounts.h"
#include "monitor/check/checks.h"

#define CPUFREQ "sys/devices/system/cpu/cpu%s/cpufreq/%s"
#define CLOCKSOURCE "sys/devices/system/clocksource/clocksource0/%s"
#define HUGE_PAGES "sys/kernel/mm/transparent_hugepage/%s"

/* The choice that a line marks, as in "always [never]"; or else all of it. */
static struct file_line choice_in(struct file_line line)
{
	struct file_line choice = line;
	const char *start = strchr(line.text, '[');

	if (start)
		sscanf(start + 1, "%[^]]", choice.text);
	return choice;
}

/* Takes both strings. check_settings() fills in the id. */
static void advise(struct diagnosis *host, char *problem, char *remedy)
{
	*vector_add(&host->advice) = (struct advice){ NULL, problem, remedy };
}

static void inspect_governors(struct diagnosis *host)
{
	row_for_each(core, host->figures, core) {
		struct file_line governor =
			file_read_line(host->root, CPUFREQ, core->core, "scaling_governor");
		struct file_line preference = file_read_line(host->root, CPUFREQ, core->core,
							     "energy_performance_preference");
		/*
		 * If the CPU picks its own speed, "powersave" only means that it follows the
		 * preference.
		 */
		bool slow = *preference.text ? !!strstr(preference.text, "power") :
					       string_is(governor.text, "powersave") ||
						       string_is(governor.text, "conservative") ||
						       string_is(governor.text, "ondemand");

		if (!slow)
			continue;
		advise(host,
		       string_printf("CPU %s saves power at the cost of speed (governor %s%s%s)",
				     core->core, governor.text,
				     *preference.text ? ", preference " : "", preference.text),
		       string_copy("cpupower frequency-set -g performance"));
		return;
	}
}

static void inspect_clock(struct diagnosis *host)
{
	struct file_line clock = file_read_line(host->root, CLOCKSOURCE, "current_clocksource");
	struct file_line others = file_read_line(host->root, CLOCKSOURCE, "available_clocksource");

	if (!string_is(clock.text, "hpet") && !string_is(clock.text, "acpi_pm") &&
	    !string_is(clock.text, "xen") && !strstr(clock.text, "jiffies"))
		return;
	advise(host,
	       string_printf("clock source %s makes each reading of the time slow", clock.text),
	       strstr(others.text, "tsc") ?
		       string_printf("echo tsc >/" CLOCKSOURCE, "current_clocksource") :
		       string_copy(
			       "look for 'clocksource' in dmesg to see why the TSC is not used"));
}

static void inspect_links(struct diagnosis *host)
{
	row_for_each(network, host->figures, network) {
		const char *name = network->interface;
		bool half = string_is(
			file_read_line(host->root, "sys/class/net/%s/duplex", name).text, "half");
		double megabits = network->speed * 8 / 1e6;

		if (isfinite(megabits) && (half || megabits < 1000))
			advise(host,
			       string_printf("link %s runs at %.0f Mbit/s%s", name, megabits,
					     half ? ", half duplex" : ""),
			       string_printf("check its cable and switch port; 'ethtool %s' shows "
					     "what it can do",
					     name));
	}
}

static void inspect_schedulers(struct diagnosis *host)
{
	row_for_each(disk, host->figures, disk) {
		const char *name = disk->device;
		struct file_line scheduler =
			choice_in(file_read_line(host->root, "sys/block/%s/queue/scheduler", name));
		bool spins = string_is(
			file_read_line(host->root, "sys/block/%s/queue/rotational", name).text,
			"1");
		const char *better = NULL;

		/* Virtual disks claim to spin too, so only SCSI and SATA ones are believed. */
		if (spins && string_is(scheduler.text, "none") && string_after(name, "sd"))
			better = "mq-deadline";
		else if (!spins && string_is(scheduler.text, "bfq"))
			better = "none";
		if (better)
			advise(host,
			       string_printf("%s disk %s uses the I/O scheduler %s",
					     spins ? "spinning" : "solid-state", name,
					     scheduler.text),
			       string_printf("echo %s >/sys/block/%s/queue/scheduler", better,
					     name));
	}
}

static void inspect_huge_pages(struct diagnosis *host)
{
	const struct memory_row *memory = row_of(host->figures, memory);
	double unused = memory->huge_pages_free * memory->huge_page;

	if (string_is(choice_in(file_read_line(host->root, HUGE_PAGES, "enabled")).text, "never"))
		advise(host,
		       string_copy("transparent huge pages are off, even for programs that ask for "
				   "them"),
		       string_printf("echo madvise >/" HUGE_PAGES, "enabled"));
	else if (string_is(choice_in(file_read_line(host->root, HUGE_PAGES, "defrag")).text,
			   "always"))
		advise(host, string_copy("page faults stall to compact memory into huge pages"),
		       string_printf("echo defer+madvise >/" HUGE_PAGES, "defrag"));
	if (unused >= memory->size / 20 && memory->huge_pages_free == memory->huge_pages)
		advise(host,
		       string_printf("%s is set aside as huge pages that nothing uses",
				     show_size(unused).text),
		       string_copy("sysctl vm.nr_hugepages=0"));
}

static void inspect_mount(struct diagnosis *host, const struct mount_entry *mount)
{
	static const struct {
		const char *option, *cost, *remedy;
	} costly[] = {
		{ "sync", "every write waits for the device", "async" },
		{ "dirsync", "every change to a folder waits for the device", "no dirsync" },
		{ "data=journal", "all data is written twice", "data=ordered" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(costly); i++)
		if (mount_has_option(mount, costly[i].option))
			advise(host,
			       string_printf("%s is mounted with %s: %s", mount->path,
					     costly[i].option, costly[i].cost),
			       string_printf("mount it with %s", costly[i].remedy));
	if (!mount_has_option(mount, "relatime") && !mount_has_option(mount, "noatime"))
		advise(host,
		       string_printf("%s is mounted with strictatime: every read causes a write",
				     mount->path),
		       string_copy("mount it with relatime or noatime"));
}

static void inspect_mounts(struct diagnosis *host)
{
	struct mount_list mounts;

	mount_list_open(&mounts, host->root);
	vector_for_each(mount, &mounts.entries)
		if (!string_is(mount->type, "tmpfs") &&
		    row_find(host->figures, filesystem, mount->path) && mount_is_local(mount))
			inspect_mount(host, mount);
	mount_list_close(&mounts);
}

static const struct {
	const char *id;
	void (*inspect)(struct diagnosis *host);
} inspections[] = {
	{ "cpu-governor", inspect_governors },
	{ "clock-source", inspect_clock },
	{ "link-speed", inspect_links },
	{ "io-scheduler", inspect_schedulers },
	{ "huge-pages", inspect_huge_pages },
	{ "mount-options", inspect_mounts },
	{},
};

void check_settings(struct diagnosis *diagnosis)
{
	for (size_t i = 0, done = 0; inspections[i].id; i++) {
		if (!diagnosis_ignores(diagnosis, inspections[i].id))
			inspections[i].inspect(diagnosis);
		while (done < diagnosis->advice.count)
			diagnosis->advice.items[done++].id = inspections[i].id;
	}
}

const char *advice_id(size_t index)
{
	return inspections[index].id;
}
