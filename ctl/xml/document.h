/* SPDX-License-Identifier: MIT */
/*
 * Reads an XML file that a person may have edited. After the first complaint the getters go on
 * returning harmless values, so a reader checks `error` once, at the end.
 */
#ifndef WISP_CTL_XML_DOCUMENT_H
#define WISP_CTL_XML_DOCUMENT_H

#include <libxml/tree.h>

#include "common/base/memory.h"

#define DOCUMENT_BYTES_MAX (8 << 20)

/* A session file says <?wisp format="N"?> before its root, where LTTng's schema does not look. */
#define SESSION_FORMAT 1
#define FORMAT_INSTRUCTION "wisp"

struct document {
	const char *path;
	xmlDoc *xml;
	long lines_skipped;
	VECTOR(char *) texts; /* all that the getters have returned */
	int error;
};

/* Never reads another file or the network: a DOCTYPE is refused. */
int document_open(struct document *document, const char *path);
void document_close(struct document *document);

long document_line(const struct document *document, const xmlNode *node);
/* Sets the error line to "FILE:LINE: ...", unless there is an earlier complaint. */
__printf(3, 4) void document_refuse(struct document *document, const xmlNode *node,
				    const char *format, ...);

/* Refuses stray text, and children that are not in @names. One that ends in * may repeat. */
void document_expect(struct document *document, const xmlNode *node, const char *names);

/* Each takes a NULL parent, and gives NULL or @otherwise for a child that is missing. */
xmlNode *child_named(const xmlNode *parent, const char *name);
const char *document_text(struct document *document, const xmlNode *node);
/* An empty element counts as missing. */
const char *child_text(struct document *document, const xmlNode *parent, const char *name);
const char *child_required(struct document *document, const xmlNode *parent, const char *name);
s64 child_number(struct document *document, const xmlNode *parent, const char *name, s64 otherwise);
bool child_bool(struct document *document, const xmlNode *parent, const char *name, bool otherwise);

#define element_for_each(node, parent) \
	for (xmlNode *node = xmlFirstElementChild(parent); node; node = xmlNextElementSibling(node))

#endif
