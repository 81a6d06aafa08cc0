# libwisp.so and the helpers of `wisp record --with NAME`. They link nothing but libc. The
# library is never unloaded, because a thread's rseq_cs may still point into it.
HELPERS       := $(patsubst ust/with/%.c,$(BUILD)/lib/wisp/with-%.so,$(wildcard ust/with/*.c))
UST_LINKER    := $(addprefix $(BUILD)/obj/ust/with/linker/,lookup.o redirect.o)
UST_OBJECTS   := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard ust/*.c)) $(UST_LINKER)
TARGETS       += $(BUILD)/lib/libwisp.so $(BUILD)/lib/libwisp.a $(HELPERS)
TEST_TARGETS  += $(BUILD)/tests/libwisp-inject.so
UST_LINK       = -shared $(LINK) -Wl,-z,nodelete -Wl,-z,defs

# They must load under musl too, which has none of the functions that fortified code calls.
$(BUILD)/obj/ust/%.o: override CFLAGS += -U_FORTIFY_SOURCE

$(BUILD)/lib/libwisp.so.1: $(UST_OBJECTS) ust/libwisp.map
	$(call say,LD,$@)
	@$(CC) -o $@ $(UST_OBJECTS) $(UST_LINK) -Wl,-soname,$(@F) -Wl,--version-script=ust/libwisp.map

$(BUILD)/lib/libwisp.so: $(BUILD)/lib/libwisp.so.1
	@ln -sf $(<F) $@

# For static programs: one object, so that all of it is linked and none of its own names shows.
$(BUILD)/obj/libwisp.o: $(subst /interpose.o,/interpose-archive.o,$(filter-out %/redirect.o,$(UST_OBJECTS)))
	$(call say,LD,$@)
	@$(CC) -r -nostdlib -o $@ $^
	@$$($(CC) -print-prog-name=objcopy) --localize-hidden $@

$(BUILD)/obj/ust/interpose-archive.o: $(BUILD)/obj/ust/interpose.o
	$(call say,CC,$@)
	@$(CC) $(COMPILE) -DWISP_ARCHIVE -c -o $@ ust/interpose.c

$(BUILD)/lib/libwisp.a: $(BUILD)/obj/libwisp.o
	$(archive)

$(BUILD)/tests/fuzz/library: $(UST_LINKER)

# The same library with a trap after each instruction of its sequences, for the tests.
$(BUILD)/tests/libwisp-inject.so: $(BUILD)/lib/libwisp.so.1
	$(call say,LD,$@)
	@$(CC) $(COMPILE) -DWISP_INJECT -o $@ ust/emit.c ust/write.c $(UST_LINK) \
		$(filter-out %/emit.o %/write.o,$(UST_OBJECTS))

$(BUILD)/lib/wisp/with-%.so: $(BUILD)/obj/ust/with/%.o
	$(call say,LD,$@)
	@$(CC) -o $@ $^ $(UST_LINK)
