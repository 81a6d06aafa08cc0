# libwisp.so and the helpers of `wisp record --with NAME`. They link nothing but libc. The
# library is never unloaded, because a thread's rseq_cs may still point into it.
HELPERS       := $(patsubst ust/with/%.c,$(BUILD)/lib/wisp/with-%.so,$(wildcard ust/with/*.c))
UST_OBJECTS   := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard ust/*.c))
TARGETS       += $(BUILD)/lib/libwisp.so $(HELPERS)
TEST_TARGETS  += $(BUILD)/tests/libwisp-inject.so
INSTALL_STEPS += install-library
UST_LINK       = -shared $(LINK) -Wl,-z,nodelete -Wl,-z,defs

$(BUILD)/lib/libwisp.so.1: $(UST_OBJECTS) ust/libwisp.map
	$(call say,LD,$@)
	@$(CC) -o $@ $(UST_OBJECTS) $(UST_LINK) -Wl,-soname,$(@F) -Wl,--version-script=ust/libwisp.map

$(BUILD)/lib/libwisp.so: $(BUILD)/lib/libwisp.so.1
	@ln -sf $(<F) $@

# The same library with a trap after each instruction of its sequences, for the tests.
$(BUILD)/tests/libwisp-inject.so: $(BUILD)/lib/libwisp.so.1
	$(call say,LD,$@)
	@$(CC) $(COMPILE) -DWISP_INJECT -o $@ ust/emit.c ust/write.c $(UST_LINK) \
		$(filter-out %/emit.o %/write.o,$(UST_OBJECTS))

$(BUILD)/lib/wisp/with-%.so: $(BUILD)/obj/ust/with/%.o
	$(call say,LD,$@)
	@$(CC) -o $@ $^ $(UST_LINK)

install-library: all
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $(BUILD)/lib/libwisp.so.1
	ln -sf libwisp.so.1 $(DESTDIR)$(PREFIX)/lib/libwisp.so
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/wisp $(HELPERS)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/wisp include/wisp/*.h
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/wisp-lttng/lttng include/wisp-lttng/lttng/*.h
	$(call install_pkgconfig,ust/wisp.pc.in)
	$(call install_pkgconfig,ust/wisp-lttng.pc.in)
