TEST_PACKAGES += memcached strace e2fsprogs iproute2 bpftrace bpftool linux-perf

# `make test` boots one kernel. These boot all of them, and run what takes too long for that.
test-kernels:
	@for kernel in 6.1 6.1-rt 6.12 rt; do \
		WISP_GUEST_KERNEL=$$kernel $(MAKE) --no-print-directory test TESTS=tests/kernel || exit; \
	done

test-kernel-long:
	@$(MAKE) --no-print-directory test TEST_SECONDS=0 TESTS=tests/kernel/long_runs.py

# The module is checked against the headers of the kernel that `make test` boots.
LINT_PACKAGES += kmod binutils libelf1 xz-utils
LINT_STEPS    += lint-module

lint-module:
	@headers=$$(PYTHONPATH=tests $(PYTHON) -m guest.kernels 6.1) && \
		$(MAKE) --no-print-directory kmod KDIR=$$headers C=2 CF=-Wsparse-error

.PHONY: test-kernels test-kernel-long
