import json
import shutil
from pathlib import Path

from daemon.config.loading import load_config
from tests.support.process import output_of

FOLDER = Path(__file__).parents[2] / "deploy" / "systemd"
UNIT = FOLDER / "crestwatch.service"


def setting(key):
    (value,) = (
        line.partition("=")[2] for line in UNIT.read_text().splitlines() if line.startswith(f"{key}=")
    )
    return value


def test_the_unit_scores_three_or_less_for_exposure():
    checks = output_of(
        "systemd-analyze", "security", "--offline=true", "--threshold=30", "--json=short", UNIT
    )
    assert any(check["name"] == "ProtectSystem=" and check["set"] for check in json.loads(checks))


def test_systemd_understands_every_line_of_the_unit(tmp_path):
    program = setting("ExecStart").split()[0]
    text = UNIT.read_text().replace(program, shutil.which("true")).replace("/bin/kill", shutil.which("true"))
    (tmp_path / UNIT.name).write_text(text)
    # With this option, a warning about the unit is a failure.
    output_of("systemd-analyze", "verify", "--recursive-errors=no", tmp_path / UNIT.name)


def test_the_first_config_uses_the_units_credential_and_state_directory(tmp_path, monkeypatch):
    (tmp_path / setting("LoadCredential").partition(":")[0]).write_text("a-token-from-the-credential\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    config = load_config(FOLDER / "config.toml")
    assert config.http.token.get_secret_value() == "a-token-from-the-credential"
    assert config.store.url.get_secret_value().startswith(f"sqlite:////var/lib/{setting('StateDirectory')}/")
