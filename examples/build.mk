# `make demo`: Debian's own sort, and then a program with probes.
DEMO = WISP_HOME=$(abspath $(BUILD))/demo $(BUILD)/bin/wisp
show = @printf '\n$$ wisp %s\n' '$1'; $(DEMO) $1

$(BUILD)/examples/shop: examples/shop.c $(wildcard include/wisp/*.h)
	$(call say,CC,$@)
	@$(CC) $(CFLAGS) -Iinclude -o $@ $<

demo:
	$(call need)
	$(again) all $(BUILD)/examples/shop
	@rm -rf $(BUILD)/demo && mkdir $(BUILD)/demo && seq 200000 | shuf >$(BUILD)/demo/numbers
	$(call show,record --with malloc -t procname -- sort -n -o /dev/null $(BUILD)/demo/numbers)
	$(call show,view) | sed -n 1,10p
	$(call show,report summary)
	$(call show,record -u "shop:*" -- $(BUILD)/examples/shop)
	$(call show,view --filter "qty > 6 && id < 50")
	@$(DEMO) daemon stop >/dev/null
	@printf '\nTo try more: export PATH=%s:$$PATH, then run wisp doctor\n' '$(abspath $(BUILD))/bin'

.PHONY: demo
