from guest.fixture import guest  # noqa: F401
