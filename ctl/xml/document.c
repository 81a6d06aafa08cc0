// SPDX-License-Identifier: MIT
#include "ctl/xml/document.h"

#include <ctype.h>
#include <strings.h>

#include <libxml/parser.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/format.h"
#include "common/base/json.h"
#include "common/base/suggest.h"
#include "common/base/units.h"

#define BLANKS " \t\r\n"
#define UTF8_MARK "\xef\xbb\xbf"

static void keep_first_error(void *opaque, const xmlError *error)
{
	xmlParserCtxt *parser = opaque;
	struct document *document = parser->_private;
	const char *message = error->message ?: "";

	if (document->error || error->level < XML_ERR_ERROR)
		return;
	/* Text is converted ahead of the parser, so no line is known. */
	if (error->domain == XML_FROM_I18N)
		document->error = fail(-EINVAL,
				       "%s: this is not in the encoding that it declares: %.*s; "
				       "save it as UTF-8",
				       document->path, (int)strcspn(message, "\n"), message);
	else
		document->error = fail(-EINVAL, "%s:%ld: this is not well-formed XML: %.*s",
				       document->path, error->line + document->lines_skipped,
				       (int)strcspn(message, "\n"), message);
}

static void refuse_doctype(void *opaque, const xmlChar *name, const xmlChar *public,
			   const xmlChar *system)
{
	xmlParserCtxt *parser = opaque;
	struct document *document = parser->_private;

	document->error = fail(-EINVAL,
			       "%s:%ld: a session file cannot have a DOCTYPE or entities; "
			       "remove them",
			       document->path, parser->input->line + document->lines_skipped);
	xmlStopParser(parser);
}

static int check_format(const struct document *document)
{
	for (const xmlNode *node = document->xml->children; node; node = node->next) {
		const char *number;

		if (node->type != XML_PI_NODE ||
		    !string_is((const char *)node->name, FORMAT_INSTRUCTION))
			continue;
		number = string_after((const char *)node->content ?: "", "format=\"");
		return format_check("session file", document->path,
				    strtoull(number ?: "", NULL, 10), SESSION_FORMAT);
	}
	return 0;
}

int document_open(struct document *document, const char *path)
{
	autotext struct text file = {};
	json_auto_t *as_utf8 = NULL;
	xmlParserCtxt *parser;
	const char *start;

	*document = (struct document){ path };
	document->error = file_read(AT_FDCWD, path, DOCUMENT_BYTES_MAX, &file);
	if (document->error)
		return document->error;
	/* XML allows nothing before its declaration, but people leave blank lines there. */
	start = string_after(text_string(&file), UTF8_MARK) ?: text_string(&file);
	for (; *start && strchr(BLANKS, *start); start++)
		document->lines_skipped += *start == '\n';
	if (!*start && strlen(text_string(&file)) == file.length)
		return document->error = fail(-EINVAL, "%s:1: the file is empty", path);
	as_utf8 = json_stringn(file.bytes, file.length);

	parser = xmlNewParserCtxt();
	parser->_private = document;
	/*
	 * The parser's own handler misses errors of encoding.
	 * Before 2.12, the error is not const.
	 */
	xmlSetStructuredErrorFunc(parser, (xmlStructuredErrorFunc)keep_first_error);
	parser->sax->internalSubset = refuse_doctype;
	/* An editor that changes the encoding leaves the label; believe it only for 8-bit text. */
	document->xml = xmlCtxtReadMemory(
		parser, start, file.bytes + file.length - start, NULL, NULL,
		XML_PARSE_NONET | XML_PARSE_BIG_LINES | XML_PARSE_NOCDATA |
			(as_utf8 || strlen(file.bytes) < file.length ? XML_PARSE_IGNORE_ENC : 0));
	xmlSetStructuredErrorFunc(NULL, NULL);
	xmlFreeParserCtxt(parser);
	if (!document->error && !xmlDocGetRootElement(document->xml))
		document->error = fail(-EINVAL, "%s:1: this is not XML", path);
	return document->error = document->error ?: check_format(document);
}

void document_close(struct document *document)
{
	vector_for_each(text, &document->texts)
		xmlFree(*text);
	free(document->texts.items);
	xmlFreeDoc(document->xml);
}

long document_line(const struct document *document, const xmlNode *node)
{
	return xmlGetLineNo(node) + document->lines_skipped;
}

void document_refuse(struct document *document, const xmlNode *node, const char *format, ...)
{
	autotext struct text cause = {};

	if (document->error)
		return;
	text_add_arguments(&cause, format);
	document->error = fail(-EINVAL, "%s:%ld: %s", document->path, document_line(document, node),
			       text_string(&cause));
}

static void expect_child(struct document *document, const xmlNode *child, const char *names)
{
	struct suggestion suggestion = { .typed = (const char *)child->name };
	autofree char *list = string_copy(names);

	for (char *rest = list; rest;) {
		char *name = strsep(&rest, " "), *star = strchr(name, '*');

		if (star)
			*star = '\0';
		suggest(&suggestion, name);
		if (!string_is(name, suggestion.typed))
			continue;
		if (!star && child_named(child->parent, name) != child)
			document_refuse(document, child, "<%s> has a second <%s>",
					child->parent->name, name);
		return;
	}
	document_refuse(document, child, "<%s> does not belong in <%s>%s", child->name,
			child->parent->name, suggestion.hint);
}

void document_expect(struct document *document, const xmlNode *node, const char *names)
{
	for (xmlNode *child = node ? node->children : NULL; child && !document->error;
	     child = child->next) {
		if (child->type == XML_ELEMENT_NODE)
			expect_child(document, child, names);
		else if (child->type == XML_TEXT_NODE && !xmlIsBlankNode(child))
			document_refuse(document, child,
					"<%s> holds elements, not the text '%.40s'", node->name,
					document_text(document, child));
	}
}

xmlNode *child_named(const xmlNode *parent, const char *name)
{
	element_for_each(child, (xmlNode *)parent)
		if (string_is((const char *)child->name, name))
			return child;
	return NULL;
}

const char *document_text(struct document *document, const xmlNode *node)
{
	char *text, *end;

	if (!node)
		return NULL;
	if (node->type == XML_ELEMENT_NODE && xmlFirstElementChild((xmlNode *)node))
		document_refuse(document, node, "<%s> holds text, not elements", node->name);
	text = *vector_add(&document->texts) = (char *)xmlNodeGetContent(node);
	if (!text || xmlNodeGetSpacePreserve(node) == 1)
		return text ?: "";
	for (end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	return text + strspn(text, BLANKS);
}

const char *child_text(struct document *document, const xmlNode *parent, const char *name)
{
	const char *text = document_text(document, child_named(parent, name));

	return text && *text ? text : NULL;
}

const char *child_required(struct document *document, const xmlNode *parent, const char *name)
{
	const char *text = child_text(document, parent, name);

	if (parent && !text)
		document_refuse(document, parent, "<%s> needs a <%s>", parent->name, name);
	return text ?: "";
}

s64 child_number(struct document *document, const xmlNode *parent, const char *name, s64 otherwise)
{
	const char *text = child_text(document, parent, name);
	u64 number;

	if (!text || document->error)
		return otherwise;
	if (string_is(text, "-1"))
		return -1;
	if (!parse_number(text + (*text == '+'), UINT64_MAX, &number))
		return number;
	document_refuse(document, child_named(parent, name),
			"<%s> must be a whole number, not '%.40s'", name, text);
	return otherwise;
}

bool child_bool(struct document *document, const xmlNode *parent, const char *name, bool otherwise)
{
	const char *text = child_text(document, parent, name);

	if (!text)
		return otherwise;
	if (!strcasecmp(text, "true") || string_is(text, "1"))
		return true;
	if (strcasecmp(text, "false") && !string_is(text, "0"))
		document_refuse(document, child_named(parent, name),
				"<%s> must be true or false, not '%.40s'", name, text);
	return false;
}
