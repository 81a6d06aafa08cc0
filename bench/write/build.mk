BENCH_PACKAGES += liburing-dev
BENCH_TARGETS  += $(BUILD)/bench/write/ways

$(BUILD)/bench/write/ways: $(BUILD)/obj/bench/write/ways.o
	$(link) -luring
