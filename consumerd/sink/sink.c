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

int output_open(struct session *session, const struct output_spec *spec, const struct peer *owner,
		bool for_snapshots, struct output **result)
{
	struct output *output = zalloc(sizeof(*output));
	int error;

	*output = (struct output){ NULL,
				   session,
				   string_copy(spec->url ?: ""),
				   json_deep_copy(spec->options) ?: json_object(),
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

struct output_spec *output_describe(const struct output *output)
{
	return model_clone(&output_model,
			   &(struct output_spec){ .url = output->url, .options = output->options });
}

void output_close(struct output *output, json_t *result)
{
	json_auto_t *unwanted = json_object();

	if (!output)
		return;
	output->sink->close(output, result ?: unwanted);
	output_free(output);
}
