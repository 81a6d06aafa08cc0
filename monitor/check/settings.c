// SPDX-License-Identifier: MIT
/* Configuration that costs performance. */
#include "common/base/file.h"
#include "common/proc/mounts.h"
#include "monitor/check/checks.h"

#define CPUFREQ "sys/devices/system/cpu/cpu%s/cpufreq/%s"
#define CLOCKSOURCE "sys/devices/system/clocksource/clocksource0/%s"
#define HUGE_PAGES "sys/kernel/mm/transparent_hugepage/%s"

struct inspection {
	struct diagnosis *diagnosis;
	const char *id;
};

struct sysfs_value {
	char text[256];
};

/* A file's line, or the choice that it marks as in "always [never]". Empty if it is missing. */
static __printf(2, 3) struct sysfs_value
	setting(const struct inspection *inspection, const char *format, ...)
{
	autotext struct text path = {}, content = {};
	struct sysfs_value value = {};
	const char *start;
	va_list arguments;

	va_start(arguments, format);
	text_vprintf(&path, format, arguments);
	va_end(arguments);
	file_read(inspection->diagnosis->root, path.bytes, 64 * KIB, &content);
	start = strchr(text_string(&content), '[');
	sscanf(start ? start + 1 : text_string(&content), "%255[^]\n]", value.text);
	return value;
}

/* Takes both strings. */
static void advise(const struct inspection *inspection, char *problem, char *remedy)
{
	*vector_add(&inspection->diagnosis->advice) =
		(struct advice){ inspection->id, problem, remedy };
}

static void inspect_governors(const struct inspection *inspection)
{
	row_for_each(core, inspection->diagnosis->figures, core) {
		struct sysfs_value governor =
			setting(inspection, CPUFREQ, core->core, "scaling_governor");
		struct sysfs_value preference =
			setting(inspection, CPUFREQ, core->core, "energy_performance_preference");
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
		advise(inspection,
		       string_printf("CPU %s saves power at the cost of speed (governor %s%s%s)",
				     core->core, governor.text,
				     *preference.text ? ", preference " : "", preference.text),
		       string_copy("cpupower frequency-set -g performance"));
		return;
	}
}

static void inspect_clock(const struct inspection *inspection)
{
	struct sysfs_value clock = setting(inspection, CLOCKSOURCE, "current_clocksource");
	struct sysfs_value others = setting(inspection, CLOCKSOURCE, "available_clocksource");

	if (!string_is(clock.text, "hpet") && !string_is(clock.text, "acpi_pm") &&
	    !string_is(clock.text, "xen") && !strstr(clock.text, "jiffies"))
		return;
	advise(inspection,
	       string_printf("clock source %s makes each reading of the time slow", clock.text),
	       strstr(others.text, "tsc") ?
		       string_printf("echo tsc >/" CLOCKSOURCE, "current_clocksource") :
		       string_copy(
			       "look for 'clocksource' in dmesg to see why the TSC is not used"));
}

static void inspect_links(const struct inspection *inspection)
{
	row_for_each(network, inspection->diagnosis->figures, network) {
		const char *name = network->interface;
		bool half = string_is(setting(inspection, "sys/class/net/%s/duplex", name).text,
				      "half");
		double megabits = network->speed * 8 / 1e6;

		if (isfinite(megabits) && (half || megabits < 1000))
			advise(inspection,
			       string_printf("link %s runs at %.0f Mbit/s%s", name, megabits,
					     half ? ", half duplex" : ""),
			       string_printf("check its cable and switch port; 'ethtool %s' shows "
					     "what it can do",
					     name));
	}
}

static void inspect_schedulers(const struct inspection *inspection)
{
	row_for_each(disk, inspection->diagnosis->figures, disk) {
		const char *name = disk->device;
		struct sysfs_value scheduler =
			setting(inspection, "sys/block/%s/queue/scheduler", name);
		bool spins = string_is(
			setting(inspection, "sys/block/%s/queue/rotational", name).text, "1");
		const char *better = NULL;

		/* Virtual disks claim to spin too, so only SCSI and SATA ones are believed. */
		if (spins && string_is(scheduler.text, "none") && string_after(name, "sd"))
			better = "mq-deadline";
		else if (!spins && string_is(scheduler.text, "bfq"))
			better = "none";
		if (better)
			advise(inspection,
			       string_printf("%s disk %s uses the I/O scheduler %s",
					     spins ? "spinning" : "solid-state", name,
					     scheduler.text),
			       string_printf("echo %s >/sys/block/%s/queue/scheduler", better,
					     name));
	}
}

static void inspect_huge_pages(const struct inspection *inspection)
{
	const struct memory_row *memory = row_of(inspection->diagnosis->figures, memory);
	double unused = memory->huge_pages_free * memory->huge_page;

	if (string_is(setting(inspection, HUGE_PAGES, "enabled").text, "never"))
		advise(inspection,
		       string_copy("transparent huge pages are off, even for programs that ask for "
				   "them"),
		       string_printf("echo madvise >/" HUGE_PAGES, "enabled"));
	else if (string_is(setting(inspection, HUGE_PAGES, "defrag").text, "always"))
		advise(inspection,
		       string_copy("page faults stall to compact memory into huge pages"),
		       string_printf("echo defer+madvise >/" HUGE_PAGES, "defrag"));
	if (unused >= memory->size / 20 && memory->huge_pages_free == memory->huge_pages)
		advise(inspection,
		       string_printf("%s is set aside as huge pages that nothing uses",
				     show_size(unused).text),
		       string_copy("sysctl vm.nr_hugepages=0"));
}

static void inspect_mount(const struct inspection *inspection, const struct mount_entry *mount)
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
			advise(inspection,
			       string_printf("%s is mounted with %s: %s", mount->path,
					     costly[i].option, costly[i].cost),
			       string_printf("mount it with %s", costly[i].remedy));
	if (!mount_has_option(mount, "relatime") && !mount_has_option(mount, "noatime"))
		advise(inspection,
		       string_printf("%s is mounted with strictatime: every read causes a write",
				     mount->path),
		       string_copy("mount it with relatime or noatime"));
}

static void inspect_mounts(const struct inspection *inspection)
{
	struct mount_list mounts;

	mount_list_open(&mounts, inspection->diagnosis->root);
	vector_for_each(mount, &mounts.entries)
		if (!string_is(mount->type, "tmpfs") &&
		    row_find(inspection->diagnosis->figures, filesystem, mount->path) &&
		    mount_is_local(mount))
			inspect_mount(inspection, mount);
	mount_list_close(&mounts);
}

static const struct {
	const char *id;
	void (*inspect)(const struct inspection *inspection);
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
	for (size_t i = 0; inspections[i].id; i++)
		if (!diagnosis_ignores(diagnosis, inspections[i].id))
			inspections[i].inspect(
				&(struct inspection){ diagnosis, inspections[i].id });
}

const char *advice_id(size_t index)
{
	return inspections[index].id;
}
