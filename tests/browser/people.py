"""Helpers for tests with several people or several tabs."""

from urllib.parse import urlsplit


class Visitor:
    """Takes a stack's place in `open_page`, which then signs this member in."""

    def __init__(self, stack, name, team="default", role="member"):
        self.url, self._stack, self._who = stack.url, stack, (name, team, f"--role={role}")

    def sign_in_link(self):
        return urlsplit(self._stack.manage("add_member", *self._who).split()[-1]).path


def beside(tab, address):
    """Another tab of the same browser."""
    other = tab.context.new_page()
    other.goto(address)
    return other
