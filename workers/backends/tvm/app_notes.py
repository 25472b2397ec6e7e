"""How an app loads a model in TVM's virtual machine. TVM publishes no runtime for Android, and none for a GPU."""

import dataclasses
from collections.abc import Sequence

from workers.backends.app_notes import AndroidNote, AppNote, BundledJob
from workers.backends.base import Destination
from workers.backends.tvm import installs, runtimes
from workers.backends.tvm.own import TAG
from workers.frameworks import toolkits

# An APK takes only libraries that are named so.
MODEL_IN_APK = "libmodel.so"
_FOR_THE_WORKER = (
    "This model is compiled for the simulator's machine, so no device can load it. Deploy again with `--run-on none`, "
    "or on a device, and ship that one."
)
_FOR_GLIBC = (
    "This model is linked for glibc, so an app cannot load it. Give the worker an NDK, deploy again, and ship that one."
)
_UNLINKED = (
    "The model takes TVM's functions from whoever loads it, and Android looks only in the libraries that it names. "
    f"So run `patchelf --add-needed libtvm_ffi.so {MODEL_IN_APK}`."
)


def for_cpu(job: BundledJob, destination: Destination) -> AppNote:
    if job.system == "android":
        remark = _UNLINKED if runtimes.uses_ndk(destination, needs_driver=False) else _FOR_GLIBC
        return _native(job, destination, [], [remark], [])
    code = [
        "import os",
        "",
        f'os.environ.update(TVM_NUM_THREADS="{job.threads}", TVM_BIND_THREADS="0")',
        "import tvm",
        "from tvm import relax",
        "",
        f'machine = relax.VirtualMachine(tvm.runtime.load_module("./{job.model}"), tvm.cpu())',
        'result = machine["main"](*map(tvm.runtime.tensor, inputs))',
        f"outputs = [each.numpy() for each in {'result' if len(job.outputs) > 1 else '[result]'}]",
    ]
    remarks = ["A C++ app links `lib/libtvm_runtime.so` and `lib/libtvm_ffi.so`, and needs no Python."]
    if destination.place != "device":
        remarks.append("The model is compiled for the very CPU of the worker, and may not start on an older one.")
    packages = [f"apache-tvm=={installs.VERSION}", f"apache-tvm-ffi=={toolkits.TVM.version_of('apache-tvm-ffi')}"]
    return AppNote(packages=packages, language="python", code=code, remarks=remarks)


def for_gpu(job: BundledJob, destination: Destination, plugin: str, vendor_libraries: Sequence[str] = ()) -> AppNote:
    """Returns the note for a GPU model.

    `plugin` names the backend whose plug-in runs the kernels, unless the administrator's TVM has libraries for that.
    """
    if libraries := [path.rpartition("/")[2] for path in job.values("library")]:
        remarks = [f"Open {', '.join(f'`{name}`' for name in libraries)} before the model. Each registers itself."]
    else:
        remarks = [
            "The kernels run through edgeweb's own plug-in, which is linked into the runner. Compile "
            f"`workers/backends/tvm/{plugin}/plugin` of edgeweb's source into the app, and call its `gpu_open` "
            "before loading. It reports failures through `workers/runner/core/support.c`, which exits.",
            *([_UNLINKED] if job.system == "android" else []),
        ]
    return _native(job, destination, libraries, remarks, vendor_libraries)


def only_for_devices(note: AppNote, destination: Destination) -> AppNote:
    simulated = destination.place == "simulator"
    return dataclasses.replace(note, remarks=[_FOR_THE_WORKER, *note.remarks]) if simulated else note


def _native(
    job: BundledJob, destination: Destination, libraries: Sequence[str], remarks: Sequence[str], vendor: Sequence[str]
) -> AppNote:
    on_android, device_type = job.system == "android", job.values("device_type")[0]
    path = f'native_library_dir + "/{MODEL_IN_APK}"' if on_android else f'"./{job.model}"'
    inputs = ", ".join(f"inputs[{index}]" for index in range(len(job.inputs)))
    on_gpu = device_type != "1"
    code = [
        "// #include <tvm/ffi/extra/module.h>",
        f'setenv("TVM_NUM_THREADS", "{job.threads}", 1);',
        'setenv("TVM_BIND_THREADS", "0", 1);',
        f"auto library = tvm::ffi::Module::LoadFromFile({path});",
        'auto machine = library->GetFunction("vm_load_executable").value()().cast<tvm::ffi::Module>();',
        "// A DLDeviceType, an index and an allocator for each device, with the CPU last.",
        *(["// A model with textures needs the GPU's three once for each of its memory scopes."] if on_gpu else []),
        'machine->GetFunction("vm_initialization").value()('
        f"{f'{device_type}, 0, {2 if libraries else 1}, ' if on_gpu else ''}1, 0, 2);",
        "// Each input is a tvm::ffi::Tensor on the first of those devices.",
        f'auto outputs = machine->GetFunction("main").value()({inputs});',
    ]
    remarks = [*remarks, "`workers/backends/tvm/engine/engine.cpp` in edgeweb's source is a whole example."]
    if not on_android:
        linking = f"Link `lib/libtvm_runtime.so` and `lib/libtvm_ffi.so`, with the headers of TVM {TAG}."
        return only_for_devices(AppNote(language="cpp", code=code, remarks=[linking, *remarks]), destination)
    origin = "the bundle's lib/" if libraries else f"TVM {TAG}, built with the NDK"
    note = AndroidNote(
        language="cpp",
        code=code,
        remarks=["TVM publishes no Android package. The app calls it from JNI code of its own.", *remarks],
        jni_libraries={MODEL_IN_APK: job.model, **dict.fromkeys([*runtimes.CORE_LIBRARIES, *libraries], origin)},
        vendor_libraries=vendor,
        extracted=True,
        model_is_asset=False,
    )
    return only_for_devices(note, destination)
