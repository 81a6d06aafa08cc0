# A workload with probes is built twice, as NAME-wisp and NAME-lttng.
WORKLOADS      := $(addprefix $(BUILD)/bench/workloads/,dragon requests \
		  $(foreach name,chase fresh hello lines packets,$(name)-wisp $(name)-lttng))
WORKLOAD_PARTS := $(call objects,$(addprefix bench/workloads/,workers.c settings.c))
BENCH_TARGETS  += $(WORKLOADS)
TEST_TARGETS   += $(filter-out %-lttng,$(WORKLOADS))
BENCH_PACKAGES += memcached gnuplot-nox linux-perf iproute2 e2fsprogs valgrind util-linux-extra
TEST_PACKAGES  += memcached gnuplot-nox iproute2

$(BUILD)/obj/bench/workloads/%.o: COMPILE += -fPIE

$(BUILD)/obj/bench/workloads/%-lttng.o: bench/workloads/%.c
	$(call say,CC,$<)
	@$(CC) $(COMPILE) -DWITH_LTTNG -MMD -MP -c -o $@ $<

$(BUILD)/bench/workloads/%-wisp: $(BUILD)/obj/bench/workloads/%.o $(WORKLOAD_PARTS)
	$(link)

$(BUILD)/bench/workloads/%-lttng: $(BUILD)/obj/bench/workloads/%-lttng.o $(WORKLOAD_PARTS)
	$(link) -llttng-ust -ldl

$(BUILD)/bench/workloads/%: $(BUILD)/obj/bench/workloads/%.o $(WORKLOAD_PARTS)
	$(link)
BENCH_TARGETS  += $(BUILD)/tests/programs/many_cpus
