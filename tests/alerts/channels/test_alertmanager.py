import shutil
import subprocess
import time
from datetime import datetime

import httpx
import pytest

from alerts.channels.interface import Delivery, DeliveryError
from alerts.messages.samples import sample_notice
from models.durations import DAY, HOUR
from tests.support.receivers import channel_from, free_port


@pytest.fixture(scope="module")
def alertmanager_url(tmp_path_factory):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if program is None:
        pytest.skip("Alertmanager is not installed")
    folder = tmp_path_factory.mktemp("alertmanager")
    (folder / "config.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={folder}/config.yml", f"--storage.path={folder}", "--log.level=error"]
    with subprocess.Popen(
        [program, *options, f"--web.listen-address={address}", "--cluster.listen-address="]
    ) as process:
        try:
            channel = channel_from(kind="alertmanager", url=f"http://{address}")
            for _ in range(300):
                try:
                    channel.check()
                    break
                except DeliveryError:
                    time.sleep(0.1)
            yield f"http://{address}"
        finally:
            process.kill()


class Site:
    """One site's view of the shared Alertmanager."""

    def __init__(self, url, name):
        self.url, self.name = url, name
        self.channel = channel_from(kind="alertmanager", url=url + "/", labels={"team": "dams"})

    def tell(self, kind, clock_error=0, **changes):
        notice = sample_notice(kind)
        notice["data"] |= {"site": self.name, "since": "2020-01-01T00:00:00+01:00", **changes}
        self.channel.send(Delivery("msg_1", notice), time.time() + clock_error)

    def firing(self):
        alerts = httpx.get(f"{self.url}/api/v2/alerts").json()
        return [alert for alert in alerts if alert["labels"]["site"] == self.name]

    def levels(self):
        return [alert["labels"]["level"] for alert in self.firing()]


@pytest.fixture
def site(alertmanager_url, request):
    return Site(alertmanager_url, request.node.name)


@pytest.mark.parametrize("clock_error", [0, HOUR, -HOUR])
def test_one_alert_follows_an_incident_whatever_our_clock_says(site, clock_error):
    site.tell("incident.opened", clock_error, level="yellow")
    assert site.levels() == ["yellow"]
    site.tell("incident.escalated", clock_error, level="red", previous_level="yellow")
    assert site.levels() == ["red"]
    site.tell("incident.reminder", clock_error, level="red", previous_level="red")
    assert site.levels() == ["red"]
    site.tell("incident.updated", clock_error, level="yellow", previous_level="red")
    assert site.levels() == ["yellow"]
    site.tell("incident.resolved", clock_error, previous_level="yellow")
    assert site.levels() == []


def test_an_alert_long_outlives_a_dead_daemon_and_says_what_is_wrong(site):
    site.tell("incident.opened")
    (alert,) = site.firing()
    assert datetime.fromisoformat(alert["endsAt"]).timestamp() > time.time() + 29 * DAY
    assert alert["labels"].items() >= {"instrument": "PL-3", "severity": "critical", "team": "dams"}.items()
    assert alert["annotations"]["summary"].startswith("RED: PL-3")
    assert alert["generatorURL"] == "https://dam.example.org/incidents/17"


def test_new_rules_and_readings_do_not_make_a_second_alert(site):
    site.tell("incident.opened")
    site.tell("incident.updated", rules=["limit", "drift"], observed=40.0, group="Block 5")
    (alert,) = site.firing()
    assert "40 mm" in alert["annotations"]["summary"]


def test_a_resolution_that_names_no_level_ends_its_incident_and_no_other(site):
    site.tell("incident.opened", incident=17, level="orange")
    site.tell("incident.opened", incident=18, level="blue")
    site.tell("incident.resolved", incident=17, previous_level="")
    assert site.levels() == ["blue"]


def test_an_odd_link_or_a_start_in_the_future_does_not_lose_the_alert(site):
    site.tell("incident.opened", link="http://bad host/%", since="2099-01-01T00:00:00+00:00")
    assert site.levels() == ["red"]


def test_monitoring_down_fires_until_it_is_restored(site):
    site.tell("monitoring.down")
    assert [alert["labels"]["alertname"] for alert in site.firing()] == ["CrestwatchMonitoringDown"]
    site.tell("monitoring.restored")
    assert site.firing() == []


def test_a_test_notice_ends_by_itself(site):
    site.tell("test")
    (alert,) = site.firing()
    assert datetime.fromisoformat(alert["endsAt"]).timestamp() < time.time() + HOUR


def test_check_notices_a_wrong_path(alertmanager_url):
    channel_from(kind="alertmanager", url=alertmanager_url).check()
    with pytest.raises(DeliveryError, match="404"):
        channel_from(kind="alertmanager", url=alertmanager_url + "/wrong").check()


def test_the_token_is_sent_as_a_bearer(webhook_receiver):
    channel = channel_from(kind="alertmanager", url=webhook_receiver.url, token="hunter2")
    channel.send(Delivery("msg_1", sample_notice("incident.opened")), 0)
    (request,) = webhook_receiver.requests
    assert (request.path, request.headers["authorization"]) == ("/hook/api/v2/alerts", "Bearer hunter2")
