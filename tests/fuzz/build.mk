# targets/NAME.c is built twice: for `make test` with a main() that replays inputs, and for
# `make fuzz` with libFuzzer and the sanitizers.
FUZZ_PACKAGES := clang libclang-rt-dev llvm python3
FUZZ_FLAGS    := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined,fuzzer-no-link \
		 -fno-sanitize-recover=all -Wno-unused-variable
FUZZERS       ?= $(basename $(notdir $(call sources,tests/fuzz/targets)))
FUZZ_SECONDS  ?= 60

FUZZ          := $(BUILD)/tests/fuzz
TEST_TARGETS  += $(addprefix $(FUZZ)/,$(FUZZERS) stray)
FUZZ_HARNESS  := $(call objects,tests/fuzz/fuzz.c tests/fuzz/confine.c) $(FUZZ)/support.a $(COMMON)

fuzz:
	$(call need,$(FUZZ_PACKAGES))
	$(again) all $(BUILD)/tests/programs/writer
	$(again) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_FLAGS)' LDFLAGS=-fsanitize=fuzzer fuzzers
	@WISP_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m fuzz.run $(FUZZ_SECONDS) $(FUZZERS)

fuzzers: $(addprefix $(FUZZ)/,$(FUZZERS))

# A target that defines __wrap_NAME stands in for NAME.
$(FUZZ)/%: $(BUILD)/obj/tests/fuzz/targets/%.o $(FUZZ_HARNESS)
	$(call say,LD,$@)
	@$(CC) -o $@ $(filter %.o,$^) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
		$$(sed -n 's/.*__wrap_\(\w*\).*/-Wl,--wrap=\1/p' tests/fuzz/targets/$*.c) \
		$(LINK) $(LIBRARY_LIBS) -lm

$(FUZZ)/stray: $(BUILD)/obj/tests/fuzz/stray.o $(FUZZ_HARNESS)
	$(link)

without_main = $(filter-out %/main.o,$(call objects,$1))

$(FUZZ)/support.a: $(filter-out %/copy_host.o,$(call objects,tests/fuzz/support))
	$(archive)
$(FUZZ)/ctl.a: $(call without_main,$(COMMAND))
	$(archive)

$(addprefix $(FUZZ)/,description http mirror netlink proc reports session_xml trace values): $(FUZZ)/ctl.a
$(addprefix $(FUZZ)/,control elf manifest perf probe process registry ring row spool tracefs): \
	$(BUILD)/tests/consumerd.a
$(addprefix $(FUZZ)/,probe recipe tracefs): $(BUILD)/obj/tests/fuzz/support/copy_host.o
$(FUZZ)/collector: $(call without_main,collectord)
$(FUZZ)/control: $(call objects,consumerd/control/request consumerd/source/program \
				consumerd/source/counters consumerd/sink/folder.c)
$(FUZZ)/library: $(call objects,$(wildcard ust/*.c))
$(FUZZ)/reports: $(call objects,analyze/report analyze/export)

.PHONY: fuzz fuzzers
