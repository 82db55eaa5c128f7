from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from daemon.overview import overview_of
from daemon.web.metrics import SiteCollector
from models.durations import DAY, HOUR
from tests.support.process import output_of


def scrape(site):
    with site.store.read() as connection:
        overview = overview_of(connection, site.config, site.now)
    return generate_latest(SiteCollector(overview, site.config, site.now)).decode()


def values(site, name, **labels):
    return [
        sample.value
        for family in text_string_to_metric_families(scrape(site))
        for sample in family.samples
        if sample.name == f"crestwatch_{name}" and labels.items() <= sample.labels.items()
    ]


def test_a_breach_shows_with_its_reading_limit_and_incident(site):
    site.history().configure().cycle().read(25.0)
    assert values(site, "level", instrument="P1") == [3]
    assert values(site, "reading", instrument="P1") == [25]
    assert values(site, "limit", level="orange") == [-20, 20]
    assert values(site, "incidents_open", category="structure") == [0, 0, 1, 0]


def test_a_dead_instrument_loses_its_reading_and_keeps_the_time_of_its_last(site):
    site.history().configure().cycle()
    last = site.now
    site.wait(30 * DAY)
    assert values(site, "reading") == []
    assert values(site, "last_reading_timestamp_seconds") == [last]
    assert (values(site, "overdue"), values(site, "level")) == ([1], [-1])


def test_nothing_shows_as_normal_while_assessment_has_stalled(site):
    site.history("P1").history("P2").configure().cycle().read({"P1": 0.1, "P2": 25.0})
    assert values(site, "level", instrument="P1") == [0]
    site.now += HOUR
    assert values(site, "level", instrument="P1") == [-1]
    assert values(site, "level", instrument="P2") == [3]


def test_a_source_that_has_never_been_read_shows_as_late(site):
    site.history().configure()
    assert values(site, "job_last_success_timestamp_seconds", task="poll", source="scada") == [0]
    site.cycle()
    assert values(site, "job_last_success_timestamp_seconds", task="poll", source="scada") == [site.now]


def test_a_waiting_notice_shows_until_it_is_sent(site):
    site.history().configure().cycle()
    site.receiver.status = 503
    site.read(25.0)
    assert values(site, "outbox_depth", channel="hook") == [1]
    assert values(site, "outbox_oldest_timestamp_seconds", channel="hook") == [site.now]
    site.receiver.status = 200
    site.wait(HOUR)
    assert (values(site, "outbox_depth"), values(site, "outbox_oldest_timestamp_seconds")) == ([0], [])


def test_an_instrument_that_leaves_the_config_leaves_the_metrics(site):
    site.history("P1").history("P2").configure().cycle()
    assert 'instrument="P2"' in scrape(site)
    site.configure(pattern="P1").cycle()
    assert 'instrument="P2"' not in scrape(site)


def test_any_name_stays_a_label_and_promtool_finds_no_fault(site):
    name = 'P 坝顶 "1"\\n} 9'
    site.history(name).configure().cycle()
    site.receiver.status = 503
    site.read(25.0, name=name)
    assert values(site, "reading", instrument=name) == [25]
    output_of("promtool", "check", "metrics", input=scrape(site))
