"""`warpq up` as a background job."""

import os
import signal

from harness import BIN, PATIENCE_S, Service, process_tree, until


def test_under_nohup_it_outlives_its_terminal(tmp_path):
    service = Service(tmp_path)
    command = ["nohup", BIN / "warpq", "up", "--state", service.state, "--listen", "127.0.0.1:0"]
    env = {"ASAN_OPTIONS": "detect_leaks=0", "OMPI_MCA_odls_base_sigkill_timeout": "0"}
    up = service.spawn([*command, "--backend", "cpu", "--ranks", "1"], {**os.environ, **env})
    try:
        until((service.state / "client.json").exists, "the daemon")
        service.attach()
        service.settled_workers(1)
        daemon = process_tree(up.pid)[1]
        up.send_signal(signal.SIGHUP)
        # Only if it is still at work does it replace the daemon.
        os.kill(daemon, signal.SIGKILL)
        until(lambda: up.poll() is not None or "starting it again" in service.log.read_text())
        assert up.poll() is None
    finally:
        up.terminate()
        up.wait(PATIENCE_S)
