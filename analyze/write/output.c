// SPDX-License-Identifier: MIT
#include "analyze/write/output.h"

#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"

int output_open(struct output_file *output, const char *path)
{
	*output = (struct output_file){ .fd = STDOUT_FILENO };
	if (!path || string_is(path, "-"))
		return 0;
	output->path = path;
	output->stale = true;
	output->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	return output->fd < 0 ? fail_errno("cannot create '%s'", path) : 0;
}

/* A pipe or a device cannot be emptied, and need not be. */
static void empty_once(struct output_file *output)
{
	if (output->stale && ftruncate(output->fd, 0) && errno != EINVAL)
		output->error = errno;
	output->stale = false;
}

void output_flush(struct output_file *output)
{
	if (output->fd < 0 || !output->text.length)
		return;
	empty_once(output);
	if (!output->error && write_all(output->fd, output->text.bytes, output->text.length))
		output->error = errno ?: EIO;
	output->text.length = 0;
}

int output_close(struct output_file *output)
{
	empty_once(output);
	output_flush(output);
	text_free(&output->text);
	if (output->path && close(output->fd) && !output->error)
		output->error = errno;
	errno = output->error;
	return errno ? fail_errno("cannot write '%s'", output->path ?: "standard output") : 0;
}
