TEST_PACKAGES += memcached strace e2fsprogs

# `make test` boots one kernel. These boot all of them, and run what takes too long for that.
test-kernels:
	@for kernel in 6.1 6.12 rt; do \
		WISP_GUEST_KERNEL=$$kernel $(MAKE) --no-print-directory test TESTS=tests/kernel || exit; \
	done

test-kernel-long:
	@$(MAKE) --no-print-directory test TESTS=tests/kernel/long_runs.py

.PHONY: test-kernels test-kernel-long
