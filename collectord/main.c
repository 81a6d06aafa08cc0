// SPDX-License-Identifier: MIT
/* wisp-collectord: stores the traces that many hosts stream to it. */
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <unistd.h>

#include "collectord/durable.h"
#include "collectord/hook.h"
#include "collectord/server.h"
#include "common/base/format.h"
#include "common/command/command.h"
#include "common/proc/process.h"

#define CONNECTIONS_DEFAULT "1024"
#define CONNECTIONS_LIMIT 100000
#define FOLDER_FORMAT 1 /* of all that the collector keeps beside the traces */
#define FORMAT_FILE ".format"
#define IDLE_DEFAULT "60s"
#define IDLE_MIN (100 * MILLISECOND)

struct collector collector;

static const char *output, *listen_at, *new_key, *quota, *on_chunk, **on_chunk_arguments;
static const char *connections = CONNECTIONS_DEFAULT, *idle = IDLE_DEFAULT;
static int insecure, compress, always_on;
static struct credentials credentials;

static const struct poptOption options[] = {
	OPTION_TEXT("output", 'o', &output, "DIR", "store traces in DIR/HOST/SESSION"),
	OPTION_TEXT("listen", 'l', &listen_at, "ADDRESS:PORT",
		    "port " WIRE_PORT " of all addresses, or of loopback without TLS"),
	OPTION_TEXT("key-file", 0, &credentials.key_file, "FILE", "TLS with a shared key"),
	OPTION_TEXT("new-key", 0, &new_key, "FILE", "only write a new shared key"),
	OPTION_TEXT("cert", 0, &credentials.cert, "FILE", "TLS with this certificate"),
	OPTION_TEXT("key", 0, &credentials.key, "FILE", "its private key"),
	OPTION_TEXT("ca", 0, &credentials.ca, "FILE", "who signs the clients' ones"),
	OPTION_FLAG("insecure", 0, &insecure, "listen beyond loopback without TLS"),
	OPTION_TEXT("quota", 0, &quota, "SIZE", "the most that one host may store"),
	OPTION_FLAG("compress", 0, &compress, "store packets as they came, compressed"),
	OPTION_FLAG("sync", 0, &always_on,
		    "acknowledge only what survives a power cut (always on)"),
	OPTION_TEXT("on-chunk", 0, &on_chunk, "FILE", "run this program for each finished chunk"),
	OPTION_LIST("on-chunk-arg", 0, &on_chunk_arguments, "WORD",
		    "give it this argument first; repeatable"),
	OPTION_TEXT("max-connections", 0, &connections, "COUNT",
		    "refuse more (" CONNECTIONS_DEFAULT ")"),
	OPTION_TEXT("idle-timeout", 0, &idle, "DURATION",
		    "drop a client that stalls this long (" IDLE_DEFAULT ")"),
	POPT_TABLEEND,
};

static int read_settings(void)
{
	int error = parse_number(connections, CONNECTIONS_LIMIT, &collector.connections_max) ?:
			    parse_duration(idle, SECOND, &collector.idle_ns);

	if (!error && quota)
		error = parse_size(quota, &collector.quota);
	if (error)
		return error;
	if (!output || !*output)
		return fail(-EINVAL, "say where the traces go, with -o DIR");
	if (!collector.connections_max || (quota && !collector.quota))
		return fail(-EINVAL, "--max-connections and --quota must be more than 0");
	if (collector.idle_ns < IDLE_MIN)
		return fail(-EINVAL, "--idle-timeout '%s' is under the limit of 100ms", idle);
	if (on_chunk_arguments && !on_chunk)
		return fail(-EINVAL, "--on-chunk-arg needs --on-chunk PROGRAM");
	if (on_chunk)
		*vector_add(&collector.on_chunk) = on_chunk;
	for (const char **word = on_chunk_arguments; word && *word; word++)
		*vector_add(&collector.on_chunk) = *word;
	collector.compress = compress;
	return tls_context_new(&credentials, true, &collector.tls);
}

static int check_format(void)
{
	autofree char *line = string_printf("%d\n", FOLDER_FORMAT);
	autotext struct text found = {};
	int error = file_read(collector.top, FORMAT_FILE, KIB, &found);

	if (error == -ENOENT)
		return durable_replace(collector.top, FORMAT_FILE, line, strlen(line));
	return error ?:
		       format_check("collector's folder", output,
				    strtoull(text_string(&found), NULL, 10), FOLDER_FORMAT);
}

/* The lock lasts as long as the process. */
static int take_folder(void)
{
	int lock;

	collector.path = path_absolute(output);
	collector.top = path_open_folder(AT_FDCWD, output, CTF_FOLDER_MODE, geteuid());
	if (collector.top < 0)
		return collector.top;
	lock = openat(collector.top, ".lock", O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
		      CTF_FILE_MODE);
	if (lock < 0)
		return fail_errno("cannot write in '%s'", output);
	if (flock(lock, LOCK_EX | LOCK_NB))
		return fail(-EBUSY, "another collector stores in '%s'; give each its own folder",
			    output);
	return check_format();
}

static void on_signal(int number)
{
	WRITE_ONCE(collector.stopping, true);
	eventfd_write(collector.stop, 1);
}

static void set_up_process(void)
{
	collector.stop = eventfd(0, EFD_CLOEXEC);
	signal(SIGTERM, on_signal);
	signal(SIGINT, on_signal);
	signal(SIGCHLD, SIG_DFL);
	process_prepare_daemon();
}

static int run(const char **arguments)
{
	int error;

	if (new_key)
		return tls_new_key_file(new_key);
	set_up_process();
	error = read_settings() ?: server_listen(listen_at, insecure);
	error = error ?: take_folder() ?: hooks_start();
	if (error)
		return error;
	server_run();
	hooks_stop();
	complain("stopped");
	return 0;
}

static const struct command program = {
	.name = "wisp-collectord",
	.summary = "Store the traces that many hosts stream here.",
	.usage = "(-o DIR | --new-key FILE) [OPTION]...",
	.details = "It stays in the foreground and logs to standard error. Whoever has the key, "
		   "or a certificate from the CA, can send traces and read every host's. On "
		   "SIGTERM it notes how far each sender got, and they resume with the next "
		   "collector on that folder.",
	.examples = "  wisp-collectord -o traces\n"
		    "  wisp-collectord --new-key wisp.key\n"
		    "  wisp-collectord -o /srv/traces --key-file wisp.key --quota 50G --on-chunk "
		    "./ship\n",
	.page = "collector.md",
	.options = options,
	.run = run,
};

int main(int argc, const char **argv)
{
	return command_main(&program, argv);
}
