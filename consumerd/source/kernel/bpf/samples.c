// SPDX-License-Identifier: MIT
/*
 * Two kinds of context are beyond BPF: a user stack, which takes the program's unwind tables, and
 * the CPU's counters. For a channel that has either, the programs hand each finished record to
 * perf. Its sample has a copy of the stack and the counts, and the perf reader puts those in their
 * places.
 */
#include <bpf/bpf.h>

#include "common/base/error.h"
#include "consumerd/capture/stacks.h"
#include "consumerd/session/budget.h"
#include "consumerd/source/kernel/bpf/backend.h"
#include "consumerd/source/kernel/sample_contexts.h"

struct bpf_samples {
	struct bpf_channel *channel;
	const kernel_fields *contexts;
	struct target_watch watch;
	struct evlist evlist;
	struct evsel output;
	struct sample_contexts asked;
};

bool samples_needed(const kernel_fields *contexts)
{
	struct sample_contexts asked = sample_contexts_of(contexts);

	return asked.user_stack || asked.counters;
}

static void add_user_stack(struct bpf_samples *samples, struct perf_sample *sample,
			   struct text *record)
{
	struct stack_copy copy = stack_copy_take(&sample->rest);
	u64 frames[WISP_STACK_MAX];
	u32 count = 0;

	if (!sample->rest.failed &&
	    sample->context.pid != ~0U) /* perf has no id for a reaped task */
		count = stacks_unwind(samples->watch.target->stacks, &sample->context, &copy,
				      frames, WISP_STACK_MAX);
	text_add(record, &count, sizeof(count));
	text_add(record, frames, count * sizeof(*frames));
}

static struct cursor take_context(struct cursor *fields, const struct kernel_field *context)
{
	struct cursor ahead = *fields;
	u64 size =
		context->steps->kind == WISP_STEP_PROCNAME ? WISP_COMM_SIZE : context->steps->size;

	if (context->steps->kind == WISP_STEP_STACK)
		size = sizeof(u32) + cursor_get(&ahead, u32) * sizeof(u64);
	ahead = cursor_over(fields->at, size);
	return cursor_take(fields, size) ? ahead : cursor_over("", 0);
}

static bool take(struct evsel *evsel, struct perf_sample *sample)
{
	struct bpf_samples *samples = container_of(evsel, struct bpf_samples, output);
	const struct sample_context *where = &sample->context;
	struct text *record = &where->group->scratch;
	u32 id = cursor_get(&sample->raw, u32), size = cursor_get(&sample->raw, u32);
	struct cursor fields = cursor_over(sample->raw.at, min(size, sample->raw.left));

	record->length = 0;
	vector_for_each(context, samples->contexts) {
		struct cursor bytes = take_context(&fields, context);
		const struct wisp_step *step = context->steps;

		if (step->kind == WISP_STEP_STACK && step->from)
			add_user_stack(samples, sample, record);
		else if (step->kind == WISP_STEP_FACT && step->from >= WISP_FACT_COUNTER)
			text_add(record,
				 &(u64){ sample_count(&samples->asked, sample, step->from) },
				 sizeof(u64));
		else
			text_add(record, bytes.at, bytes.left);
	}
	text_add(record, fields.at, fields.left);
	buffer_write(samples->channel->link.buffer, where->cpu, id, where->time, record->bytes,
		     record->length);
	return true;
}

static int connect_cpu(struct evsel *evsel, u32 cpu, int fd)
{
	struct bpf_channel *channel = container_of(evsel, struct bpf_samples, output)->channel;

	if (bpf_map_update_elem(channel->maps[MAP_SAMPLES].fd, &cpu, &fd, BPF_ANY))
		return fail_errno("cannot give BPF a ring on CPU %u", cpu);
	return 0;
}

static int open_rings(struct bpf_samples *samples, struct channel *channel)
{
	struct target *target = samples->watch.target;
	READER_GUARD(&target->reader);

	samples->evlist = (struct evlist){
		samples->channel->link.buffer,
		budget_staging_ring(channel,
				    samples->watch.stacks ? STAGING_STACKS : STAGING_PLAIN),
		.reads_groups = samples->asked.counters,
	};
	samples->output = (struct evsel){ { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT,
					    .sample_period = 1, .sample_type = PERF_SAMPLE_RAW,
					    .disabled = 1 },
					  "kernel events",
					  .whole_host = true, /* BPF has chosen */
					  .take = take,
					  .opened = connect_cpu };
	sample_contexts_ask(&samples->asked, &samples->output.attributes);
	return evlist_open(&samples->evlist, target, "kernel events") ?:
		       evlist_add(&samples->evlist, &samples->output) ?:
		       sample_contexts_add_counters(&samples->asked, &samples->evlist,
						    &samples->output);
}

int samples_open(struct bpf_channel *channel, const kernel_fields *contexts)
{
	struct channel *owner = channel->link.buffer->channel;
	struct bpf_samples *samples;

	if (!channel->settings.sampled)
		return 0;
	samples = channel->samples = zalloc(sizeof(*samples));
	*samples = (struct bpf_samples){ channel, contexts, .asked = sample_contexts_of(contexts) };
	samples->watch.stacks = samples->asked.user_stack;
	return target_watch(&samples->watch, owner, "kernel events") ?: open_rings(samples, owner);
}

void samples_close(struct bpf_channel *channel)
{
	autofree struct bpf_samples *samples = steal(channel->samples);

	if (!samples)
		return;
	evlist_close(&samples->evlist);
	target_unwatch(&samples->watch);
	free(samples->asked.evsels);
}

void samples_enable(struct bpf_channel *channel, bool on)
{
	if (channel->samples) {
		READER_GUARD(&channel->session->target->reader);

		evlist_enable(&channel->samples->evlist, on);
	}
}
