// SPDX-License-Identifier: MIT
#include "ctl/stream/mirror.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/ctf/folder.h"
#include "ctl/stream/dial.h"

#define PATIENCE (60 * SECOND)
#define REPORT_MAX 1024

struct mirror {
	const char *url;
	struct link link;
	int top;
	int parent; /* a socket; it gets "+" when the copy has caught up, and any error line */
	bool caught_up;
	bool ended;
	struct unpacker unpacker;
};

static int child = -1;

static int store_file(struct mirror *mirror, struct link_frame *frame)
{
	const char *path = cursor_string(&frame->body), *name = path_last_name(path);
	autofree char *parent = path_parent(path);
	struct text *bytes = &mirror->unpacker.records;
	autoclose int folder = -1, fd = -1;
	bool is_hidden = string_is(name, CLOCK_FILE) || string_is(name, CTF_INCOMPLETE_MARK);
	int error = is_hidden && name == path ? 0 : check_relative_path(is_hidden ? parent : path);

	bytes->length = 0;
	error = error ?: bytes_unpack(&mirror->unpacker, bytes, frame->body);
	folder = error ?: path_open_folder(mirror->top, parent, 0700, NO_LINKS);
	if (folder < 0)
		return folder;
	if (string_is(name, CTF_INCOMPLETE_MARK) && ctf_mark_incomplete(folder) && errno != EEXIST)
		return fail_errno("cannot keep a copy of '%s' (TMPDIR says where)", path);
	if (frame->type == FRAME_WHOLE_FILE)
		return file_replace(folder, name, 0600, bytes->bytes, bytes->length);
	fd = openat(folder, name, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || (errno = -write_all(fd, bytes->bytes, bytes->length)))
		return fail_errno("cannot keep a copy of '%s' (TMPDIR says where)", path);
	return 0;
}

static int take_frame(struct mirror *mirror)
{
	json_auto_t *body = NULL;
	struct link_frame frame;
	int error = link_receive(&mirror->link, WIRE_FRAME_MAX, &frame);

	if (error)
		return error;
	if (frame.type == FRAME_WHOLE_FILE || frame.type == FRAME_FILE_PART)
		return store_file(mirror, &frame);
	if (frame.type != FRAME_CAUGHT_UP)
		return fail(-EPROTO, "it sent a frame '%c' out of turn", frame.type);
	error = frame_json(&frame, &body);
	mirror->ended = json_get_bool(body, "ended");
	if (mirror->ended)
		ctf_mark_finished(mirror->top, false);
	if (!error && !mirror->caught_up)
		error = write_all(mirror->parent, "+", 1);
	mirror->caught_up = true;
	return error;
}

static void run_child(struct mirror *mirror, const char *folder)
{
	static const int ignored[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	struct pollfd parent = { mirror->parent, POLLIN };
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	mirror->link.cancel = mirror->parent;
	mirror->link.patience = PATIENCE;
	while (!error && !mirror->ended && !poll(&parent, 1, 0))
		error = take_frame(mirror);
	if (blame_collector(mirror->url, error))
		write_all(mirror->parent, failure(), strlen(failure()));
	link_close(&mirror->link);
	ctf_mark_finished(mirror->top, false);
	while (poll(&parent, 1, -1) < 0)
		;
	folder_remove(AT_FDCWD, folder);
	_exit(0);
}

int mirror_check(void)
{
	char line[REPORT_MAX];
	ssize_t length = child < 0 ? 0 : recv(child, line, sizeof(line), MSG_DONTWAIT);

	return length > 0 ? fail(-EIO, "%.*s", (int)length, line) : 0;
}

static int await_copy(void)
{
	char first;

	if (recv(child, &first, 1, MSG_PEEK) != 1)
		return fail(-EIO, "the process that copies the trace has died");
	return first == '+' ? min(recv(child, &first, 1, 0), 0) : mirror_check();
}

/* Our end of the socket stays open across exec, for `view --viewer`. */
static int fork_child(struct mirror *mirror, const char *folder)
{
	autoclose int top = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ends[2];
	pid_t pid;

	mirror->top = top;
	if (flock(top, LOCK_SH) || ctf_mark_begun(top) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) || (pid = fork()) < 0)
		return fail_errno("cannot start to copy the trace into '%s'", folder);
	close(ends[!!pid]);
	child = ends[0];
	mirror->parent = ends[1];
	if (!pid)
		run_child(mirror, folder);
	return await_copy();
}

int mirror_start(char **path, bool follow)
{
	autofree char *folder =
		string_printf("%s/wisp-copy-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
	struct mirror mirror = { *path, LINK_CLOSED };
	int error;

	if (!is_collector_url(*path))
		return check_scheme(*path);
	error = dial_collector(&mirror.link, *path,
			       json_pack("{ss,sb}", "role", "read", "follow", follow), NULL);
	if (!error && !mkdtemp(folder))
		error = fail_errno("cannot make '%s' for a copy of the trace (TMPDIR says where)",
				   folder);
	error = error ?: fork_child(&mirror, folder);
	link_close(&mirror.link);
	if (error)
		return error;
	free(*path);
	*path = steal(folder);
	return 0;
}
