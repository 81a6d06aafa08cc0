"""The guest for tests in any folder: import `guest` from here in the folder's conftest.py."""
import atexit

import pytest

from guest.machine import Guest


class SharedGuest:
    """Stands for one default Guest, booted at its first use and again after a crash."""

    machine = None

    def __getattr__(self, name):
        if not Guest.current or Guest.current is not SharedGuest.machine:
            SharedGuest.machine = Guest()
        return getattr(SharedGuest.machine, name)


@atexit.register
def shut_down():
    if Guest.current:
        Guest.current.close()


@pytest.fixture(scope="session")
def guest():
    return SharedGuest()
