/* SPDX-License-Identifier: MIT */
/* What wisp knows about the probes of Python, PHP and the JVM: their fields, and their switches. */
#ifndef WISP_CONSUMERD_SOURCE_UPROBE_RUNTIME_H
#define WISP_CONSUMERD_SOURCE_UPROBE_RUNTIME_H

#include "common/elf/sites.h"
#include "consumerd/source/source.h"
#include "consumerd/source/uprobe/steps.h"

/* "NAME[:TYPE] ..." for the arguments in order, or NULL. The type "text" takes two. */
const char *runtime_fields(const char *event);

/* Moves a site that is known never to fire to where it was meant to. */
void runtime_relocate(struct site *site);

/*
 * Where a runtime passes a string oddly, corrects the step that will @read argument @number, which
 * is at @operand. It may add @steps that set the program's `length`.
 */
void runtime_correct(const struct site *site, int number, const struct operand *operand,
		     uprobe_steps *steps, struct wisp_step *read);

/*
 * These give a launched target the settings that make a probe fire: any that @probe may match in a
 * file that is not known yet, or the one at @site. A setting changes how the runtime works, so it
 * is only for a probe that the user asked for.
 */
void runtime_prepare(struct session *session, const struct probe *probe);
void runtime_prepare_site(struct session *session, const struct site *site);

/* What the user must do to make @event fire in process @pid, or in any if that is 0; or NULL. */
const char *runtime_advice(const char *event, pid_t pid);

/* Whether @site fires only while another semaphore is up, and where a breakpoint can hold that. */
bool runtime_needs_semaphore(const struct site *site, u64 *offset, u64 *semaphore);

#endif
