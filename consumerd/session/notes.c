// SPDX-License-Identifier: MIT
/* What a session has to tell its user besides counts: notes, and why events were lost. */
#include "consumerd/session/session.h"
#include "core/shm.h"

#define NOTES_MAX 64

void session_note(struct session *session, const char *format, ...)
{
	autotext struct text line = {};

	text_add_arguments(&line, format);
	pthread_mutex_lock(&session->notes_lock);
	if (session->notes.count < NOTES_MAX)
		map_enter(&session->notes, text_string(&line), line.length, sizeof(u64));
	pthread_mutex_unlock(&session->notes_lock);
}

static const char *explain_program_loss(int error)
{
	switch (error) {
	case ENOSPC:
		return WISP_SHM_ROOT " is full; enlarge it, or lower --subbuf-size or --num-subbuf";
	case EMSGSIZE:
		return "they are larger than a sub-buffer; raise --subbuf-size";
	case EPERM:
		return "a program under a seccomp filter or WISP_SANDBOXED=1, or one that has "
		       "changed its user, cannot join a later session";
	case ETIME:
		return "a program has given up the cycle counter, as seccomp's strict mode does";
	case ENOMEM:
		return "a program is short of address space; raise its 'ulimit -v'";
	case EXDEV:
		return "a program that has changed its root or its " WISP_SHM_ROOT
		       " cannot join a session afterwards; start the session first";
	case EBUSY:
		return "too many writers without rseq were stopped in the middle of an event";
	case EINVAL:
		return "a field's name is taken, or has more than ASCII letters, digits and _";
	case E2BIG:
		return "there are too many types of event";
	default:
		return strerrordesc_np(error) ?: "the cause is unknown";
	}
}

const char *loss_text(struct loss loss)
{
	switch (loss.cause) {
	case LOSS_SAMPLES:
		return "samples came faster than they could be read; sample less often";
	case LOSS_STORAGE:
		return strerrordesc_np(loss.error);
	case LOSS_PROGRAM:
		return explain_program_loss(loss.error);
	default:
		return NULL;
	}
}

const char *session_set_loss(struct session *session, enum loss_cause cause, int error)
{
	struct loss loss = { cause, error };

	pthread_mutex_lock(&session->notes_lock);
	session->loss = loss;
	pthread_mutex_unlock(&session->notes_lock);
	return loss_text(loss);
}

struct loss session_loss(struct session *session)
{
	struct loss loss;

	pthread_mutex_lock(&session->notes_lock);
	loss = session->loss;
	pthread_mutex_unlock(&session->notes_lock);
	return loss;
}
