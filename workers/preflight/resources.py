"""Whether the device has the room for a run."""

from edgeweb.common.units import format_size
from workers.preflight.results import CheckInput, CheckResult, doubtful, failed, fault, not_checked, passed


def folder(check_input: CheckInput) -> CheckResult:
    able = check_input.survey.words("folder")
    if "executable" in able:
        return passed("Programs can be written to it and started there.", "not-executable", "noexec-mount")
    if not check_input.survey.is_whole:
        return not_checked("The device did not finish its answer.")
    if able:
        cause = "No program can start in the device's work folder: its file system is mounted noexec, or the like."
        return failed(fault("noexec-mount", "device", cause, "Mount it without noexec, and connect the device again."))
    fix = "Free some space on the device, or restart it if its file system has turned read-only."
    return failed(fault("device-refused", "device", "No file can be written in the device's work folder.", fix))


def space(check_input: CheckInput) -> CheckResult:
    if check_input.bytes_free is None:
        return not_checked("The device does not tell its free space.")
    needed, free = format_size(check_input.bytes_needed), format_size(check_input.bytes_free)
    detail = f"The run needs {needed} on the device, which has {free} free."
    if check_input.bytes_needed <= check_input.bytes_free:
        return passed(detail)
    fix = "Free some space on the device, or use a smaller model or fewer samples."
    return failed(fault("device-full", "device", detail, fix))


def memory(check_input: CheckInput) -> CheckResult:
    def with_swap(name: str, swap: str) -> int | None:
        kilobytes = check_input.survey.number(name)
        return kilobytes and (kilobytes + (check_input.survey.number(swap) or 0)) * 1024

    total, available = with_swap("MemTotal", "SwapTotal"), with_swap("MemAvailable", "SwapFree")
    if not total:
        return not_checked("The device does not tell its memory.")
    least = max(check_input.bundle.needs.memory_bytes, check_input.bundle.sample_bytes)
    needs = f"The run needs at least {format_size(least)} of memory"
    if least > total:
        fix = "Use a smaller model or batch, or a lower precision."
        return failed(
            fault("device-out-of-memory", "device", f"{needs}, and the device has {format_size(total)}.", fix)
        )
    if available and least > available:
        return doubtful(f"{needs}, and only {format_size(available)} is free.")
    return passed(f"{needs}, and {format_size(available or total)} is free.")
