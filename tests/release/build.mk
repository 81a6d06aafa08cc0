TEST_PACKAGES += mandoc zsh bash-completion

# Builds the packages and a clone, and uses them outside the checkout and in a guest.
test-install: deb
	$(call need,python3-pytest git cmake lintian man-db zsh bash-completion systemd $(GUEST_PACKAGES))
	$(again) all
	@WISP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q tests/release/installations.py

.PHONY: test-install
