// SPDX-License-Identifier: MIT
#include "ctl/session/subject.h"

struct subject_options subject;

const struct poptOption session_option[] = {
	OPTION_TEXT("session", 's', &subject.session, "SESSION",
		    "this session, not the current one"),
	POPT_TABLEEND,
};

const struct poptOption channel_option[] = {
	OPTION_TEXT("channel", 'c', &subject.channel, "CHANNEL", "this channel, not the default"),
	POPT_TABLEEND,
};

const struct poptOption domain_options[] = {
	OPTION_FLAG("kernel", 'k', &subject.kernel, "the kernel's events"),
	OPTION_FLAG("userspace", 'u', &subject.user, "programs' events"),
	OPTION_FLAG("jul", 'j', &subject.agent, NULL),
	OPTION_FLAG("log4j", 'l', &subject.agent, NULL),
	OPTION_FLAG("python", 0, &subject.agent, NULL),
	POPT_TABLEEND,
};

int subject_domain(enum domain otherwise, enum domain *domain)
{
	if (subject.agent)
		return fail(-EINVAL,
			    "--jul, --log4j and --python need LTTng's agents, which wisp lacks; "
			    "trace the runtime's probes with -e usdt:... instead");
	if (subject.kernel && subject.user)
		return fail(-EINVAL, "give only one of --kernel and --userspace");
	if (!subject.kernel && !subject.user && otherwise == DOMAINS)
		return fail(-EINVAL, "say whose events: --kernel (-k) or --userspace (-u)");
	*domain = subject.kernel ? DOMAIN_KERNEL : subject.user ? DOMAIN_USER : otherwise;
	return 0;
}

int option_size(const char *text, u64 *value)
{
	return text ? parse_size(text, value) : 0;
}

int option_duration(const char *text, u64 *value)
{
	return text ? parse_duration(text, MICROSECOND, value) : 0;
}

int option_count(const char *text, u64 *value)
{
	return text ? parse_number(text, INT32_MAX, value) : 0;
}
