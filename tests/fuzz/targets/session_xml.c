// SPDX-License-Identifier: MIT
/*
 * A session file. A refusal names the file; what is accepted is saved as a file that is accepted
 * too, and that saves as the same again.
 * Covers: ctl/xml/document ctl/xml/read ctl/xml/words ctl/xml/write
 */
#include "common/model/message.h"
#include "ctl/xml/read.h"
#include "ctl/xml/write.h"
#include "tests/fuzz/fuzz.h"

static int load(const void *bytes, size_t size, session_list *sessions)
{
	const char *path = write_file("session.lttng", bytes, size);
	int error = xml_read_sessions(path, sessions);

	require(!error || strstr(failure(), path));
	return error;
}

void fuzz(struct cursor input)
{
	automessage struct message loaded = {}, again = {};
	autotext struct text first = {}, second = {};

	if (load(input.at, input.left, &loaded.sessions) || !loaded.sessions.count)
		return;
	if (refused(xml_session_file(loaded.sessions.items[0], &first)))
		return;
	require(!load(first.bytes, first.length, &again.sessions));
	xml_session_file(again.sessions.items[0], &second);
	require(string_is(first.bytes, second.bytes));
}

size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned int seed)
{
	return mutate_xml_lines(bytes, size, room, seed);
}
