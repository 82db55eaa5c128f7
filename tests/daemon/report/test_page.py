import re

import pytest

from alerts.levels import Level
from daemon.errors import UserError
from daemon.report.contents import Request, gather
from daemon.report.page import MOST_ROWS
from models.durations import DAY
from tests.support.site import LIMITS, stamp
from tests.support.trained import LEARNED_TO, trained_dam


def contents(site, start, end=None):
    with site.store.read() as connection:
        return gather(connection, site.config, Request(start, end or site.now, plots=0))


def page(site, *words):
    site.command("report", "--output", site.folder / "report.html", *words)
    return (site.folder / "report.html").read_text()


def rows(html, table):
    body = html.partition(f'<table id="{table}">')[2].partition("</table>")[0].partition("</thead>")[2]
    return [" ".join(re.sub("<[^>]*>", " ", row).split()) for row in body.split("<tr>")[1:]]


def test_a_drift_is_measured_and_comes_first_in_a_page_that_stands_alone(site, store_url):
    site.store_url = store_url
    trained_dam(site, ("P2", "P1"), drift=40)
    drifting, steady = contents(site, LEARNED_TO).entries
    assert (drifting.instrument.id, drifting.drift.significant, steady.drift.significant) == (
        "P2",
        True,
        False,
    )
    assert drifting.drift.rate == pytest.approx(40, rel=0.15)
    assert drifting.agreement.in_band < 0.5 < steady.agreement.in_band

    html = page(site, "--since", stamp(LEARNED_TO + 1), "--plots", 1)
    assert re.fullmatch(r"P2 orange mm a year [\d.]+ ± [\d.]+ significant .*", rows(html, "rates")[0])
    assert "P2 structure orange" in rows(html, "incidents")[0]
    assert rows(html, "models")[0].startswith("P2 hstt")
    assert "†" not in rows(html, "models")[0]
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', html)] == [
        "data:image/png;base64,"
    ]
    assert "†" in rows(page(site, "--since", stamp(LEARNED_TO - 99 * DAY), "--plots", 0), "models")[0]


def test_an_incident_shows_as_it_stood_in_the_period(site):
    site.configure().history().cycle()
    start = site.now
    site.read(15, 15.5)
    middle = site.now + 1
    site.read(25, 25.5, 0, 0.1, 0.2, 0.1, 0)

    (early,), (whole,) = (
        [each for each in contents(site, start, end).episodes if each.worst.category == "structure"]
        for end in (middle, None)
    )
    assert (early.worst.level, early.last.closed) == (Level.YELLOW, None)
    assert whole.worst.level == Level.ORANGE
    assert whole.last.closed is not None


def test_a_silent_instrument_is_never_normal(site):
    site.configure().history("P1").history("P2").cycle()
    site.read(*(0.1, 0.2) * 3)
    html = page(site, "--since", stamp(site.now - 10 * DAY), "--plots", 0)
    assert [row.split()[:2] for row in rows(html, "instruments")] == [["P1", "normal"], ["P2", "unknown"]]
    assert re.fullmatch(r"P2 5 5 50% 6 days .* silent", *rows(html, "completeness"))
    assert "No reference yet" in rows(html, "models")[0]


def test_a_large_site_has_short_sections_and_names_stay_text(site):
    site.configure(more='[[instruments]]\nid = "P1*"\ngroup = "left"')
    for name in ["P<script>", *(f"P{number}" for number in range(39))]:
        site.history(name)
    html = page(site.cycle(), "--plots", 0)
    assert (len(rows(html, "models")), len(rows(html, "instruments"))) == (MOST_ROWS, 40)
    assert "<script>" not in html
    assert "P&lt;script&gt;" in html
    assert len(rows(page(site, "--group", "left", "--plots", 0), "instruments")) == 11


def test_a_site_with_no_readings_has_a_report_that_says_so(site):
    assert "No readings came." in page(site.configure(LIMITS, pattern="P1"))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--since", "2999-01-01"], "must come before"),
        (["--until", "soon"], "is not a time"),
        (["--group", "nowhere"], "no instrument has the group"),
        (["--output", "report.pdf"], "must end in .html"),
        (["--output", "no/such/report.html"], "no folder"),
    ],
)
def test_a_wrong_option_is_named(site, words, complaint):
    with pytest.raises(UserError, match=complaint):
        page(site.configure(), *words)
