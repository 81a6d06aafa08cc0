BENCH_PACKAGES += liburing-dev
BENCH_TARGETS  += $(BUILD)/bench/write/methods

$(BUILD)/bench/write/methods: $(BUILD)/obj/bench/write/methods.o
	$(link) -luring
