// SPDX-License-Identifier: MIT
#include "consumerd/source/uprobe/runtime.h"

#include "common/elf/code.h"
#include "common/proc/maps.h"
#include "core/glob.h"

#define ZEND_STRING_HEADER_SIZE 24

static const char notify_arguments[] = "8@%rcx 8@%rsi 4@%edx";

static const struct {
	const char *events;
	const char *fields;
} layouts[] = {
	{ "python:function__*", "file:str func:str line" },
	{ "python:line", "file:str func:str line" },
	{ "python:gc__start", "generation" },
	{ "python:gc__done", "collected" },
	{ "python:import__find__load__start", "module:str" },
	{ "python:import__find__load__done", "module:str found" },
	{ "python:audit", "event:str arguments:ptr" },
	{ "php:function__*", "func:str file:str line class:str scope:str" },
	{ "php:execute__*", "file:str line" },
	{ "php:request__*", "file:str uri:str method:str" },
	{ "php:compile__file__*", "path:str file:str" },
	{ "php:exception__*", "class:str" },
	{ "php:error", "message:str file:str line" },
	{ "hotspot:method__entry", "thread class:text method:text signature:text" },
	{ "hotspot:method__return", "thread class:text method:text signature:text" },
	{ "hotspot:object__alloc", "thread class:text size" },
	{ "hotspot:class__*loaded", "class:text loader:ptr shared" },
	{ "hotspot:thread__start", "name:text thread native_thread daemon" },
	{ "hotspot:thread__stop", "name:text thread native_thread daemon" },
	{ "hotspot:monitor__wait", "thread monitor:ptr class:text timeout" },
	{ "hotspot:monitor__*", "thread monitor:ptr class:text" },
};

#define JVM_FLAG(flag)                           \
	"JAVA_TOOL_OPTIONS", "-XX:+" flag, true, \
		"the JVM fires it only if it was started with -XX:+" flag

/* A runtime reads these once, as it starts. */
static const struct runtime_setting {
	const char *provider;
	const char *names[8];
	const char *variable;
	const char *value;
	bool is_flag; /* one of several in the variable, or on the command line */
	const char *advice;
} settings[] = {
	{ "php",
	  { "function__entry", "function__return", "execute__entry", "execute__return",
	    "compile__file__entry", "compile__file__return", "error" },
	  "USE_ZEND_DTRACE",
	  "1",
	  false,
	  "PHP fires it only if it was started with USE_ZEND_DTRACE=1 in its environment" },
	{ "hotspot", { "method__entry", "method__return" }, JVM_FLAG("DTraceMethodProbes") },
	{ "hotspot", { "object__alloc" }, JVM_FLAG("DTraceAllocProbes") },
	{ "hotspot",
	  { "monitor__contended__enter", "monitor__contended__entered", "monitor__contended__exit",
	    "monitor__wait", "monitor__waited", "monitor__notify", "monitor__notifyAll" },
	  JVM_FLAG("DTraceMonitorProbes") },
};

const char *runtime_fields(const char *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (wisp_glob(layouts[i].events, event))
			return layouts[i].fields;
	return NULL;
}

/*
 * PHP 8.2 signs its error probe up as an observer and then empties the list of observers. The
 * function that walks the list is still called, with the same facts as zend_strings.
 */
void runtime_relocate(struct site *site)
{
	const struct symbol *notify =
		string_is(site->name, "php:error") ?
			image_symbol_named(site->image, "_zend_observer_error_notify") :
			NULL;

	if (!notify || code_check_place(site->image, notify->address, notify->address))
		return;
	site->offset = image_offset_of(site->image, notify->address, PF_X);
	site->semaphore = 0;
	site->note.arguments = notify_arguments;
}

/*
 * PHP calls a file's top level "main", like any function of that name. Only that one is a literal
 * of PHP's own, and it becomes "{main}", as in PHP's stack traces. A caught exception's class comes
 * as the zend_string itself, in builds that pass it straight from memory.
 */
void runtime_correct(const struct site *site, int number, const struct operand *operand,
		     uprobe_steps *steps, struct wisp_step *read)
{
	GElf_Shdr literals;

	if (string_after(site->name, "php:function__") && !number &&
	    image_section(site->image, ".rodata", &literals)) {
		steps_load_length(steps, &(struct operand){ literals.sh_addr - site->note.address,
							    REGISTER_IP, REGISTER_NONE,
							    .size = sizeof(u64) });
		read->flags |= WISP_BRACES;
		read->range = literals.sh_size;
	}
	if (site->note.arguments == notify_arguments ||
	    (string_is(site->name, "php:exception__caught") && operand->in_memory))
		read->add = ZEND_STRING_HEADER_SIZE;
}

static bool concerns(const struct runtime_setting *setting, const char *providers,
		     const char *names)
{
	for (const char *const *name = setting->names; *name; name++)
		if (wisp_glob(providers, setting->provider) && wisp_glob(names, *name))
			return true;
	return false;
}

static void apply(struct session *session, const struct runtime_setting *setting)
{
	autofree char *own = process_variable(session->target->pid, setting->variable),
		      *both = NULL;
	const char *so_far = session_getenv(session, setting->variable) ?: own;

	if (setting->is_flag && so_far && strstr(so_far, setting->value))
		return;
	if (setting->is_flag && so_far)
		both = string_printf("%s %s", so_far, setting->value);
	session_setenv(session, setting->variable, both ?: setting->value);
}

static void prepare(struct session *session, const char *providers, const char *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (session->target->launched && concerns(&settings[i], providers, names))
			apply(session, &settings[i]);
}

void runtime_prepare(struct session *session, const struct probe *probe)
{
	if (probe->kind == PROBE_USDT)
		prepare(session, probe->provider, probe->symbol);
}

void runtime_prepare_site(struct session *session, const struct site *site)
{
	if (site->note.provider)
		prepare(session, site->note.provider, site->note.name);
}

static bool is_applied(const struct runtime_setting *setting, pid_t pid)
{
	autofree char *value = process_variable(pid, setting->variable);
	autotext struct text words = {};

	if (value && strstr(value, setting->value))
		return true;
	return setting->is_flag && !process_read(pid, "cmdline", &words) &&
	       memmem(text_string(&words), words.length, setting->value, strlen(setting->value));
}

const char *runtime_advice(const char *event, pid_t pid)
{
	autofree char *provider = string_copy(event);
	char *name = provider;

	strsep(&name, ":");
	for (size_t i = 0; name && i < ARRAY_SIZE(settings); i++)
		if (concerns(&settings[i], provider, name) &&
		    !(pid && is_applied(&settings[i], pid)))
			return settings[i].advice;
	return NULL;
}

/*
 * Python 3.11 reaches function__entry only on its path for tracing lines. A breakpoint on `line`
 * would stop it at every line, so the semaphore hangs on the program's entry, which runs once.
 */
bool runtime_needs_semaphore(const struct site *site, u64 *offset, u64 *semaphore)
{
	struct image *image = site->image;
	u64 entry = image->header.e_entry;
	autofree note_list notes = {};

	if (!string_is(site->name, "python:function__entry") ||
	    !image_symbol_named(image, "Py_Version") || notes_read(image, &notes))
		return false;
	vector_for_each(note, &notes) {
		u64 place = entry && !code_check_place(image, entry, entry) ? entry : note->address;

		*offset = image_offset_of(image, place, PF_X);
		*semaphore = image_offset_of(image, note->semaphore, PF_W);
		if (string_is(note->name, "line") && code_is_nop(image, note->address) &&
		    *semaphore <= UINT32_MAX)
			return true;
	}
	return false;
}
