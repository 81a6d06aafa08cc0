// SPDX-License-Identifier: MIT
#include "tests/unit/unit.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/wire/link.h"

static void exit_badly(void)
{
	_exit(1);
}

/* The child must be the first to call OpenSSL. */
static void openssl_is_not_torn_down_at_exit(void **state)
{
	SSL_CTX *context;
	pid_t child;
	int status;

	fflush(NULL);
	child = fork();
	if (!child) {
		tls_context_new(&(struct credentials){ "/dev/null" }, false, &context);
		exit(!OPENSSL_atexit(exit_badly));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void no_refusal_lands_inside_an_unfinished_frame(void **state)
{
	autolink struct link link = LINK_CLOSED;
	autofree char *body = zalloc(WIRE_FRAME_MAX);
	autoclose int peer = -1;
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	link.fd = ends[0];
	peer = ends[1];
	link.patience = MILLISECOND;
	assert_int_equal(link_send(&link, FRAME_FILE_PART, body, WIRE_FRAME_MAX), -ETIMEDOUT);
	while (read(peer, body, WIRE_FRAME_MAX) > 0)
		;
	link_refuse(&link);
	assert_int_equal(read(peer, body, WIRE_FRAME_MAX), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(openssl_is_not_torn_down_at_exit),
		cmocka_unit_test(no_refusal_lands_inside_an_unfinished_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
