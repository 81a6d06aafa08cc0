// SPDX-License-Identifier: MIT
/*
 * Runs a session from a program, through libwispctl:
 *
 *	cc -o control examples/control.c $(pkg-config --cflags --libs wispctl)
 *	./control TRACE COMMAND
 */
#include <stdio.h>
#include <stdlib.h>

#include <wisp/ctl.h>

int main(int argc, char **argv)
{
	struct wisp_ctl *ctl = NULL;
	int status = 1;

	if (argc != 3) {
		fprintf(stderr, "usage: %s TRACE COMMAND\n", argv[0]);
		return 2;
	}
	if (wisp_ctl_open(WISP_CTL_START_DAEMON, &ctl) ||
	    wisp_ctl_create(ctl, "example", argv[1]) ||
	    wisp_ctl_enable_event(ctl, "example", "user", "shop:*", "qty > 0") ||
	    wisp_ctl_start(ctl, "example") || (status = system(argv[2])) < 0 ||
	    wisp_ctl_destroy(ctl, "example")) {
		fprintf(stderr, "%s\n", wisp_ctl_error());
		status = 1;
	}
	wisp_ctl_close(ctl);
	return !!status;
}
