TARGETS        += $(BUILD)/bin/wisp $(BUILD)/lib/libwispctl.so

$(BUILD)/bin/wisp: $(call objects,$(COMMAND)) $(COMMON)
	$(link)

$(BUILD)/lib/libwispctl.so.1: $(call objects,ctl/lib) $(COMMON) ctl/lib/libwispctl.map
	$(link) -shared -Wl,-z,defs,-soname,$(@F),--version-script=ctl/lib/libwispctl.map

$(BUILD)/lib/libwispctl.so: $(BUILD)/lib/libwispctl.so.1
	@ln -sf $(<F) $@
