// SPDX-License-Identifier: MIT
/* wisp-collectord: stores the traces that many hosts stream to it. */
#include <popt.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collectord/hook.h"
#include "collectord/server.h"
#include "common/base/suggest.h"

#define CONNECTIONS_DEFAULT "1024"
#define CONNECTIONS_LIMIT 100000
#define IDLE_DEFAULT "60s"
#define IDLE_MIN (100 * MILLISECOND)

struct collector collector;

static const char *output, *listen_at, *new_key, *quota, *on_chunk, **on_chunk_arguments;
static const char *connections = CONNECTIONS_DEFAULT, *idle = IDLE_DEFAULT;
static int insecure, compress, sync_first, help, version;
static struct credentials credentials;

static const struct poptOption options[] = {
	{ "output", 'o', POPT_ARG_STRING, &output, 0, "store traces in DIR/HOST/SESSION", "DIR" },
	{ "listen", 'l', POPT_ARG_STRING, &listen_at, 0,
	  "port " WIRE_PORT " of all addresses, or of loopback without TLS", "ADDRESS:PORT" },
	{ "key-file", 0, POPT_ARG_STRING, &credentials.key_file, 0, "TLS with a shared key",
	  "FILE" },
	{ "new-key", 0, POPT_ARG_STRING, &new_key, 0, "only write a new shared key", "FILE" },
	{ "cert", 0, POPT_ARG_STRING, &credentials.cert, 0, "TLS with this certificate", "FILE" },
	{ "key", 0, POPT_ARG_STRING, &credentials.key, 0, "its private key", "FILE" },
	{ "ca", 0, POPT_ARG_STRING, &credentials.ca, 0, "who signs the clients' ones", "FILE" },
	{ "insecure", 0, POPT_ARG_NONE, &insecure, 0, "listen beyond loopback without TLS" },
	{ "quota", 0, POPT_ARG_STRING, &quota, 0, "the most that one host may store", "SIZE" },
	{ "compress", 0, POPT_ARG_NONE, &compress, 0, "store packets as they came, compressed" },
	{ "sync", 0, POPT_ARG_NONE, &sync_first, 0, "acknowledge only what survives a power cut" },
	{ "on-chunk", 0, POPT_ARG_STRING, &on_chunk, 0, "run it for each finished chunk",
	  "PROGRAM" },
	{ "on-chunk-arg", 0, POPT_ARG_ARGV, &on_chunk_arguments, 0,
	  "give it this argument first; repeatable", "WORD" },
	{ "max-connections", 0, POPT_ARG_STRING, &connections, 0,
	  "refuse more (" CONNECTIONS_DEFAULT ")", "COUNT" },
	{ "idle-timeout", 0, POPT_ARG_STRING, &idle, 0,
	  "drop a client that stalls this long (" IDLE_DEFAULT ")", "TIME" },
	{ "help", 'h', POPT_ARG_NONE, &help, 0, "show this" },
	{ "version", 'V', POPT_ARG_NONE, &version, 0, "show the version" },
	POPT_TABLEEND,
};

static const char examples[] =
	"\nExamples:\n"
	"  wisp-collectord -o traces\n"
	"  wisp-collectord --new-key wisp.key\n"
	"  wisp-collectord -o /srv/traces --key-file wisp.key --quota 50G --on-chunk ./ship\n";

static int refuse_option(const char *typed, int problem)
{
	struct suggestion suggestion = { .typed = typed };

	if (problem == POPT_ERROR_NOARG)
		return fail(-EINVAL, "'%s' needs a value; see --help", typed);
	for (const struct poptOption *option = options; option->longName; option++) {
		autofree char *name = string_printf("--%s", option->longName);

		suggest(&suggestion, name);
	}
	return fail(-EINVAL, "'%s' is not an option%s; see --help", typed, suggestion.hint);
}

static int parse_options(int argc, const char **argv)
{
	poptContext context = poptGetContext(NULL, argc, argv, options, POPT_CONTEXT_NO_EXEC);
	int result = poptGetNextOpt(context), error = 0;

	poptSetOtherOptionHelp(context, "-o DIR [OPTION]...");
	if (result != -1 || poptPeekArg(context)) {
		error = refuse_option(
			result == -1 ? poptPeekArg(context) : poptBadOption(context, 0), result);
	} else if (help) {
		poptPrintHelp(context, stdout, 0);
		fputs(examples, stdout);
	} else if (version) {
		puts("wisp-collectord " WISP_VERSION);
	}
	poptFreeContext(context);
	return error;
}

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
	collector.sync = sync_first;
	return tls_context_new(&credentials, true, &collector.tls);
}

/* The lock lasts as long as the process. */
static int take_folder(void)
{
	int lock;

	collector.path = path_absolute(output);
	collector.top = path_open_folder(AT_FDCWD, output, FOLDER_MODE, geteuid());
	if (collector.top < 0)
		return collector.top;
	lock = openat(collector.top, ".lock", O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
		      FILE_MODE);
	if (lock < 0)
		return fail_errno("cannot write in '%s'", output);
	if (flock(lock, LOCK_EX | LOCK_NB))
		return fail(-EBUSY, "another collector stores in '%s'; give each its own folder",
			    output);
	return 0;
}

static void on_signal(int number)
{
	WRITE_ONCE(collector.stopping, true);
	eventfd_write(collector.stop, 1);
}

static void set_up_process(void)
{
	struct rlimit files;

	collector.stop = eventfd(0, EFD_CLOEXEC);
	signal(SIGTERM, on_signal);
	signal(SIGINT, on_signal);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

static int run(void)
{
	int error;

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

int main(int argc, const char **argv)
{
	int error = parse_options(argc, argv);

	if (!error && !help && !version)
		error = new_key ? tls_new_key_file(new_key) : run();
	if (error)
		complain("%s", failure());
	return !!error;
}
