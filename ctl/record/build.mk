PRELOADS := $(BUILD)/lib/wisp/before-libasan.so
TARGETS  += $(PRELOADS)/empty-32.so

$(PRELOADS)/empty-32.so: ctl/record/link-preloads $(wildcard ust/with/*.c)
	$(call say,LINKS,$(PRELOADS))
	@$< $(PRELOADS) $(MACHINE) '$(CC)' $(notdir $(HELPERS))
