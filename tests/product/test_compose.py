"""The compose file, as Compose reads it. `tests/install images` builds and runs the images."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT

PAGE = (ROOT / "docs" / "install.md").read_text().split("## Containers\n")[1]


@pytest.fixture(scope="module")
def compose():
    for command in ("docker compose", "docker-compose"):
        said = subprocess.run(f"{command} version --short", shell=True, capture_output=True)
        if said.returncode == 0 and not said.stdout.startswith(b"1."):
            return command
    pytest.skip("Docker Compose 2 is not installed")


@pytest.fixture
def configure(compose, tmp_path):
    """Runs commands in a copy of the files, and then has Compose resolve them."""
    shutil.copytree(ROOT / "docker", tmp_path / "docker", ignore=shutil.ignore_patterns(".env"))
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GRAFANA_", "COMPOSE_"))}

    def configured(commands):
        command = ["bash", "-ec", f"{commands}\n{compose} config --format json"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return configured


def test_there_is_no_default_password(configure):
    done = configure("cd docker")
    assert done.returncode != 0 and "GRAFANA_PASSWORD" in done.stderr


@pytest.mark.parametrize("has_gpu", [True, False])
def test_the_manuals_commands_give_a_confined_stack(configure, has_gpu):
    commands = PAGE.split("```sh root\n")[1].split("docker compose up")[0]
    if not has_gpu:
        commands += f"echo {PAGE.split('add the line `')[1].split('`')[0]} >>.env"
    done = configure(commands)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]

    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {
        ("127.0.0.1", number) for number in (7700, 9090, 3000)
    }
    for service in services.values():
        assert service["read_only"] and service["cap_drop"] == ["ALL"]
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).exists(), volume
    worker = services["worker"]
    assert [volume["source"] for volume in worker["volumes"]] == ["access"]
    for sign, part in (("nvidia", "deploy"), ("nvidia/cuda", "build"), ("cuda", "command")):
        assert (sign in json.dumps(worker.get(part))) == has_gpu
