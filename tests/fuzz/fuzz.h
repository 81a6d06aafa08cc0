/* SPDX-License-Identifier: MIT */
/*
 * A target is one file in targets/. It defines fuzz(), which gives the input to a parser and
 * requires what must hold afterwards. "Covers:" in its first comment starts the paths of that
 * parser's source, whose strings are the dictionary and whose coverage is reported.
 */
#ifndef WISP_TESTS_FUZZ_FUZZ_H
#define WISP_TESTS_FUZZ_FUZZ_H

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "core/cursor.h"

void fuzz(struct cursor input);
/* A target may define this. It runs once, while sockets can still be connected. */
__attribute__((weak)) void fuzz_start(void);

#define require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void fuzz_fail(const char *condition, const char *file, int line);

/* Whether @result is a failure, which must then have left a line for the user. */
bool refused(long result);

/* These copy, so that a read past the end is seen. The caller frees the result. */
char *take_string(struct cursor *input);	     /* up to a NUL, or the end */
void *take_bytes(struct cursor *input, size_t size); /* zeros where the input has ended */

/* A folder that is empty when fuzz() begins. */
extern const char *fuzz_folder;

/* Writes a file in that folder, and gives its path until the next call. */
const char *write_file(const char *name, const void *bytes, size_t size);
/* Writes what follows each line "==> NAME" as a file, up to the end or a line without a name. */
void take_files(struct cursor *input);

/* A socket on which @input has arrived and then the end. What is sent on it goes to *@peer. */
int socket_with(struct cursor input, int *peer);

/* The fuzzer's names. A target may define the second, to keep its inputs well-formed. */
int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(u8 *bytes, size_t size, size_t room, unsigned int seed);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
__attribute__((weak)) size_t LLVMFuzzerMutate(u8 *bytes, size_t size, size_t room);

/* Each changes one line, and seldom breaks its syntax. */
size_t mutate_json_lines(u8 *bytes, size_t size, size_t room, unsigned int seed);
size_t mutate_xml_lines(u8 *bytes, size_t size, size_t room, unsigned int seed);

#endif
