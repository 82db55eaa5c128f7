import subprocess
import sys

import pytest
from pydantic import ValidationError

from tests.support.receivers import channel_settings

MAIL = {"kind": "email", "host": "127.0.0.1", "from": "dam@example.org", "to": "duty@example.org"}
HOOK = {"kind": "webhook", "url": "http://127.0.0.1:8080/hook"}
MANAGER = HOOK | {"kind": "alertmanager"}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (HOOK | {"kind": "pigeon"}, "'webhook', 'email', 'apprise', 'alertmanager'"),
        (HOOK | {"url": "127.0.0.1/hunter2"}, "http:// or https://"),
        (HOOK | {"url": "http://127.0.0.1:hunter2/"}, "http:// or https://"),
        (HOOK | {"url": "http://127.0.0.1/hunter2\n"}, "no spaces"),
        (HOOK | {"secret": "hunter2"}, "24 to 64"),
        (HOOK | {"secret": "whsec_hunter2!" * 4}, "24 to 64"),
        (HOOK | {"secret": ""}, "24 to 64"),
        (MAIL | {"username": "u", "password": "hunter2", "security": "none"}, "in clear"),
        (MAIL | {"password": "hunter2"}, "go together"),
        (MAIL | {"username": "u", "password": "hunter2é"}, "ASCII"),
        (MAIL | {"to": []}, "at least 1"),
        (MAIL | {"to": "a@example.org, b@example.org"}, "one plain address"),
        (MAIL | {"from": "dam"}, "must be an address"),
        (MAIL | {"from": "dam..x@example.org"}, "must be an address"),
        (MAIL | {"from": "Dam\n<dam@example.org>"}, "must be an address"),
        ({"kind": "apprise", "urls": []}, "at least 1"),
        (MANAGER | {"labels": {"level": "x"}}, "none of"),
        (MANAGER | {"labels": {"on call": "x"}}, "letters, digits"),
        (MANAGER | {"resend": "1h", "expires": "2h"}, "four times"),
        (MANAGER | {"digest": True}, "alerts only"),
    ],
)
def test_a_wrong_key_is_explained_without_showing_a_secret(keys, complaint):
    with pytest.raises(ValidationError, match=complaint) as refusal:
        channel_settings(**keys)
    assert "hunter2" not in str(refusal.value)


def test_printing_settings_shows_no_secret():
    every_kind = [
        channel_settings(**HOOK | {"url": "http://127.0.0.1/hunter2", "secret": "hunter2A" * 4}),
        channel_settings(**MAIL, username="u", password="hunter2"),
        channel_settings(kind="apprise", urls="json://127.0.0.1/hunter2"),
        channel_settings(**MANAGER, token="hunter2"),
    ]
    assert "hunter2" not in repr([(settings, settings.recipients()) for settings in every_kind])


def test_the_port_follows_the_security_and_starttls_is_the_default():
    assert channel_settings(**MAIL).smtp_port() == 587
    assert channel_settings(**MAIL, security="tls").smtp_port() == 465
    assert channel_settings(**MAIL, security="tls", port=2465).smtp_port() == 2465


def test_an_address_listed_twice_is_one_recipient():
    settings = channel_settings(**MAIL | {"to": ["a@example.org", "b@example.org", "a@example.org"]})
    assert settings.recipients() == ("a@example.org", "b@example.org")


def test_reading_the_config_loads_no_sending_library():
    code = "import sys, alerts.channels.catalogue; print({'httpx', 'apprise', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
