// SPDX-License-Identifier: MIT
#include "consumerd/sink/sink.h"

#include "common/base/error.h"
#include "common/base/memory.h"

static void output_free(struct output *output)
{
	json_decref(output->options);
	free(output->url);
	free(output);
}

int output_open(struct session *session, const json_t *json, const struct peer *owner,
		bool for_snapshots, struct output **result)
{
	const json_t *options = json_object_get(json, "options");
	struct output *output = zalloc(sizeof(*output));
	int error;

	*output =
		(struct output){ NULL,
				 session,
				 string_copy(json_get_string(json, "url") ?: ""),
				 json_is_object(options) ? json_deep_copy(options) : json_object(),
				 *owner,
				 for_snapshots };
	table_for_each(sink, sink)
		if (sink->takes(output))
			output->sink = sink;
	if (output->sink)
		error = output->sink->open(output);
	else
		error = fail(-EINVAL, "cannot write a trace to '%s'; give a folder or wisp://HOST",
			     output->url);
	if (error)
		output_free(output);
	else
		*result = output;
	return error;
}

json_t *output_json(const struct output *output)
{
	return json_pack("{ss,sO}", "url", output->url, "options", output->options);
}

void output_close(struct output *output, json_t *result)
{
	json_auto_t *unwanted = json_object();

	if (!output)
		return;
	output->sink->close(output, result ?: unwanted);
	output_free(output);
}
