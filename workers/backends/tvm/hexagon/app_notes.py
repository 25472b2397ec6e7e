"""How an app runs a model on the DSP: through the launcher's skel, as the runner does."""

from workers.backends.app_notes import AndroidNote, AppNote, BundledJob
from workers.backends.base import Destination
from workers.backends.qualcomm.app_notes import reaching_the_dsp
from workers.backends.tvm.app_notes import MODEL_IN_APK, only_for_devices
from workers.backends.tvm.hexagon.sdk import SKEL


def note(job: BundledJob, destination: Destination, version: int) -> AppNote:
    code = [
        "struct remote_rpc_control_unsigned_module unsigned_code = {.domain = CDSP_DOMAIN_ID, .enable = 1};",
        "remote_session_control(DSPRPC_CONTROL_UNSIGNED_MODULE, &unsigned_code, sizeof unsigned_code);",
        "struct remote_rpc_thread_params thread = {.domain = CDSP_DOMAIN_ID, .prio = -1, .stack_size = 256 << 10};",
        "remote_session_control(FASTRPC_THREAD_PARAMS, &thread, sizeof thread);",
        "remote_handle64 handle;",
        'char reason[256] = "";  // Not empty after a call that failed on the DSP.',
        "edgeweb_open(edgeweb_URI CDSP_DOMAIN, &handle);",
        f'edgeweb_load(handle, "{MODEL_IN_APK}", reason, sizeof reason);',
        "edgeweb_run(handle, inputs, input_bytes, outputs, output_bytes, reason, sizeof reason);",
    ]
    remarks = [
        f"The model is for Hexagon v{version}, on the {destination.soc.id}. No package runs it. Make the stub from "
        "`workers/backends/tvm/hexagon/launcher/edgeweb.idl` of edgeweb's source with the Hexagon SDK's `qaic`, and "
        "link it and `libcdsprpc.so` into the app's JNI code. `engine.c`, beside it, shows how the tensors are packed.",
        "These three libraries are the DSP's code, so list them in Gradle's `packaging.jniLibs.keepDebugSymbols`: the "
        "NDK need not strip them.",
    ]
    libraries = {
        MODEL_IN_APK: job.model,
        SKEL: "the bundle's lib/",
        "libgcc.so": f"target/hexagon/lib/v{version}/G0/pic of the Hexagon tools",
    }
    plain = AndroidNote(language="c", code=code, remarks=remarks, jni_libraries=libraries, model_is_asset=False)
    return only_for_devices(reaching_the_dsp(plain), destination)
