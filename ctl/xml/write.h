/* SPDX-License-Identifier: MIT */
/* Writes the model as LTTng's XML, in the form of a session file or of LTTng's MI (--mi xml). */
#ifndef WISP_CTL_XML_WRITE_H
#define WISP_CTL_XML_WRITE_H

#include <libxml/tree.h>

#include "common/model/session.h"

enum dialect {
	DIALECT_FILE,
	DIALECT_MI
};

/* Each returns the new child. A NULL @text gives an empty one. */
xmlNode *xml_add(xmlNode *parent, const char *name, const char *text);
xmlNode *xml_add_number(xmlNode *parent, const char *name, s64 number);
xmlNode *xml_add_bool(xmlNode *parent, const char *name, bool value);
/* "a/b/c" adds three, each inside the last, and returns the innermost. */
xmlNode *xml_add_path(xmlNode *parent, const char *path);

xmlNode *xml_add_event(xmlNode *events, const struct rule *rule, enum dialect dialect);
xmlNode *xml_add_context(xmlNode *contexts, const char *name);
xmlNode *xml_add_channel(xmlNode *channels, const struct channel_spec *channel,
			 enum dialect dialect);
void xml_add_tracker(xmlNode *trackers, const struct tracker_spec *tracker, enum dialect dialect);
/* Adds nothing if no setting is given. */
void xml_add_schedules(xmlNode *parent, const char *name, const struct rotation_schedule *rotation);
void xml_add_domains(xmlNode *parent, const struct session_spec *session, enum dialect dialect);

xmlNode *xml_new(const char *root);
/* Appends the document of @root to @out, and frees it. */
void xml_finish(xmlNode *root, bool indented, struct text *out);

int xml_session_file(const struct session_spec *session, struct text *out);

#endif
