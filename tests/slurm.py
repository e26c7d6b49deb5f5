"""A Slurm cluster of the tests' own, with pretend GPUs, on a network that nothing else reaches."""

import contextlib
import ctypes
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import NO_LEAK_CHECK, PATIENCE_S, until
from pools import SCRIPT_ENV, script

CLONE_NEWNET = 0x40000000
SEARCH_PATH = os.pathsep.join([SCRIPT_ENV["PATH"], "/usr/sbin", "/sbin"])
NODES = ("n1", "n2")
GPUS_PER_NODE = 4
LOOPBACK_MPI = {"OMPI_MCA_btl_tcp_if_include": "lo", "OMPI_MCA_oob_tcp_if_include": "lo"}


@contextlib.contextmanager
def private_network():
    """This thread, and whatever it starts meanwhile, has a loopback interface to itself."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as usual:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            # Slurm resolves with AI_ADDRCONFIG, to which 127.0.0.1 alone is no address.
            setup = b"link set lo up\naddress add 127.0.0.2/8 dev lo\n"
            subprocess.run(
                ["ip", "-batch", "-"], input=setup, env={"PATH": SEARCH_PATH}, check=True
            )
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0


class Slurm:
    """Two nodes, which are two slurmd on this host."""

    def __init__(self, folder):
        self.folder = folder
        self.daemons = []
        self.env = {
            **os.environ,
            **SCRIPT_ENV,
            "PATH": SEARCH_PATH,
            "SLURM_CONF": str(folder / "slurm.conf"),
            **NO_LEAK_CHECK,
            # The nodes have one host name, so their shared memory segments would collide.
            "OMPI_MCA_btl": "self,tcp",
            **LOOPBACK_MPI,
        }

    def configure(self):
        folder = self.folder
        settings = {
            "ClusterName": "tests",
            "SlurmctldHost": socket.gethostname().split(".")[0] + "(127.0.0.1)",
            "AuthInfo": f"socket={folder}/munge",
            "StateSaveLocation": folder,
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "%n.pid",
            "SlurmdSpoolDir": folder / "%n",
            "TmpFS": folder / "%n",
            "MailProg": "/bin/true",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_Core",
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0",
            "SlurmdParameters": "config_overrides",
            "GresTypes": "gpu",
        }
        lines = [f"{name}={value}" for name, value in settings.items()]
        for port, node in enumerate(NODES, 7000):
            (folder / node).mkdir()
            hardware = f"CPUs={2 * GPUS_PER_NODE} Gres=gpu:{GPUS_PER_NODE}"
            lines.append(f"NodeName={node} NodeAddr=127.0.0.1 Port={port} {hardware}")
        lines.append("PartitionName=gpu Nodes=ALL")
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        # No control group is used, but slurmd would look for one.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        # A GPU gets into CUDA_VISIBLE_DEVICES only if it has a device file.
        for gpu in range(GPUS_PER_NODE):
            (folder / f"gpu{gpu}").symlink_to(os.devnull)
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS_PER_NODE - 1}]\n")

    def launch(self, *command):
        with (self.folder / "daemons.log").open("a") as log:
            self.daemons.append(
                subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
                )
            )

    def await_daemons(self, condition, what):
        def met():
            assert all(daemon.poll() is None for daemon in self.daemons), self.logs()
            return condition()

        until(met, what)

    def start(self):
        self.configure()
        munge = self.folder / "munge"
        self.run("mungekey", "--create", f"--keyfile={munge}.key")
        files = (f"--{kind}-file={munge}.{kind}" for kind in ("key", "pid", "seed"))
        self.launch("munged", "--foreground", f"--socket={munge}", "--origin=127.0.0.1", *files)
        self.await_daemons(munge.exists, "munged")
        self.launch("slurmctld", "-D")
        for node in NODES:
            self.launch("slurmd", "-D", "-N", node)
        self.await_daemons(lambda: self.run("sinfo", "-h", "-o", "%t") == "idle", "the nodes")

    def stop(self):
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait(PATIENCE_S)

    def run(self, *command):
        done = subprocess.run(
            command, capture_output=True, text=True, env=self.env, timeout=PATIENCE_S
        )
        assert done.returncode == 0, (command, done.stderr, self.logs())
        return done.stdout.strip()

    def submit(self, launcher, *flags, options=()):
        """A shipped script, as it stands. Returns Slurm's id for the job."""
        options = ["--parsable", "--partition=gpu", f"--chdir={self.folder}", *options]
        return self.run("sbatch", *options, script(launcher), *flags)

    def state(self, job):
        return self.run("squeue", "-h", "--states=all", "-j", job, "-o", "%T")

    def await_end(self, job):
        """Its final state, once its allocation is free."""
        live = ("PENDING", "RUNNING", "COMPLETING")
        return until(lambda: (state := self.state(job)) not in live and state, "the Slurm job")

    def cancel_all(self):
        self.run("scancel", "--partition=gpu")
        until(lambda: not self.run("squeue", "-h"), "Slurm's jobs to end")

    def logs(self):
        logs = sorted(self.folder.glob("*.log"))
        return "".join(f"== {log.name}\n{log.read_text(errors='replace')[-4000:]}" for log in logs)


@contextlib.contextmanager
def private_slurm():
    programs = ("ip", "munged", "slurmctld", "slurmd", "sbatch")
    if os.geteuid() != 0 or not all(shutil.which(p, path=SEARCH_PATH) for p in programs):
        pytest.skip("needs root, Slurm, munge and iproute2")
    # Not pytest's folder: a socket's path must be short, and munged wants it open to all.
    with private_network(), tempfile.TemporaryDirectory(prefix="slurm") as folder:
        os.chmod(folder, 0o755)
        slurm = Slurm(Path(folder))
        try:
            slurm.start()
            yield slurm
        finally:
            slurm.stop()
