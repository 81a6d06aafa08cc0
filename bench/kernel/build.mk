BENCH_PACKAGES += linux-perf bpftrace
BENCH_TARGETS  += $(BUILD)/bench/kernel/load

$(BUILD)/bench/kernel/load: $(BUILD)/obj/bench/kernel/load.o
	$(link)
