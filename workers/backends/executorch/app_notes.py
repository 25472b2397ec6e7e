"""How an app loads a program in ExecuTorch with the options that the runner used."""

from workers.backends.app_notes import AndroidNote, AppNote, BundledJob, literal, other_build

_CPP_ONLY = (
    "No package has this delegate for arm64 Linux. Build ExecuTorch {release} with `{switch}`, and link "
    "`executorch`, `extension_module_static`, `extension_tensor`, its kernels and `{library}`."
)


def kotlin(job: BundledJob, release: str, package: str) -> AndroidNote:
    """Returns the note for an Android app. `package` is empty if no published package has the delegate."""
    inputs = "".join(f", EValue.from(inputs[{index}])" for index in range(len(job.inputs)))
    code = [
        "// import org.pytorch.executorch.*",
        f'val path = File(context.filesDir, "{job.model_name}").path',
        f"val module = Module.load(path, Module.LOAD_MODE_FILE, {job.threads})  // The number of threads.",
        "// Each input is a Tensor.fromBlob(data, shape).",
        f"val outputs = module.execute({literal(_method(job), 'kotlin')}{inputs})",
    ]
    if not package:
        return AndroidNote(language="kotlin", code=code)
    remarks = other_build("ExecuTorch", job.runtime.versions["executorch runtime"], release)
    return AndroidNote(packages=[f"org.pytorch:{package}:{release}"], language="kotlin", code=code, remarks=remarks)


def python(job: BundledJob, release: str) -> AppNote:
    code = [
        "import torch",
        "from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool",
        "from executorch.runtime import Runtime",
        "",
        f"_unsafe_reset_threadpool({job.threads})",
        f'program = Runtime.get().load_program("{job.model}")',
        f"method = program.load_method({literal(_method(job), 'python')})",
        "outputs = [output.numpy() for output in method.execute([torch.tensor(array) for array in inputs])]",
    ]
    remark = (
        "A C++ app needs no PyTorch. It uses `executorch::extension::Module`, with that wheel's headers, and links "
        "every `lib/libexecutorch*.so` after `-Wl,--no-as-needed`, since kernels and delegates register themselves."
    )
    return AppNote(packages=[f"executorch=={release}"], language="python", code=code, remarks=[remark])


def cpp(job: BundledJob, release: str, switch: str, library: str) -> AppNote:
    code = [
        "// #include <executorch/extension/module/module.h>",
        f'executorch::extension::Module module("{job.model}");',
        "// inputs is a std::vector<EValue>, each from executorch::extension::from_blob(data, shape, type).",
        f"auto outputs = module.execute({literal(_method(job), 'cpp')}, inputs);",
    ]
    remark = _CPP_ONLY.format(release=release, switch=switch, library=library)
    return AppNote(language="cpp", code=code, remarks=[remark])


def _method(job: BundledJob) -> str:
    return job.values("method")[0]
