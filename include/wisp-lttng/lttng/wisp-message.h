/* SPDX-License-Identifier: MIT */
/* A formatted message, for <lttng/tracef.h> and <lttng/tracelog.h>. Only a long one allocates. */
#ifndef WISP_LTTNG_MESSAGE_H
#define WISP_LTTNG_MESSAGE_H

#include <errno.h>
#include <stdarg.h>

#include <lttng/tracepoint.h>

struct wisp_message {
	char *text;
	unsigned int length;
	char room[512];
};

WISP_LTTNG_FUNCTION_ __attribute__((format(printf, 2, 0))) void
wisp_message_vprintf_(struct wisp_message *message, const char *format, va_list list)
{
	int saved = errno, length;
	char *longer = NULL;
	va_list again;

	__builtin_va_copy(again, list);
	length = vsnprintf(message->room, sizeof(message->room), format, list);
	if (length >= (int)sizeof(message->room))
		longer = (char *)malloc((size_t)length + 1);
	errno = saved;
	if (longer)
		vsnprintf(longer, (size_t)length + 1, format, again);
	va_end(again);
	message->text = longer ? longer : message->room;
	message->length = length < 0 ? 0 : (unsigned int)strlen(message->text);
}

WISP_LTTNG_FUNCTION_ __attribute__((format(printf, 2, 3))) void
wisp_message_printf_(struct wisp_message *message, const char *format, ...)
{
	va_list list;

	va_start(list, format);
	wisp_message_vprintf_(message, format, list);
	va_end(list);
}

WISP_LTTNG_FUNCTION_ void wisp_message_free_(struct wisp_message *message)
{
	if (message->text != message->room)
		free(message->text);
}

#endif
