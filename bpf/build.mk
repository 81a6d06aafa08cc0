LIBRARIES      += libbpf
BUILD_PACKAGES += libbpf-dev clang

# NAME.bpf.c becomes NAME.bpf.h: the bytes of its object, to go between an array's braces.
$(BUILD)/generated/%.bpf.h: %.bpf.c | $(BUILD)/libraries-found
	$(call say,BPF,$<) $(BUILD)/obj
	@clang -target bpf -O2 -g -Wall -I. -Iinclude -D__$(MACHINE:arm64=aarch64)__ \
		--sysroot=$(SYSROOT)/ -idirafter $(SYSROOT)/usr/include/$(TRIPLET) \
		-MMD -MP -MT $@ -MF $(BUILD)/obj/$(subst /,-,$*).d -c -o $@.o $<
	@od -An -v -tu1 $@.o | sed 's/[0-9]\+/&,/g' >$@
