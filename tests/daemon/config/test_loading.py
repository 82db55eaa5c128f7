from importlib.resources import files

import pytest

from daemon.config.loading import load_config
from daemon.config.roster import roster_of
from daemon.config.secrets import mask
from daemon.errors import UserError

SOURCE = '[[sources]]\nname = "a"\nurl = "sqlite:///a.db"\ntable = "t"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.toml")

    return write_and_load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[schedule]\npol = "1m"', "schedule.pol: unknown key; did you mean poll?"),
        ('[schedule]\npoll = "soon"', "schedule.poll: 'soon' is not a duration"),
        ("[schedule]\npoll = 60", "schedule.poll: 60 is not a duration"),
        ('[schedule]\npoll = "0s"', "schedule.poll: '0s' must be longer than zero"),
        ("[schedule]\ndigest = 7", 'schedule.digest: must be a local time of day, as in "07:00"'),
        ('[schedule]\ndigest = "07:00+08:00"', "schedule.digest: must be a local time of day"),
        ('[store]\nbackups = "~no-such-user/x"', "'~no-such-user/x' begins with no known user's home"),
        ('[site]\ntimezone = "Paris"', "site.timezone: 'Paris' is not a time zone"),
        ('[http]\nlisten = "9470"', "http.listen: must be a host and a port"),
        (
            '[[instruments]]\nid = "P"\nlimits = { red = [5, 1] }',
            "instruments[1].limits: red must be [lowest",
        ),
        (
            '[[instruments]]\nid = "P"\nlimits = { orange = [-9, 9], red = [-20, 5] }',
            "instruments[1].limits: out of order: red",
        ),
        ('[[instruments]]\nid = "P"\nlimits = { red = [nan, 1] }', "instruments[1].limits: red must be"),
        (
            '[[instruments]]\nid = "P"\nlimits = { pink = [0, 1] }',
            "instruments[1].limits.pink: Input should be",
        ),
        ('[[instruments]]\nid = "P"\nrate_limits = { orange = 5, red = 2 }', "rate_limits: out of order"),
        ('[[instruments]]\nid = "P"\nmodel = "magic"', "instruments[1].model: there is no model 'magic'"),
        (
            '[[instruments]]\nid = "P"\nmodel = { search = "luck" }',
            "instruments[1].model.search: Input should",
        ),
        ('[[instruments]]\nunit = "mm"', "instruments[1].id: this is required"),
        ('[instruments]\nid = "P"', "instruments: must be a list; write each entry under [[instruments]]"),
        (SOURCE + 'columns = { value = "v" }', "sources[1].columns.time: this is required"),
        (SOURCE + 'colums = { time = "t" }', "sources[1].colums: unknown key; did you mean columns?"),
        (2 * (SOURCE + 'columns = { time = "t" }\n'), "sources.name: 'a' is used 2 times"),
        ('[[channels]]\nname = "c"\nkind = "pigeon"', "channels[1].kind: must be webhook"),
        ('[[channels]]\nname = "c"\nkind = "webhook"', "channels[1].url: this is required"),
        ('[store]\nurl = "${NOT_SET_ANYWHERE}"', "store.url: the environment variable NOT_SET_ANYWHERE"),
        ('[store]\nurl = "${file:absent}"', "store.url: cannot read"),
        ("[site\n", "line 1"),
    ],
)
def test_a_wrong_config_gets_one_message_that_names_the_key(load, text, message):
    with pytest.raises(UserError) as raised:
        load(text)
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_config_saved_by_notepad_reads_the_same(load):
    text = '[site]\nname = "龙羊峡"\n'
    assert load(text.replace("\n", "\r\n"), "utf-8-sig") == load(text)
    with pytest.raises(UserError, match="save this file as UTF-8"):
        load(text, "utf-16")


def test_secrets_come_from_the_environment_or_a_file_and_are_masked(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "from-the-environment")
    (tmp_path / "secret").write_text("from-a-file\n")
    url = "http://127.0.0.1/${HOOK_TOKEN}/${file:secret}/$${kept}"
    config = load(f'[[channels]]\nname = "c"\nkind = "webhook"\nurl = "{url}"')
    full = config.channels[0].url.get_secret_value()
    assert full == "http://127.0.0.1/from-the-environment/from-a-file/${kept}"
    assert "from-" not in mask(full) + repr(config)


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load('[[sources]]\nname = "a"\nfolder = "inbox"')
    assert config.sources[0].folder == tmp_path / "inbox"
    assert config.store.url.get_secret_value() == f"sqlite:///{tmp_path}/crestwatch.db"


def test_the_config_that_init_writes_loads_with_every_example_uncommented(load, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", "whsec_" + "A" * 32)
    monkeypatch.setenv("CRESTWATCH_TOKEN", "a-token-that-is-long-enough")
    monkeypatch.setenv("SMTP_PASSWORD", "a password")
    lines = files("daemon.config").joinpath("template.toml").read_text().splitlines()
    examples = [
        line[2:] if line.startswith("# [[") or (" = " in line[:16] and line[0] == "#") else line
        for line in lines
    ]
    config = load("\n".join(examples))
    assert [len(config.sources), len(config.instruments), len(config.channels)] == [2, 2, 2]


def test_an_exact_id_overrides_only_the_keys_it_sets_and_patterns_leave_loads_alone(load):
    config = load("""
        loads = { level = "RWL", temperature = "AIR" }
        [[instruments]]
        id = "P2"
        unit = "m"
        loads = { temperature = "" }
        [[instruments]]
        id = "*"
        unit = "mm"
        limits = { red = [0, 9] }
    """)
    instruments = roster_of(config, ["P1", "P2", "RWL", "AIR"]).instruments
    assert {name: each.unit for name, each in instruments.items()} == {"P1": "mm", "P2": "m"}
    assert instruments["P2"].limits == {"red": (0, 9)}
    assert list(instruments["P2"].loads.named()) == ["level"]


def test_a_load_that_is_also_watched_is_read_on_one_scale(load):
    config = load("""
        loads.level = { id = "RWL", scale = 0.01, missing = [1e6], range = [0, 300] }
        instruments = [{ id = "RWL", limits = { red = [150, 260] }, range = [0, 400] }]
    """)
    level = roster_of(config, ["RWL"]).instruments["RWL"]
    assert (level.scale, level.missing, level.range) == (0.01, (1e6,), (0, 400))
