"""Where the C of every runner is: one core, a driver for each workload, and an engine for each backend."""

from pathlib import Path

CORE = Path(__file__).with_name("core")


def with_driver(driver: Path) -> list[Path]:
    """The files to compile beside an engine's."""
    return [*sorted(CORE.glob("*.c")), *sorted(driver.glob("*.c"))]
