# `make test-arm64` builds everything for arm64, against Debian's packages in the user's cache, and
# tests it in a guest. The host's own build reads the traces.
ARM64_TOOLS    := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm \
		  binutils-arm-linux-gnueabihf systemtap-sdt-dev
ARM64_PACKAGES  = $(filter %-dev,$(BUILD_PACKAGES)) linux-libc-dev-armhf-cross busybox-static dash \
		  coreutils grep kmod libc-bin sed util-linux
ARM64_PROGRAMS := $(addprefix $(BUILD)/arm64/tests/,libwisp-inject.so \
		    $(addprefix programs/,habits kernel_calls writer))
ARM64_TESTS    ?= tests/arm64/rings.py tests/arm64/kernel_events.py tests/arm64/probes_and_stacks.py

arm64-programs:
	$(call need,$(ARM64_TOOLS) $(GUEST_PACKAGES) python3 python3-pytest babeltrace2 python3-bt2)
	$(again) all
	@root=$$(PYTHONPATH=tests $(PYTHON) -m guest.sysroot $(ARM64_PACKAGES)) && \
		$(MAKE) --no-print-directory -j$$(nproc) CROSS_COMPILE=aarch64-linux-gnu- \
			SYSROOT="$$root" BUILD=$(BUILD)/arm64 all $(ARM64_PROGRAMS)

test-arm64: arm64-programs
	@WISP_GUEST_KERNEL=arm64 WISP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q $(ARM64_TESTS)

# The files that differ on arm64 must still compile. clang needs no more than libc's headers.
LINT_STEPS    += lint-arm64
LINT_PACKAGES += libc6-dev-arm64-cross

lint-arm64:
	@for file in ust/emit.c ust/write.c ust/vfork.c consumerd/capture/stacks.c \
			$(call all_files,-name '*_arm64.c'); do \
		clang --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include $(COMPILE) \
			-O1 -g0 -Wno-everything -Werror=implicit-function-declaration -c -o /dev/null $$file || exit; \
	done

.PHONY: lint-arm64 arm64-programs test-arm64
