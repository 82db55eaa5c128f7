import subprocess
import sys

import pytest
from pydantic import ValidationError

from daemon.sources.database.settings import DatabaseSettings

SOUND = {"name": "scada", "url": "mysql://user:hunter2@db/site", "table": "t", "columns": {"time": "ts"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": "SELECT 1"}, "either table or query"),
        ({"table": None}, "either table or query"),
        ({"columns": {"time": "ts", "value": "v"}}, "both instrument and value"),
        ({"columns": {"time": "ts", "instrument": "i", "value": "v", "instruments": ["a"]}}, "wide table"),
        ({"columns": {"time": "ts", "quality": "q"}}, "good_quality"),
        ({"timezone": "Paris"}, "not a time zone"),
        ({"timeout": "2y"}, "timeout"),
    ],
)
def test_a_wrong_entry_is_explained_without_its_password(change, message):
    with pytest.raises(ValidationError, match=message) as raised:
        DatabaseSettings(**SOUND | change)
    assert "hunter2" not in str(raised.value)


def test_the_settings_load_no_heavy_library():
    code = "import sys, daemon.sources.database.settings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "sqlalchemy"} & set(loaded.split())
