"""What an app must do to reach a Hexagon, whatever its framework."""

import dataclasses

from edgeweb.common.socs import Soc
from workers.backends.app_notes import AndroidNote, AppNote
from workers.backends.qualcomm import fastrpc
from workers.backends.qualcomm.sdks import Sdk

_PATH_SETTINGS = ("ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH")


def reaching_the_dsp(note: AppNote) -> AppNote:
    """Adds to a note the search path and permissions that an app needs for the DSP's loader to find its libraries."""
    if not isinstance(note, AndroidNote):
        path = ";".join(["$PWD/lib", *fastrpc.DSP_FOLDERS["linux"]])
        remark = (
            f'Start the app with `LD_LIBRARY_PATH="$PWD/lib"`, and with `{_PATH_SETTINGS[0]}` and '
            f'`{_PATH_SETTINGS[1]}` both set to `"{path}"`. Its user must be allowed to open `/dev/fastrpc-cdsp`.'
        )
        return dataclasses.replace(note, remarks=[*note.remarks, remark])
    setting_up = [
        "Before the runtime's first use, since the DSP's loader reads these once:",
        f'val dspPath = context.applicationInfo.nativeLibraryDir + ";{";".join(fastrpc.DSP_FOLDERS["android"])}"',
        *(f'android.system.Os.setenv("{name}", dspPath, true)' for name in _PATH_SETTINGS),
    ]
    if note.language == "kotlin":
        setting_up[0] = f"// {setting_up[0]}"
    else:
        setting_up = ["// In Kotlin, before the first native call:", *(f"//   {line}" for line in setting_up[1:])]
    return dataclasses.replace(
        note,
        code=[*setting_up, "", *note.code],
        vendor_libraries=[*note.vendor_libraries, "libcdsprpc.so"],
        extracted=True,
    )


def with_qnn(note: AppNote, soc: Soc, sdk: Sdk, performance: str) -> AppNote:
    version = f"v{soc.hexagon}"
    halves = f"`libQnnHtp.so`, `libQnnSystem.so` and `libQnnHtpV{soc.hexagon}Stub.so`"
    skel = f"`libQnnHtpV{soc.hexagon}Skel.so` from `lib/hexagon-{version}/unsigned`"
    remarks = [
        f"The model is for the {soc.id} (Hexagon {version}) and QNN {sdk.version}, and does not load on an older QNN. "
        f"The job ran it in the performance mode `{performance}`.",
        *note.remarks,
    ]
    if not isinstance(note, AndroidNote):
        remarks.append(f"`lib/` needs {halves} from the QNN SDK's folder for the board's system, and {skel}.")
        return reaching_the_dsp(dataclasses.replace(note, remarks=remarks))
    # Qualcomm pairs an SDK such as 2.48.40 with the package 2.48.0.
    release = ".".join([*sdk.version.split(".")[:2], "0"])
    remarks.append(
        f"`qnn-runtime` {release} is the package of that SDK's series, and not the very same build. To ship the very "
        f"files, drop it, and put in `jniLibs/arm64-v8a` {halves} from the SDK's `lib/aarch64-android`, and {skel}."
    )
    packages = [*note.packages, f"com.qualcomm.qti:qnn-runtime:{release}"]
    return reaching_the_dsp(dataclasses.replace(note, packages=packages, remarks=remarks))
