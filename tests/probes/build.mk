TEST_PACKAGES += clang g++ systemtap-sdt-dev binutils php-cli postgresql gdb linux-perf \
		 openjdk-17-jdk-headless util-linux libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0
BENCH_PACKAGES += systemtap-sdt-dev bpftrace linux-perf php-cli binutils xz-utils
BENCH_TARGETS  += $(BUILD)/bench/probes/hits

$(BUILD)/bench/probes/hits: $(BUILD)/obj/bench/probes/hits.o
	$(call say,LD,$@)
	@$(CC) -o $@ $^ $(LINK)
