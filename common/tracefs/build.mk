LIBRARIES      += libtraceevent
BUILD_PACKAGES += libtraceevent-dev

# Rows of syscall.c's table of names: the native calls, then the 32-bit ones.
COMPAT_CALLS_x86_64 := asm/unistd_32.h
COMPAT_CALLS_arm64  := $(SYSROOT)/usr/arm-linux-gnueabihf/include/asm/unistd-eabi.h
BUILD_PACKAGES      += $(if $(filter arm64,$(MACHINE)),linux-libc-dev-armhf-cross)

macros_of = echo '\#include <$1>' | $(CC) $(CPPFLAGS) -dM -E - 2>/dev/null

$(BUILD)/generated/syscall_names.h:
	$(call say,GEN,$@)
	@{ $(call macros_of,asm/unistd.h) | \
		sed -nE '/__NR_(syscalls|arch_specific_syscall) /d; s/^#define __NR_(\w+) .*/[__NR_\1] = "\1",/p'; \
	   $(call macros_of,$(COMPAT_CALLS_$(MACHINE))) | \
		sed -nE 's/^#define __NR_(\w+) [^0-9]*([0-9]+)\)?$$/[WISP_SYSCALLS + \2] = "\1",/p'; } >$@

$(BUILD)/obj/common/tracefs/syscall.o: $(BUILD)/generated/syscall_names.h
