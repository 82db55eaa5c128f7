import re
import socket
from urllib.parse import urljoin

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daemon.config.http import Http
from daemon.config.instruments import Instrument
from daemon.history import History
from daemon.web.documents.curves import curves_of
from daemon.web.server import listen
from models.durations import DAY, HOUR
from models.interface import Band
from models.record import Series
from tests.support.pages import ODD_NAME
from tests.support.receivers import free_port
from tests.support.site import LIMITS


def by_name(web, field):
    return {each["name"]: each[field] for each in web.get("/api/site").json()["instruments"]}


def test_the_site_comes_worst_first_and_a_silent_instrument_is_unknown(web):
    site = web.start().site.history("P1").history("P2").history("P3").cycle()
    site.read(*[{"P1": 0.1 * day, "P3": 25 + 0.1 * day} for day in range(5)])
    assert list(by_name(web, "level").items()) == [("P3", "orange"), ("P2", "unknown"), ("P1", "normal")]
    assert by_name(web, "reporting") == {"P3": True, "P2": False, "P1": True}
    assert "No, 2 of 3 did" in web.get("/").text


def test_nothing_is_normal_while_the_daemon_is_stalled(web):
    web.start().site.history().cycle()
    assert "Yes, all 1" in web.get("/").text
    web.site.now += HOUR
    assert web.get("/api/health").json()["stalled"]
    assert by_name(web, "level") == {"P1": "unknown"}
    for path in ("/", "/instrument?name=P1"):
        page = web.get(path).text
        assert "The daemon has stalled" in page
        assert "level normal" not in page


def test_an_empty_site_claims_nothing(web):
    page = web.start().get("/").text
    assert "No instruments yet" in page
    assert page.count("Not known") == 2


def test_neighbours_tell_the_instrument_from_the_structure(web):
    site = web.start(instrument=f'{LIMITS}\ngroup = "crest"').site.history("P1").history("P2").cycle()
    site.read({"P1": 15, "P2": 0}, {"P1": 16, "P2": 0.1})
    assert by_name(web, "pointer") == {"P1": "alone", "P2": None}
    assert "May be the instrument" in web.get("/").text
    site.read({"P1": 15, "P2": 15}, {"P1": 16, "P2": 16})
    assert set(by_name(web, "pointer").values()) == {"neighbours agree"}
    for incident in site.incidents():
        assert web.get(f"/api/incidents/{incident.id}").json()["instruments"] == list(incident.members)


def test_each_action_goes_on_the_timeline_with_its_person_and_closing_tells_the_channels(web):
    web.with_incident()
    assert web.act("incidents/1/acknowledge", note="On my way.").json()["acknowledged"]
    assert web.act("incidents/1/shelve", span="8h").json()["shelved_until"] == web.site.now + 8 * HOUR
    assert web.act("incidents/1/close").json()["closed"] == web.site.now
    assert web.act("incidents/1/comment", note="A loose bracket.").status_code == 200
    timeline = [text for _, text in web.get("/api/incidents/1").json()["timeline"][-4:]]
    assert all("night shift" in text for text in timeline)
    assert web.get("/api/incidents/1").json()["unsent"] == 1
    assert web.site.cycle().heard() == [("resolved", "P1", "normal")]
    assert web.get("/api/incidents").json() == []
    assert [each["id"] for each in web.get("/api/incidents?since=0").json()] == [1]
    assert "already over" in web.act("incidents/1/close").json()["detail"]


def test_answering_an_orange_does_not_silence_the_red_that_it_has_just_become(web):
    web.with_incident().site.read(35)
    for action, more in (("acknowledge", {}), ("shelve", {"span": "1d"}), ("close", {})):
        assert web.act(f"incidents/1/{action}", seen_level="orange", **more).status_code == 409
    assert web.get("/api/incidents").json()[0]["awaits_answer"]


def test_bad_input_is_refused_with_its_cause_and_changes_nothing(web):
    before = web.with_incident().get("/api/incidents/1").json()
    for answer, status, cause in (
        (web.act("incidents/1/acknowledge", who=None), 400, "who"),
        (web.act("incidents/1/acknowledge", who="a\nb"), 422, "who"),
        (web.act("incidents/1/comment", note=" "), 400, "comment"),
        (web.act("incidents/1/comment", note="x" * 4001), 422, "note"),
        (web.act("incidents/1/shelve", span="soon"), 400, "not a duration"),
        (web.act(f"incidents/{2**70}/close"), 404, "no incident"),
        (web.get("/api/history?name=P1&start=nan"), 422, "start"),
        (web.get("/api/history?name=P1&start=2&end=1"), 400, "before"),
        (web.get("/api/history?name=P9"), 404, "no instrument"),
        (web.get("/instrument?name=P9", headers={"Accept": "text/html"}), 404, "no instrument"),
        (web.get("/api/references?name=P1"), 400, "no reference yet"),
    ):
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert web.get("/api/incidents/1").json() == before


def test_a_run_of_reminders_is_one_line_on_the_page(web):
    web.with_incident().site.read(25.1, 25.2, 25.3)
    page = web.get("/incidents/1").text
    assert page.count("Nobody has acknowledged") == 1
    assert "reminders since" in page


def test_any_name_is_found_and_stays_text(web):
    web.with_incident(ODD_NAME)
    assert web.get("/api/history", params={"name": ODD_NAME}).json()["count"] == 22
    for page in (web.get("/"), web.get("/incidents/1"), web.get("/instrument", params={"name": ODD_NAME})):
        assert "大坝" in page.text
        assert "<img src=x" not in page.text


def test_every_link_leads_somewhere_and_stays_under_a_proxys_path(web):
    web.with_incident()
    for path in ("", "instrument?name=P1", "incidents/1", "sign-in"):
        links = set(re.findall(r'(?:href|src|data-root)="([^"]*)"', web.get(f"/{path}").text))
        assert len(links) > 3
        for link in links:
            proxied = urljoin(f"/watch/{path}", link)
            assert proxied.startswith("/watch/")
            assert web.get(proxied.removeprefix("/watch")).status_code == 200


def test_a_small_answer_is_not_held_back_for_an_acknowledgement():
    http = Http(listen=f"127.0.0.1:{free_port()}")
    with listen(http) as listener, socket.create_connection(http.address), listener.accept()[0] as served:
        assert served.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_lost_store_is_told_and_not_shown_as_an_empty_site(web):
    with web.start().site.store.write() as connection:
        connection.exec_driver_sql("DROP TABLE statuses")
    page = web.get("/", headers={"Accept": "text/html"})
    assert page.status_code == 503
    assert "no such table" in page.text


def test_history_has_parts_that_add_up_and_a_proposal_is_accepted_only_as_it_was_seen(web):
    web.with_proposal()
    history = web.get("/api/history", params={"name": "P1", "start": web.site.now - 90 * DAY}).json()
    columns = {name: np.array(cells, float) for name, cells in history["readings"]["columns"].items()}
    parts = sum(cells for name, cells in columns.items() if name.endswith("_part"))
    assert np.isfinite(parts).sum() > 80
    assert parts == pytest.approx(columns["expected"], nan_ok=True)
    assert history["forecast"]["times"][0] > history["readings"]["times"][-1]
    assert web.get("/api/site").json()["proposals"] == ["P1"]

    def shown():
        references = web.get("/api/references?name=P1").json()["references"]
        return {each["model"]["standing"]: each["model"]["id"] for each in references}

    seen = shown()["proposed"]
    web.site.command("reference", "propose", "P1", "--who", "day shift")
    newer = shown()["proposed"]
    assert web.act("references/accept", name="P1", reference=seen, note="Sound.").status_code == 409
    assert web.act("references/accept", name="P1", reference=newer).status_code == 400
    accepted = web.act("references/accept", name="P1", reference=newer, note="Sound.").json()
    assert accepted["decisions"][-1]["who"] == "night shift"
    assert shown() == {"in force": newer}


@given(st.integers(0, 2**32), st.integers(20, 5000), st.integers(10, 200))
def test_thinning_keeps_the_extremes_the_worst_level_and_a_long_silence(seed, count, points):
    random = np.random.default_rng(seed)
    values, levels, resumed = (
        random.normal(size=count),
        np.zeros(count, np.int8),
        random.integers(2, count - 2),
    )
    levels[random.integers(count)] = 4
    times = np.arange(count) + count * (np.arange(count) >= resumed) + 0.0
    history = History(Instrument(id="P1"), Series(times, values), Band.unknown(count), levels, {}, {})
    table = curves_of(history, points).readings
    assert {values.min(), values.max()} <= set(table.columns["observed"])
    assert max(table.columns["level"]) == 4
    assert [table.times[at] for at in table.gaps] == [times[resumed]]
    assert len(table.times) <= 2 * points + 2
