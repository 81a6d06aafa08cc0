# spin turns each model into a verifier. It runs on this machine, whatever the build is for.
TEST_PACKAGES += spin
TEST_TARGETS  += $(BUILD)/tests/model/ring $(BUILD)/tests/model/doorbell

# Partial order reduction is unsound with `provided`. MEMLIM is in MiB.
VERIFIER_FLAGS := -O1 -w -DSAFETY -DNOREDUCE -DCOLLAPSE -DMEMLIM=2048 -DVECTORSZ=2048

$(BUILD)/tests/model/%: $(wildcard tests/model/*.pml)
	$(call say,SPIN,$@)
	@rm -rf $@.source && mkdir $@.source && cp $^ $@.source
	@cd $@.source && spin -a $*.pml && gcc $(VERIFIER_FLAGS) -c pan.c && gcc -o ../$* pan.o

# One search at a time, because each may take all of MEMLIM.
test-model:
	@$(MAKE) --no-print-directory test WORKERS=0 TEST_SECONDS=0 \
		TESTS='tests/model tests/model/long_runs.py'

.PHONY: test-model
