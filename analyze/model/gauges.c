// SPDX-License-Identifier: MIT
#include "analyze/model/gauges.h"

#include <math.h>

#include "analyze/write/value.h"

void gauges_read(const struct hit *hit, void *state,
		 void (*callback)(void *state, const struct hit *hit, const char *figure,
				  const char *subject, double value))
{
	const struct event *event = hit->event;
	autotext struct text subject = {}, figure = {};

	vector_for_each(field, &event->class->fields) {
		if (!field_is_real(field)) {
			text_add_string(&subject, subject.length ? " " : "");
			value_write_bare(&subject, event, field);
		} else if (isfinite(event_real(event, field))) {
			figure.length = 0;
			text_printf(&figure, "%s.%s", hit_short_name(hit, ":"), field->name);
			callback(state, hit, figure.bytes, text_string(&subject),
				 event_real(event, field));
		}
	}
}
