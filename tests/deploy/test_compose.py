"""What can be checked of the container and the stack with no container engine."""

import os
import shutil
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support.process import output_of
from tests.support.receivers import free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
STACK = yaml.safe_load((DEPLOY / "compose" / "compose.yaml").read_text())


@pytest.fixture
def stack(tmp_path):
    """A copy of the stack's folder, with its secrets made."""
    shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns("secrets"))
    output_of("sh", tmp_path / "deploy" / "compose" / "make-secrets")
    return tmp_path / "deploy" / "compose"


def test_no_port_is_open_beyond_the_host():
    for service in STACK["services"].values():
        assert "network_mode" not in service
        assert [port.split(":")[0] for port in service["ports"]] == ["127.0.0.1"]


def test_everything_that_is_mounted_exists(stack):
    for service in STACK["services"].values():
        for source in (volume.split(":")[0] for volume in service["volumes"]):
            assert (stack / source).exists() if source.startswith(".") else source in STACK["volumes"]


def test_the_image_is_built_from_every_file_that_the_package_needs():
    checkout = DEPLOY.parent.resolve()
    steps = [line.split() for line in (DEPLOY / "container" / "Containerfile").read_text().splitlines()]
    copies = [step[1:-1] for step in steps if step[:1] == ["COPY"] and step[-1].startswith("/src")]
    copied = [checkout / source for sources in copies for source in sources]
    project = tomllib.loads((checkout / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = [path.resolve() for package in packages for path in (checkout / package).rglob("*")]
    for path in [*needed, checkout / project["project"]["readme"]]:  # a link may lead out of its package
        assert any(path.is_relative_to(source) for source in copied), path


def test_the_secrets_are_random_private_and_made_only_once(stack):
    def secrets():
        return [(stack / secret["file"]).read_text() for secret in STACK["secrets"].values()]

    first = secrets()
    assert len(set(first)) == 3 and min(map(len, first)) >= 32
    assert stat.S_IMODE((stack / "secrets").stat().st_mode) == 0o700
    output_of("sh", stack / "make-secrets")
    assert secrets() == first


def test_prometheus_and_alertmanager_accept_their_configs(stack):
    settings = stack / "prometheus.yml"
    settings.write_text(settings.read_text().replace("/run/secrets", "secrets"))
    shutil.copy(DEPLOY / "prometheus" / "rules.yml", stack)
    assert "rules found" in output_of("promtool", "check", "config", settings)
    output_of("amtool", "check-config", stack / "alertmanager.yml")


def test_the_stacks_config_runs_and_the_health_check_follows_the_daemon(stack, start_daemon):
    config = stack / "config" / "config.toml"
    text = config.read_text().replace("/run/secrets", "../secrets").replace("/var/lib/crestwatch", str(stack))
    # On loopback, but named so that the daemon asks for credentials as it does in the container.
    text = text.replace("0.0.0.0:9470", f"127.0.0.1:{free_port()}").replace("//127.0.0.1", "//crestwatch")
    config.write_text(text)

    def health():
        command = [sys.executable, DEPLOY / "container" / "healthcheck.py"]
        return subprocess.run(command, env=os.environ | {"CRESTWATCH_CONFIG": str(config)}).returncode

    daemon = start_daemon(config).wait_until_healthy()
    assert health() == 0
    as_prometheus = {"authorization": f"Bearer {(stack / 'secrets' / 'read_token').read_text()}"}
    assert daemon.get("/metrics", headers=as_prometheus | {"host": "crestwatch:9470"}).status_code == 200
    assert daemon.get("/metrics").status_code == 401
    daemon.stop()
    assert health() == 1
