"""Remakes every lock. Start it with bin/lock."""

import argparse
import asyncio
import os

from tools.lock import conda, licences, pip


def main() -> None:
    parser = argparse.ArgumentParser(prog="bin/lock", description="Remakes the locks, keeping the versions that fit.")
    parser.add_argument("--upgrade", action="store_true", help="take the newest that the ranges and pins allow")
    upgrade = parser.parse_args().upgrade
    pip.lock_edgeweb(upgrade=upgrade)
    pip.lock_toolkits()
    asyncio.run(conda.lock_toolkits(upgrade=upgrade))
    licences.update_page()


if __name__ == "__main__":
    main()
    print("The locks are up to date.", flush=True)
    os._exit(0)  # py-rattler can abort an interpreter that is shutting down.
