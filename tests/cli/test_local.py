import json

from edgeweb.common import processes
from tests.support.stack import Stack
from tests.support.waiting import wait_until


def test_worker_joins_a_server_and_leaves_on_sigterm(idle_stack):
    def has_reported():
        assert worker.poll() is None, worker.stderr.read()
        code = "print(Worker.objects.get(name='joined').is_online)"
        return server.manage("shell", "--verbosity=0", "-c", code) == "True"

    with Stack() as server:
        token = {"EDGEWEB_WORKER_TOKEN": server.manage("add_worker", "joined", "default")}
        with idle_stack.start_cli("worker", "--url", server.url, env=token) as worker:
            try:
                wait_until(has_reported, "the worker's first report")
            finally:
                processes.end(worker, grace_seconds=30)
    assert worker.returncode == 0


def test_worker_explains_a_refused_token(stack, idle_stack):
    finished = idle_stack.cli("worker", "--url", stack.url, env={"EDGEWEB_WORKER_TOKEN": "wrong"})
    assert finished.returncode == 2
    assert "EDGEWEB_WORKER_TOKEN" in finished.stderr


def test_doctor_and_install_need_no_server(idle_stack):
    assert idle_stack.cli("install", "onnxruntime-cpu").returncode == 0
    report = idle_stack.cli("doctor", "--json").stdout
    assert "onnxruntime-cpu" in json.dumps(json.loads(report))
    refused = idle_stack.cli("install", "abacus")
    assert refused.returncode == 2
    assert "abacus" in refused.stderr


def test_install_refuses_a_setting_that_names_no_sdk(idle_stack, tmp_path):
    refused = idle_stack.cli("install", "executorch-mediatek", env={"EDGEWEB_NEUROPILOT_SDK": str(tmp_path / "nope")})
    assert (refused.returncode, str(tmp_path / "nope") in refused.stderr) == (2, True)


def test_manage_uses_our_settings_whatever_the_environment_names(idle_stack):
    finished = idle_stack.cli("manage", "--help", env={"DJANGO_SETTINGS_MODULE": "another.project"})
    assert "add_member" in finished.stdout
