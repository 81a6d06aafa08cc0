// SPDX-License-Identifier: MIT
#include "common/ctf/metadata.h"

#include <sys/utsname.h>

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/proc/namespace.h"
#include "core/ring.h"

#define UUID_TEXT_LENGTH 36

/* These two must agree with struct ctf_packet_header and core/ring.h. */
static const char trace_body[] = "	major = 1;\n"
				 "	minor = 8;\n"
				 "	byte_order = le;\n"
				 "	packet.header := struct {\n"
				 "		uint32_t magic;\n"
				 "		uint8_t uuid[16];\n"
				 "		uint32_t stream_id;\n"
				 "		uint64_t stream_instance_id;\n"
				 "	};\n";

static const char stream_body[] =
	"	packet.context := struct {\n"
	"		uint64_clock_t timestamp_begin;\n"
	"		uint64_clock_t timestamp_end;\n"
	"		uint64_t content_size;\n"
	"		uint64_t packet_size;\n"
	"		uint64_t packet_seq_num;\n"
	"		uint64_t events_discarded;\n"
	"		uint32_t cpu_id;\n"
	"	};\n"
	"	event.header := struct {\n"
	"		enum : uint16_t { compact = 0 ... 65534, extended = 65535 } id;\n"
	"		variant <id> {\n"
	"			struct { uint24_clock_t timestamp; } compact;\n"
	"			struct { uint16_t id; uint64_clock_t timestamp; } extended;\n"
	"		} v;\n"
	"	} align(8);\n";

void ctf_new_uuid(u8 uuid[CTF_UUID_SIZE])
{
	arc4random_buf(uuid, CTF_UUID_SIZE);
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;
}

static void add_quoted(struct text *metadata, const char *string)
{
	text_add_string(metadata, "\"");
	for (size_t left = strlen(string), size; left; string += size, left -= size) {
		size = utf8_character_size(string, left);
		if (*string == '"' || *string == '\\')
			text_printf(metadata, "\\%c", *string);
		else if (size && (u8)*string >= ' ' && *string != 0x7f)
			text_add(metadata, string, size);
		else
			text_printf(metadata, "\\%03o", (u8)*string);
		size = size ?: 1;
	}
	text_add_string(metadata, "\"");
}

static void add_string_entry(struct text *metadata, const char *key, const char *value)
{
	text_printf(metadata, "\t%s = ", key);
	add_quoted(metadata, value);
	text_add_string(metadata, ";\n");
}

/* Trace Compass picks its analyses by `tracer_name`, so LTTng's layouts get LTTng's name there. */
static void declare_environment(struct text *metadata, const struct ctf_trace_facts *facts)
{
	bool kernel = string_is(facts->domain, "kernel"), ust = string_is(facts->domain, "ust");
	struct utsname host = {};
	u32 namespace = process_namespace(0, "pid");

	uname(&host);
	text_add_string(metadata, "env {\n");
	add_string_entry(metadata, "hostname", host.nodename);
	add_string_entry(metadata, "domain", facts->domain);
	add_string_entry(metadata, "sysname", host.sysname);
	add_string_entry(metadata, "kernel_release", host.release);
	add_string_entry(metadata, "kernel_version", host.version);
	add_string_entry(metadata, "trace_name", facts->name);
	add_string_entry(metadata, "tracer_name",
			 kernel ? "lttng-modules" :
			 ust	? "lttng-ust" :
				  "wisp");
	if (kernel || ust)
		text_add_string(metadata, "\ttracer_major = 2;\n\ttracer_minor = 13;\n"
					  "\ttracer_patchlevel = 0;\n");
	if (facts->followed_pid)
		text_printf(metadata, "\tfollowed_pid = %d;\n", facts->followed_pid);
	if (facts->followed_cgroup) {
		add_string_entry(metadata, "followed_cgroup", facts->followed_cgroup);
		text_printf(metadata, "\tfollowed_cgroup_id = %llu;\n", facts->followed_cgroup_id);
	}
	if (facts->tracer_pids)
		add_string_entry(metadata, "tracer_pids", facts->tracer_pids);
	if (facts->tracer_pids && namespace)
		text_printf(metadata, "\ttracer_pid_ns = %u;\n", namespace);
	if (facts->coverage)
		add_string_entry(metadata, "coverage", facts->coverage);
	add_string_entry(metadata, "producer_name", "wisp");
	add_string_entry(metadata, "producer_version", WISP_VERSION);
	text_printf(metadata, "\tproducer_format = %d;\n};\n\n", TRACE_FORMAT);
}

static void declare_clock(struct text *metadata, const struct ctf_clock *clock)
{
	s64 seconds = clock->epoch_ns / (s64)SECOND - (clock->epoch_ns % (s64)SECOND < 0);
	u64 rest = clock->epoch_ns - seconds * SECOND;
	struct file_line boot = file_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id");

	text_add_string(metadata, "clock {\n\tname = \"monotonic\";\n");
	if (strlen(boot.text) >= UUID_TEXT_LENGTH)
		text_printf(metadata, "\tuuid = \"%.*s\";\n", UUID_TEXT_LENGTH, boot.text);
	add_string_entry(metadata, "description",
			 clock->cycles ? "Cycle counter" : "Monotonic Clock");
	text_printf(
		metadata,
		"\tfreq = %llu;\n\toffset_s = %lld;\n\toffset = %llu;\n\tabsolute = true;\n};\n\n",
		clock->frequency, seconds, (u64)((long double)rest * clock->frequency / SECOND));
	for (int bits = WISP_SHORT_TIME_BITS; bits <= 64; bits += 64 - WISP_SHORT_TIME_BITS)
		text_printf(metadata,
			    "typealias integer { size = %d; align = 8; signed = false; "
			    "map = clock.monotonic.value; } := uint%d_clock_t;\n",
			    bits, bits);
}

void ctf_declare_trace(struct text *metadata, const struct ctf_trace_facts *facts)
{
	text_add_string(metadata, "/* CTF 1.8 */\n\n");
	for (int bits = 8; bits <= 64; bits *= 2)
		text_printf(metadata,
			    "typealias integer { size = %d; align = 8; signed = false; } := "
			    "uint%d_t;\n",
			    bits, bits);
	text_add_string(metadata, "\ntrace {\n\tuuid = \"");
	for (int i = 0; i < CTF_UUID_SIZE; i++)
		text_printf(metadata, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x",
			    facts->uuid[i]);
	text_printf(metadata, "\";\n%s};\n\n", trace_body);
	declare_environment(metadata, facts);
	declare_clock(metadata, &facts->clock);
}

static void declare_scalar(struct text *metadata, u16 scalar, bool text)
{
	int bits = 8 * (scalar & WISP_SCALAR_SIZE);

	if (scalar & WISP_SCALAR_FLOAT)
		text_printf(metadata, "floating_point { exp_dig = %d; mant_dig = %d; align = 8;",
			    bits == 32 ? 8 : 11, bits == 32 ? 24 : 53);
	else
		text_printf(
			metadata,
			"integer { size = %d; align = 8; signed = %d; encoding = %s; base = %d;",
			bits, !!(scalar & WISP_SCALAR_SIGNED), text && bits == 8 ? "UTF8" : "none",
			scalar & WISP_SCALAR_HEX   ? 16 :
			scalar & WISP_SCALAR_OCTAL ? 8 :
						     10);
	text_add_string(metadata, scalar & WISP_SCALAR_BIG_ENDIAN ? " byte_order = be; }" : " }");
}

static void declare_labels(struct text *metadata, const struct ctf_field *field)
{
	text_add_string(metadata, " {\n");
	vector_for_each(label, &field->labels) {
		text_add_string(metadata, "\t\t\t");
		add_quoted(metadata, label->name);
		text_printf(metadata,
			    field->type.scalar & WISP_SCALAR_SIGNED ? " = %lld ... %lld,\n" :
								      " = %llu ... %llu,\n",
			    label->first, label->last);
	}
	text_add_string(metadata, "\t\t}");
}

/* Readers drop the underscore before each name. It keeps names apart from CTF's keywords. */
static void declare_fields(struct text *metadata, const char *scope,
			   const struct ctf_schema *schema)
{
	text_printf(metadata, "\t%s := struct {\n", scope);
	vector_for_each(field, &schema->fields) {
		text_add_string(metadata, field->labels.count ? "\t\tenum : " : "\t\t");
		if (field->type.shape == WISP_SHAPE_STRING || field->type.scalar == WISP_STRINGS)
			text_add_string(metadata, "string");
		else
			declare_scalar(metadata, field->type.scalar,
				       field->type.scalar & WISP_SCALAR_TEXT &&
					       field->type.shape != WISP_SHAPE_SCALAR);
		if (field->labels.count)
			declare_labels(metadata, field);
		text_printf(metadata, " _%s", field->name);
		if (field->type.shape == WISP_SHAPE_ARRAY)
			text_printf(metadata, "[%u]", field->type.count);
		if (field->type.shape == WISP_SHAPE_SEQUENCE)
			text_printf(metadata, "[_%s]", field[-1].name);
		text_add_string(metadata, ";\n");
	}
	text_add_string(metadata, "\t};\n");
}

void ctf_declare_stream(struct text *metadata, u32 stream_class, const struct ctf_schema *contexts)
{
	text_printf(metadata, "\nstream {\n\tid = %u;\n%s", stream_class, stream_body);
	if (contexts && contexts->fields.count)
		declare_fields(metadata, "event.context", contexts);
	text_add_string(metadata, "};\n");
}

void ctf_declare_event(struct text *metadata, u32 stream_class, u16 id,
		       const struct ctf_schema *event)
{
	text_add_string(metadata, "\nevent {\n");
	add_string_entry(metadata, "name", event->name);
	text_printf(metadata, "\tid = %u;\n\tstream_id = %u;\n", id, stream_class);
	if (event->level != CTF_NO_LEVEL)
		text_printf(metadata, "\tloglevel = %d;\n", event->level);
	declare_fields(metadata, "fields", event);
	text_add_string(metadata, "};\n");
}

void ctf_declare_placeholder(struct text *metadata, u32 stream_class)
{
	ctf_declare_event(metadata, stream_class, WISP_LONG_HEADER,
			  &(struct ctf_schema){ CTF_PLACEHOLDER, CTF_NO_LEVEL });
}
