"""Checks that the runtime's libraries contain what the model needs, whatever options they were built with."""

import contextlib

from edgeweb.common.units import plural
from workers.preflight.contents import mapped
from workers.preflight.needs import Registry
from workers.preflight.results import CheckInput, CheckResult, failed, fault, listed, not_checked, passed


def check(check_input: CheckInput, registry: Registry) -> CheckResult:
    """Looks for each name in the libraries' bytes, since whatever registers by name contains that name."""
    if registry.names is None:
        return not_checked("The model's file does not say which it needs.")
    bundle = check_input.bundle
    runtime = [bundle.files[name] for name in bundle.natives if not name.startswith("model/")]
    with contextlib.ExitStack() as opened:
        contents = [opened.enter_context(mapped(path)) for path in runtime]
        missing = [
            name
            for name, mark in registry.names.items()
            if not any(content.find(f"{mark}\0".encode()) >= 0 for content in contents)
        ]
    if not missing:
        detail = f"The runtime has {listed(registry.names)}." if registry.names else "The model needs none."
        return passed(detail, registry.id)
    if elsewhere := [name for name in bundle.from_the_device if registry.framework.lower() in name]:
        return not_checked(f"The device's own {listed(elsewhere)} may have {listed(missing)}.")
    cause = (
        f"The {registry.framework} runtime was built without {plural(len(missing), registry.what)} that the model "
        f"needs: {listed(missing)}."
    )
    return failed(fault(registry.id, "setup", cause, registry.fix))
