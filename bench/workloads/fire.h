/* SPDX-License-Identifier: MIT */
/* The benchmarks' event, with 12 bytes of payload, for the tracer that the program is built for. */
#ifndef WISP_BENCH_FIRE_H
#define WISP_BENCH_FIRE_H

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "bench/workloads/provider.h"
#define FIRE(id, qty) lttng_ust_tracepoint(bench, hit, id, qty)
#else
#include <wisp/probe.h>
WISP_EVENT(bench, hit, (u64, id), (u32, qty));
#define FIRE(id, qty) wisp_trace(bench, hit, id, qty)
#endif

#endif
