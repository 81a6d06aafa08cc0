/* SPDX-License-Identifier: MIT */
/* A session's JSON as LTTng's XML, in the form of a session file or of the machine interface. */
#ifndef WISP_CTL_XML_WRITE_H
#define WISP_CTL_XML_WRITE_H

#include <libxml/tree.h>

#include "common/base/json.h"
#include "common/base/text.h"

enum dialect {
	SESSION_FILE,
	MACHINE_INTERFACE
};

/* Each returns the new child. A NULL @text gives an empty one. */
xmlNode *xml_add(xmlNode *parent, const char *name, const char *text);
xmlNode *xml_add_number(xmlNode *parent, const char *name, s64 number);
xmlNode *xml_add_bool(xmlNode *parent, const char *name, bool value);
/* "a/b/c" adds three, each inside the last, and returns the innermost. */
xmlNode *xml_add_path(xmlNode *parent, const char *path);

xmlNode *xml_add_event(xmlNode *events, const json_t *rule, enum dialect dialect);
xmlNode *xml_add_context(xmlNode *contexts, const char *name);
xmlNode *xml_add_channel(xmlNode *channels, const json_t *channel, enum dialect dialect);
void xml_add_tracker(xmlNode *trackers, const json_t *tracker, enum dialect dialect);
void xml_add_schedules(xmlNode *parent, const json_t *rotation);
void xml_add_domains(xmlNode *parent, const json_t *session, enum dialect dialect);

xmlNode *xml_new(const char *root);
/* Appends the document of @root to @out, and frees it. */
void xml_finish(xmlNode *root, bool indented, struct text *out);

int xml_session_file(const json_t *status, struct text *out);

#endif
