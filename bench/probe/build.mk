# One program, built against each tracer.
BENCH_PACKAGES += strace procps
BENCH_TARGETS  += $(addprefix $(BUILD)/bench/probe-,wisp lttng rebuilt order wall)

$(BUILD)/bench/probe-wisp: bench/probe/loop.c $(wildcard include/wisp/*.h)
	$(call say,CC,$@)
	@$(CC) -O2 -D_GNU_SOURCE -I. -Iinclude -o $@ $< -pthread

$(BUILD)/bench/probe-%: bench/probe/%.c $(wildcard include/wisp/*.h)
	$(call say,CC,$@)
	@$(CC) -O2 -D_GNU_SOURCE -I. -Iinclude -o $@ $< -pthread

$(BUILD)/bench/probe-rebuilt: bench/probe/loop.c $(wildcard include/*/*.h include/*/*/*.h)
	$(call say,CC,$@)
	@$(CC) -O2 -D_GNU_SOURCE -I. -DWITH_LTTNG -Iinclude -Iinclude/wisp-lttng -o $@ $< -pthread

$(BUILD)/bench/probe-lttng: bench/probe/loop.c bench/workloads/provider.h
	$(call say,CC,$@)
	@$(CC) -O2 -D_GNU_SOURCE -I. -DWITH_LTTNG -o $@ $< -pthread -llttng-ust -ldl
