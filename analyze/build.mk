TEST_PACKAGES += chromium chromium-driver python3-selenium php-cli strace linux-perf e2fsprogs time lttng-tools

$(BUILD)/obj/analyze/graphics/assets.o: $(wildcard analyze/graphics/*.js analyze/graphics/*.css)

BENCH_PACKAGES += time
BENCH_TARGETS  += $(BUILD)/bench/read/checksum $(BUILD)/bench/read/orders

$(BUILD)/bench/read/orders: $(BUILD)/obj/bench/read/orders.o
	$(link)

$(BUILD)/bench/read/checksum: $(call objects,bench/read/checksum.c reader) $(COMMON)
	$(link)

$(BUILD)/obj/tests/programs/known_answers.o $(BUILD)/obj/tests/programs/culprits.o: COMPILE += \
	-finstrument-functions -finstrument-functions-exclude-file-list=.h

TEST_TARGETS += $(BUILD)/tests/read/holes
$(BUILD)/tests/read/holes: $(call objects,tests/read/holes.c reader) $(COMMON)
	$(link)
