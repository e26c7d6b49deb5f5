"""Hosts made of namespaces: one for the daemon, whose bridge is the only network, and its nodes.
They touch nothing of the machine's own network, and end with this process."""

import contextlib
import ctypes
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, MPIRUN, Service

NETWORK = "192.0.2.0/24"  # Reserved for examples.
ADDRESSES = {"head": "192.0.2.1", "a": "192.0.2.2", "b": "192.0.2.3"}
NODES = ("a", "b")
NAMESPACES = ["--net", "--uts", "--mount", "--ipc"]


def skip_without_namespaces():
    probe = "ip link add br0 type bridge && ip link add v0 type veth peer name v1"
    command = ["unshare", *NAMESPACES, "sh", "-c", f"{probe} && mount -t tmpfs none /tmp"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        pytest.skip(f"this machine cannot make network namespaces: {done.stderr.strip()}")


class Host:
    def __init__(self, name, stack):
        self.holder = stack.enter_context(
            subprocess.Popen(
                ["unshare", *NAMESPACES, "sh", "-c", f"hostname {name} && echo && exec cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        )
        assert self.holder.stdout.readline(), f"cannot make the host {name}"
        self.enter = ["nsenter", "--target", str(self.holder.pid), *NAMESPACES]
        self.run("ip link set lo up")

    def run(self, *commands):
        subprocess.run([*self.enter, "sh", "-ec", "\n".join(commands)], check=True)

    def lend_network(self):
        """To the calling thread."""
        with open(f"/proc/{self.holder.pid}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), "cannot enter the namespace")


class Site(Service):
    """A daemon on `head`, with its API on that host's loopback. The nodes see an empty folder in
    place of its state and of its `data`."""

    def __init__(self, folder, backend):
        flags = ["--worker-listen", f"{ADDRESSES['head']}:7701", "--allow-path", folder / "data"]
        super().__init__(folder, backend, flags)
        self.data = folder / "data"

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            for hidden in (self.state, self.data):
                hidden.mkdir()
            self.hosts = {name: Host(name, stack) for name in ADDRESSES}
            self.wire_up()
            self.write_launch_agent()
            self.on_head = stack.enter_context(
                ThreadPoolExecutor(1, initializer=self.hosts["head"].lend_network)
            )
            self.start_daemon()
            stack.push(super().__exit__)
            (self.folder / "access").write_bytes((self.state / "worker.json").read_bytes())
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *failure):
        self.stack.__exit__(*failure)

    def wire_up(self):
        head = self.hosts["head"]
        head.run("ip link add br0 up type bridge", f"ip addr add {ADDRESSES['head']}/24 dev br0")
        for name in NODES:
            node = self.hosts[name]
            head.run(
                f"ip link add to-{name} type veth peer name eth0 netns {node.holder.pid}",
                f"ip link set to-{name} master br0 up",
            )
            node.run(
                f"ip addr add {ADDRESSES[name]}/24 dev eth0",
                "ip link set eth0 up",
                *(f"mount -t tmpfs none {shlex.quote(str(f))}" for f in (self.state, self.data)),
            )

    def write_launch_agent(self):
        """What mpirun calls in place of ssh."""
        cases = (f"{ADDRESSES[n]}) enter='{' '.join(self.hosts[n].enter)}' ;;" for n in NODES)
        self.agent = self.folder / "agent"
        self.agent.write_text(
            f'#!/bin/sh\ncase $1 in {" ".join(cases)} esac\nshift\nexec ${{enter:?}} sh -c "$*"\n'
        )
        self.agent.chmod(0o755)

    def start_daemon(self, wrapper=()):
        super().start_daemon([*self.hosts["head"].enter, *wrapper])

    def connect(self):
        connection = super().connect()
        self.on_head.submit(connection.connect).result()
        return connection

    def start_pool_on(self, *nodes):
        """One rank on each. Gives its workers by host."""
        command = [*self.hosts[nodes[0]].enter, *MPIRUN, "--enable-recovery", "--bind-to", "none"]
        command += ["--host", ",".join(ADDRESSES[node] for node in nodes), "-np", str(len(nodes))]
        command += [BIN / "warpq-worker", "--access", self.folder / "access", "--share-gpu"]
        command += ["--backend", self.backend, "--frozen-after", "3600", "--device-memory", "16M"]
        settings = {
            "plm": "rsh",
            "plm_rsh_agent": os.fspath(self.agent),
            "pml": "ob1",
            "btl": "self,tcp",
            "btl_tcp_if_include": NETWORK,
            "oob_tcp_if_include": NETWORK,
            "odls_base_sigkill_timeout": "0",
        }
        env = {f"OMPI_MCA_{name}": value for name, value in settings.items()}
        return {worker["host"]: worker for worker in self.launch_pool(command, len(nodes), env)}

    @contextlib.contextmanager
    def partitioned(self, node):
        """Its packets vanish, and nobody is told."""
        self.hosts["head"].run(f"ip link set to-{node} nomaster")
        try:
            yield
        finally:
            self.hosts["head"].run(f"ip link set to-{node} master br0")
