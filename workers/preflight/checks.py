"""Checks a bundle against a device, before anything is pushed."""

from collections.abc import Iterator

from workers.preflight import gpu, linking, qualcomm, registered, resources
from workers.preflight.results import CheckInput, CheckResult


def make(check_input: CheckInput) -> Iterator[tuple[str, CheckResult]]:
    """Yields the name and result of each check that applies. A failed check does not stop the others."""
    needs = check_input.bundle.needs
    yield "Architecture", linking.architecture(check_input)
    yield "C library", linking.c_library(check_input)
    yield "Page size", linking.page_size(check_input)
    yield "Libraries", linking.libraries(check_input)
    for registry in needs.registries:
        yield f"{registry.framework} {registry.what}s", registered.check(check_input, registry)
    if needs.dsp and needs.dsp.skel:
        yield "Stub and skel", qualcomm.stub_and_skel(check_input, needs.dsp)
        yield "FastRPC", qualcomm.fastrpc(check_input)
        if needs.context:
            yield "Chip", qualcomm.chip(check_input, needs.context)
    if needs.context:
        yield "QNN SDK", qualcomm.sdk_versions(check_input, needs.context)
    if needs.gpu:
        yield "GPU driver", gpu.driver(check_input, needs.gpu)
        yield "GPU features", gpu.features(check_input, needs.gpu)
    yield "Work folder", resources.folder(check_input)
    yield "Free space", resources.space(check_input)
    yield "Memory", resources.memory(check_input)
