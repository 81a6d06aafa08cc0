# The suite under sanitizers, each with a build folder of its own. See reports.py.
# Beside ASan, gcc's UBSan can only write to standard error, where a report may be missed. So
# undefined behaviour traps, and ASan reports the trap.
UBSAN_FLAGS := -O1 -g -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error
ASAN_FLAGS  := $(UBSAN_FLAGS) -fsanitize=address -fno-omit-frame-pointer
TSAN_FLAGS  := -O1 -g -fsanitize=thread -Wno-tsan
DAEMONS     := bin/wisp-consumerd bin/wisp-collectord
UNIT_TESTS  := $(basename $(call sources,tests/unit))

# $(call sanitized,FOLDER,FLAGS,FILES) is the ordinary build, but for FILES, which get FLAGS.
define sanitized
@mkdir -p $(BUILD)/$1
@tar -c -C $(BUILD) --anchored $(3:%=--exclude=%) bin lib tests bench | tar -x -C $(BUILD)/$1
+@$(MAKE) --no-print-directory BUILD=$(BUILD)/$1 CFLAGS='$2' $(3:%=$(BUILD)/$1/%)
endef

# The libraries are loaded into programs that lack ASan's run time. A trap needs none.
LOADED = lib/libwisp.so.1 tests/libwisp-inject.so $(HELPERS:$(BUILD)/%=%)
ifeq ($(CFLAGS),$(ASAN_FLAGS))
$(BUILD)/obj/ust/%.o $(BUILD)/lib/% $(BUILD)/tests/%.so: override CFLAGS += -fno-sanitize=address
endif

asan-programs: test-programs
	$(call sanitized,asan,$(ASAN_FLAGS),bin/wisp $(DAEMONS) $(UNIT_TESTS) $(LOADED))

tsan-programs: test-programs
	$(call sanitized,tsan,$(TSAN_FLAGS),$(DAEMONS))

test-asan test-tsan: test-%:
	$(call need,$(TEST_PACKAGES))
	$(again) $*-programs
	@WISP_SANITIZER=$* WISP_BUILD=$(abspath $(BUILD))/$* $(PYTEST) $(TESTS)

.PHONY: test-asan test-tsan asan-programs tsan-programs
