// SPDX-License-Identifier: MIT
#include "collectord/hook.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <urcu/list.h>

#include "collectord/durable.h"
#include "core/hash.h"

#define QUEUE_FOLDER ".queue"
#define RUNNERS 4
#define RETRY_FIRST (250 * MILLISECOND)
#define RETRY_MAX (300 * SECOND)
#define RUN_MAX (3600 * SECOND)
#define STOP_GRACE (2 * SECOND)
#define POLL_MS 10
#define HELD UINT64_MAX

struct job {
	struct cds_list_head entry;
	char *chunk;
	u64 due; /* on CLOCK_MONOTONIC */
	u64 pause;
	bool running;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static CDS_LIST_HEAD(jobs);
static pthread_t runners[RUNNERS];
static int queue = -1;

/* NAME holds the chunk's path. NAME-remove says that retention is waiting for it. */
static struct shown file_of(const char *chunk, const char *suffix)
{
	struct shown name;

	snprintf(name.text, sizeof(name.text), "%016llx%s", wisp_hash(chunk, strlen(chunk)),
		 suffix);
	return name;
}

static struct job *job_of(const char *chunk)
{
	struct job *job;

	cds_list_for_each_entry(job, &jobs, entry)
		if (string_is(job->chunk, chunk))
			return job;
	return NULL;
}

static void add_job(const char *chunk, u64 due)
{
	struct job job = { .chunk = string_copy(chunk), .due = due, .pause = RETRY_FIRST };

	cds_list_add_tail(copy_of(&job, sizeof(job)), &jobs);
}

int hook_queue(const char *chunk)
{
	GUARD(&lock);
	int error;

	if (queue < 0 || job_of(chunk))
		return 0;
	error = durable_replace(queue, file_of(chunk, "").text, chunk, strlen(chunk));
	if (!error)
		add_job(chunk, HELD);
	return error;
}

void hooks_release(const char *session)
{
	GUARD(&lock);
	struct job *job;

	cds_list_for_each_entry(job, &jobs, entry) {
		const char *rest = job->due == HELD ? string_after(job->chunk, session) : NULL;

		if (rest && (!*rest || *rest == '/')) {
			job->due = 0;
			pthread_cond_signal(&changed);
		}
	}
}

/* Returns 1 if the removal will follow the job. */
static int defer_removal(const char *chunk)
{
	GUARD(&lock);

	if (!job_of(chunk))
		return 0;
	if (mknodat(queue, file_of(chunk, "-remove").text, S_IFREG | CTF_FILE_MODE, 0) &&
	    errno != EEXIST)
		return fail_errno("cannot write in '%s/" QUEUE_FOLDER "'", collector.path);
	fsync(queue);
	return 1;
}

int hook_remove_chunk(const char *chunk)
{
	int deferred = defer_removal(chunk);

	return deferred ? min(deferred, 0) : ctf_chunk_remove(collector.top, chunk);
}

/* In a process group of its own, so that its children can be ended with it. */
static int spawn(const char *chunk, pid_t *pid)
{
	autofree char *path = string_printf("%s/%s", collector.path, chunk);
	autofree VECTOR(const char *) words = {};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int cause;

	vector_for_each(word, &collector.on_chunk)
		*vector_add(&words) = *word;
	*vector_add(&words) = path;
	*vector_add(&words) = chunk;
	vector_add(&words);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	cause = posix_spawnp(pid, words.items[0], &actions, &attributes, (char **)words.items,
			     environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return cause ? fail(-cause, "cannot be run: %s", strerror(cause)) : 0;
}

static int run_program(const char *chunk)
{
	u64 deadline = now_ns(CLOCK_MONOTONIC) + RUN_MAX;
	bool warned = false;
	int status = 0;
	pid_t pid;
	int error = spawn(chunk, &pid);

	if (error)
		return error;
	for (; !waitpid(pid, &status, WNOHANG); poll(NULL, 0, POLL_MS)) {
		u64 now = now_ns(CLOCK_MONOTONIC);

		if (now < deadline && (warned || !READ_ONCE(collector.stopping)))
			continue;
		kill(-pid, warned ? SIGKILL : SIGTERM);
		warned = true;
		deadline = now + STOP_GRACE;
	}
	if (WIFSIGNALED(status))
		return fail(-EIO, "was ended by signal %d", WTERMSIG(status));
	return status ? fail(-EIO, "exited with %d", WEXITSTATUS(status)) : 0;
}

/* The oldest job that is due, or NULL when the collector stops. */
static struct job *take_job(void)
{
	GUARD(&lock);

	while (!READ_ONCE(collector.stopping)) {
		u64 now = now_ns(CLOCK_MONOTONIC), next = now + RETRY_MAX;
		struct timespec until;
		struct job *job;

		cds_list_for_each_entry(job, &jobs, entry) {
			if (!job->running && job->due <= now) {
				job->running = true;
				return job;
			}
			next = job->running ? next : min(next, job->due);
		}
		until = timespec_of(next);
		pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until);
	}
	return NULL;
}

static void retry(struct job *job)
{
	GUARD(&lock);

	complain("'%s' %s for '%s'; trying again in %s", collector.on_chunk.items[0], failure(),
		 job->chunk,
		 READ_ONCE(collector.stopping) ? "the next collector" :
						 show_duration(job->pause).text);
	job->due = now_ns(CLOCK_MONOTONIC) + job->pause;
	job->pause = min(2 * job->pause, RETRY_MAX);
	job->running = false;
}

static void retire(struct job *job)
{
	autofree char *chunk = job->chunk;

	pthread_mutex_lock(&lock);
	cds_list_del(&job->entry);
	pthread_mutex_unlock(&lock);
	free(job);
	if (file_exists(queue, file_of(chunk, "-remove").text) &&
	    ctf_chunk_remove(collector.top, chunk))
		complain("%s", failure());
	unlinkat(queue, file_of(chunk, "-remove").text, 0);
	unlinkat(queue, file_of(chunk, "").text, 0);
}

static void *run_jobs(void *unused)
{
	for (struct job *job; (job = take_job());) {
		bool gone = faccessat(collector.top, job->chunk, F_OK, 0) && errno == ENOENT;

		if (!gone && run_program(job->chunk))
			retry(job);
		else
			retire(job);
	}
	return NULL;
}

/* A misspelt name should show now, and not at the first rotation. */
static int check_program(const char *program)
{
	autofree char *found = NULL;
	int error = path_find_program(program, &found);

	return error ? fail(error,
			    "--on-chunk '%s' is not a program that can be run; give its arguments "
			    "with --on-chunk-arg",
			    program) :
		       0;
}

static void load_queue(void)
{
	autoclosedir DIR *folder = folder_open(queue, ".");
	autotext struct text chunk = {};

	for (const char *name; (name = folder_next(folder));)
		if (!file_read(queue, name, PATH_MAX, &chunk) &&
		    string_is(file_of(text_string(&chunk), "").text, name))
			add_job(chunk.bytes, 0);
}

int hooks_start(void)
{
	if (!collector.on_chunk.count)
		return 0;
	queue = check_program(collector.on_chunk.items[0]) ?:
			ctf_folder_open(collector.top, QUEUE_FOLDER);
	if (queue < 0)
		return queue;
	load_queue();
	for (int i = 0; i < RUNNERS; i++)
		if ((errno = pthread_create(&runners[i], NULL, run_jobs, NULL)))
			return fail_errno("cannot start a thread");
	return 0;
}

void hooks_stop(void)
{
	pthread_mutex_lock(&lock);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	for (int i = 0; queue >= 0 && i < RUNNERS; i++)
		pthread_join(runners[i], NULL);
}
