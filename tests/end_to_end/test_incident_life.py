"""Timelines through the real monitor, with limits of 10, 20 and 30 either way."""

import pytest

from daemon.errors import UserError
from models.durations import DAY, HOUR, MINUTE
from tests.support.receivers import WebhookReceiver
from tests.support.site import LIMITS

QUIET = "[notices]\nremind = {}"


@pytest.fixture
def watched(site):
    site.configure(more=QUIET).history().cycle()
    assert site.heard() == []
    return site


@pytest.fixture
def second_receiver():
    receiver = WebhookReceiver()
    yield receiver
    receiver.stop()


def second_channel(receiver, keys):
    return f'[[channels]]\nname = "second"\nkind = "webhook"\nurl = "{receiver.url}"\n{keys}'


def test_a_breach_opens_escalates_and_resolves_with_one_notice_each(watched):
    assert watched.read(12, 13) == [("opened", "P1", "yellow")]
    assert watched.read(22, 23) == [("escalated", "P1", "orange")]
    assert watched.read(0, 0.1) == []
    assert watched.read(0) == [("resolved", "P1", "normal")]
    assert watched.incidents() == []


def test_a_notice_says_what_how_bad_since_when_and_why(site):
    site.configure(
        site='timezone = "Asia/Shanghai"\nactions = { orange = "Call the engineer." }'
    ).history().cycle()
    site.read(25)
    assert site.last | {"reasons": None} == site.last | {
        "reasons": None,
        "category": "structure",
        "site": "Test valley",
        "instrument": "P1",
        "level": "orange",
        "rules": ["limit"],
        "observed": 25,
        "unit": "mm",
        "since": "2015-01-02T00:00:00+08:00",
        "action": "Call the engineer.",
    }
    assert site.last["reasons"][0]["text"] == "25 mm is above the orange limit of 20 mm."


def test_breaches_in_the_history_page_nobody(site):
    site.configure().history(values=[0, 50, 50, 0, 0, -25, 0, 0]).cycle()
    assert site.heard() == []
    assert site.read(0.1) == []


def test_a_breach_that_still_stands_on_the_first_day_pages_and_says_since_when(site):
    site.configure().history(values=[0, 50, 0, 0, 25, 26, 27]).cycle()
    assert site.heard() == [("opened", "P1", "orange")]
    assert site.last["since"] == "2014-12-30T00:00:00+00:00"


def test_older_history_that_arrives_later_pages_nobody(watched):
    watched.put("P1", [watched.now - 400 * DAY, watched.now - 399 * DAY], [50, 50])
    assert watched.wait(HOUR) == []


def test_a_spike_pages_at_once_and_resolves_when_contradicted(watched):
    assert watched.read(99) == [("opened", "P1", "red")]
    assert watched.read(0.1) == [("resolved", "P1", "normal")]
    assert watched.last["cause"] == "contradicted"


def test_a_spike_does_not_echo_in_the_rate_limit(site):
    site.configure("rate_limits = { orange = 5, red = 20 }", QUIET).history().cycle()
    assert site.read(99, 0, 0.1, 0, 0.2) == [("opened", "P1", "red"), ("resolved", "P1", "normal")]


def test_a_jump_that_stays_confirms_a_red_rate(site):
    site.configure("rate_limits = { red = 20 }", QUIET).history().cycle()
    assert site.read(99, 99.1, 99, 99.2, 99.1, 99) == [("opened", "P1", "red")]


def test_a_confirmed_red_stays_until_a_person_closes_it(watched):
    assert watched.read(40, 41, 0, 0.1, 0, 0.2, 0) == [("opened", "P1", "red")]
    assert str(watched.view().level) == "red"
    watched.command("close", 1, "--who", "duty engineer", "--why", "inspected")
    assert watched.cycle().heard() == [("resolved", "P1", "normal")]
    assert str(watched.view().level) == "normal"
    with pytest.raises(UserError, match="already over"):
        watched.command("close", 1)


def test_closing_a_standing_breach_holds_only_until_the_next_reading(watched):
    watched.read(25, 25.1)
    watched.command("close", 1)
    assert watched.restart().cycle().heard() == [("resolved", "P1", "normal")]
    assert watched.read(25.2) == [("opened", "P1", "orange")]
    assert watched.last["incident"] == 2


def test_readings_that_hover_at_a_limit_do_not_flap(site):
    noise = [9.0, 9.6, 9.2, 9.7, 9.1, 9.5, 9.8, 9.0] * 4
    site.configure(more=QUIET).history(values=noise).cycle()
    assert site.read(*[10.1, 9.8, 9.9, 9.7, 10.2, 9.6, 9.9, 9.8] * 3) == [("opened", "P1", "yellow")]


def test_a_new_rule_joins_quietly_but_wakes_a_shelved_incident(site):
    site.configure(LIMITS + "\nrate_limits = { yellow = 3 }", QUIET).history(values=[9, 9.1] * 5).cycle()
    assert site.read(11, 11.1, 15, 15.1) == [("opened", "P1", "yellow")]
    assert "Also: It moved at" in site.command("explain", 1)
    site.read(15, 15.1)
    site.command("shelve", 1, "--until", "30d")
    assert site.read(19) == [("updated", "P1", "yellow")]
    assert site.last["cause"] == "woken"


def test_a_higher_level_notifies_even_when_shelved_and_acknowledged(watched):
    watched.read(12, 12.1)
    watched.command("acknowledge", 1)
    watched.command("shelve", 1, "--until", "2016-01-01")
    assert watched.read(25) == [("escalated", "P1", "orange")]


def test_reminders_come_until_someone_acknowledges_and_once_when_a_shelving_ends(site):
    site.configure().history().cycle().read(25)
    assert site.wait(3 * HOUR) == []
    assert site.wait(HOUR) == [("reminder", "P1", "orange")]
    site.command("shelve", 1, "--until", "10h")
    assert site.wait(9 * HOUR) == []
    assert site.wait(2 * HOUR) == [("reminder", "P1", "orange")]
    site.command("acknowledge", 1, "--who", "night shift")
    assert site.wait(9 * HOUR) == []


def test_a_reminder_gives_the_reading_that_its_reasons_speak_of(site):
    site.configure().history().cycle().read(22)
    assert site.read(27) == [("reminder", "P1", "orange")]
    assert site.last["reasons"][0]["text"].startswith("27 mm")
    assert site.last["observed"] == 27
    assert site.last["reading_time"] > site.last["since"]
    assert "it read 22 mm" in site.command("explain", 1)


def test_a_groups_reminder_gives_the_newest_reading_of_its_worst_member(site):
    site.configure(LIMITS + '\ngroup = "crest"').history("P1").history("P2").cycle()
    site.read({"P1": 12, "P2": 22})
    assert site.read({"P1": 13, "P2": 27}) == [("reminder", "crest", "orange")]
    assert site.last["observed"] == 27


def test_explain_lists_a_recipients_sent_reminders_once(site):
    site.configure().history().cycle().read(25)
    for _ in range(3):
        site.wait(4 * HOUR)
    notices = site.command("explain", 1).partition("\nNotices\n")[2].splitlines()
    assert len(notices) == 2
    assert "incident.opened, sent" in notices[0] and notices[1].endswith("(the last of 3)")


@pytest.mark.parametrize("acknowledged", [False, True])
def test_the_next_contact_is_told_only_while_nobody_answers(site, second_receiver, acknowledged):
    site.configure(more=QUIET + "\n" + second_channel(second_receiver, 'after = "30m"')).history().cycle()
    site.read(25)
    site.wait(29 * MINUTE)
    assert second_receiver.notices == []
    if acknowledged:
        site.command("acknowledge", 1)
    site.wait(2 * MINUTE)
    site.wait(HOUR)
    site.read(0)
    told = [] if acknowledged else ["incident.opened", "incident.resolved"]
    assert [notice["type"] for notice in second_receiver.notices] == told


@pytest.mark.parametrize(
    ("values", "level"), [((12, 22, 35), "yellow"), ((22, 22.1, 35, 22, 35), "orange"), ((35, 22, 35), "red")]
)
def test_a_worsening_incident_does_not_put_off_the_next_contact(site, second_receiver, values, level):
    keys = f'after = "30m"\nmin_level = "{level}"'
    site.configure(more=QUIET + "\n" + second_channel(second_receiver, keys)).history().cycle()
    site.read(*values, pace=28 * MINUTE / (len(values) - 1))
    assert second_receiver.notices == []
    site.restart().wait(3 * MINUTE)
    assert [each["data"]["note"] for each in second_receiver.notices] == [
        "Nobody has acknowledged it for 31 minutes."
    ]


@pytest.mark.parametrize(("value", "acknowledged"), [(6, False), (12, True)])
def test_the_first_contact_has_its_time_to_answer_a_rise(site, second_receiver, value, acknowledged):
    more = QUIET + "\n" + second_channel(second_receiver, 'after = "30m"')
    site.configure("limits = { blue = [-5, 5], yellow = [-10, 10], red = [-30, 30] }", more)
    site.history().cycle().read(value)
    if acknowledged:
        site.command("acknowledge", 1)
    site.read(35, pace=HOUR)
    site.wait(29 * MINUTE)
    assert second_receiver.notices == []
    site.wait(MINUTE)
    assert len(second_receiver.notices) == 1


def test_a_channel_hears_only_its_levels_and_categories_and_then_the_whole_story(site, second_receiver):
    keys = 'min_level = "orange"\ncategories = ["structure"]'
    site.configure(more=QUIET + "\n" + second_channel(second_receiver, keys)).history().cycle()
    site.read(12, 0, -9999, 0, 0.1, 0)
    assert second_receiver.notices == []
    site.read(12, 12.1, 25, 25.1, 12, 12.1, 12, 0, 0.1, 0)
    assert [(each["type"], each["data"]["level"]) for each in second_receiver.notices] == [
        ("incident.opened", "orange"),
        ("incident.updated", "yellow"),
        ("incident.resolved", "normal"),
    ]


def test_a_correction_withdraws_the_incident_that_a_typing_error_opened(watched):
    watched.read(25)
    watched.sql("UPDATE readings SET value = 2.5 WHERE value = 25")
    assert watched.wait(MINUTE) == [("resolved", "P1", "normal")]
    assert watched.last["cause"] == "corrected"


def test_a_tightened_limit_pages_for_the_newest_reading_alone(site):
    site.configure(more=QUIET).history(values=[0, 8, 0, 0, 6, 6.1]).cycle()
    site.configure("limits = { orange = [-5, 5] }", QUIET).cycle()
    assert site.heard() == [("opened", "P1", "orange")]
    assert site.last["observed"] == 6.1


def test_a_row_dated_ahead_can_raise_but_not_clear_or_hide(watched):
    watched.put("P1", [watched.now + 20 * HOUR], [0.0])
    watched.cycle()
    assert watched.read(25, pace=HOUR) == [("opened", "P1", "orange")]
    assert watched.wait(HOUR) == []
    watched.put("P1", [watched.now + 10 * HOUR], [35.0])
    assert watched.wait(MINUTE) == [("escalated", "P1", "red")]


def test_silence_during_an_incident_is_told_to_its_people_once(site):
    site.configure(more=QUIET, channel='categories = ["structure"]').history().cycle().read(25, 25.1)
    assert site.wait(4 * DAY) == [("updated", "P1", "orange")]
    assert site.last["cause"] == "gauge_lost"
    assert site.wait(4 * DAY) == []


def test_going_out_of_range_during_an_incident_is_told_and_clears_nothing(site):
    site.configure(LIMITS + "\nrange = [-100, 100]", QUIET).history().cycle().read(25, 25.1)
    assert sorted(site.read(5000, 5000, 5000, 5000)) == [
        ("opened", "P1", "yellow"),
        ("updated", "P1", "orange"),
    ]
    assert {incident.rules[0] for incident in site.incidents()} == {"limit", "out_of_range"}


def test_neighbours_that_agree_are_one_notice_at_a_higher_level(site):
    site.configure(LIMITS + '\ngroup = "crest"', QUIET).history("P1").history("P2").history("P3").cycle()
    assert site.read({"P1": 12, "P2": 13, "P3": 0}, {"P1": 12.1, "P2": 13.1, "P3": 0.1}) == [
        ("opened", "crest", "orange")
    ]
    assert site.last["instruments"] == ["P1", "P2"]
    calm = [{"P1": value, "P2": value, "P3": value} for value in (0, 0.2, 0.1)]
    assert site.read(*calm) == [("resolved", "crest", "normal")]


def test_a_lone_instrument_is_marked_as_possibly_faulty(site):
    site.configure(LIMITS + '\ngroup = "crest"', QUIET).history("P1").history("P2").cycle()
    assert site.read({"P1": 12, "P2": 0}) == [("opened", "P1", "yellow")]
    assert site.last["cause"] == "lone"


def test_normal_neighbours_that_are_too_many_to_name_are_counted(site):
    calm = {f"P{number}": 0 for number in range(1, 10)}
    site.configure(LIMITS + '\ngroup = "crest"', QUIET)
    for name in calm:
        site.history(name)
    site.cycle().read(calm | {"P1": 12})
    assert "(P2, P3, P4, P5, P6, P7 and 2 more) are normal" in site.last["note"]


def test_explain_gives_the_readings_limits_and_timeline(watched):
    watched.read(25)
    watched.command("comment", 1, "Looking at it [now]", "--who", "duty engineer")
    text = watched.command("explain", 1)
    for part in (
        "25 mm is above the orange limit",
        "The red limit was below -30 mm or above 30 mm",
        "incident.opened, sent",
    ):
        assert part in text
    assert "duty engineer: Looking at it [now]" in text


def test_the_digest_comes_once_each_local_morning(site):
    site.configure(more=QUIET, channel="digest = true").history().cycle()
    assert site.wait(6 * HOUR) == []
    assert site.wait(2 * HOUR) == [("digest", None, None)]
    assert site.last["counts"]["normal"] == 1
    assert site.restart().wait(12 * HOUR) == []


def test_reds_from_a_logger_whose_clock_runs_ahead_never_end_in_an_all_clear(site):
    site.configure(more=QUIET).history(pace=10 * MINUTE).cycle()
    for value in (35, 0, 0, 0, 35, 36, 37, 38):
        site.put("P1", [site.now + 2 * HOUR], [value])
        site.wait(10 * MINUTE)
    for _ in range(14):
        site.wait(10 * MINUTE)
    assert {each["data"]["level"] for each in site.receiver.notices if each["data"]["incident"] == 1} == {
        "red"
    }
    assert [each.latched for each in site.incidents() if each.category == "structure"] == [True]


def test_a_row_dated_ahead_neither_hides_present_reds_nor_keeps_them_from_holding(watched):
    watched.put("P1", [watched.now + 20 * HOUR], [40.0])
    watched.cycle().command("acknowledge", 1)
    watched.heard()
    assert watched.read(35, 36, 0, 0.1, 0, 0.2, pace=HOUR) == [("updated", "P1", "red")]
    assert watched.incidents()[0].latched


def test_a_red_holds_when_the_reading_that_confirms_it_comes_late(watched):
    watched.read(35, pace=2 * DAY)
    watched.put("P1", [watched.now - DAY], [34.0])
    assert watched.cycle().read(0, 0.1, 0, 0.2) == []


def test_renaming_a_group_during_an_incident_loses_no_warning(site):
    limits = "limits = { blue = [-5, 5], red = [-30, 30] }\ngroup = "
    site.configure(limits + '"left"', QUIET, 'groups = ["left"]').history().cycle().read(6)
    site.configure(limits + '"left bank"', QUIET, 'groups = ["left bank"]')
    assert site.read(35) == [("opened", "P1", "red")]


def test_a_channel_added_during_an_incident_is_told_of_it(site):
    site.configure(more=QUIET, channel='min_level = "red"').history().cycle().read(12, 12.1)
    assert site.configure(more=QUIET).cycle().cycle().heard() == [("opened", "P1", "yellow")]


def test_a_group_that_spreads_after_it_was_answered_is_told_again(site):
    site.configure(LIMITS + '\ngroup = "crest"', QUIET).history("P1").history("P2").history("P3").cycle()
    site.read({"P1": 12, "P2": 13, "P3": 0})
    site.command("acknowledge", site.last["incident"])
    assert ("updated", "crest", "orange") in site.read({"P1": 12.1, "P2": 13.1, "P3": 14})


def test_a_groups_people_hear_of_its_lost_gauges_and_closing_it_closes_its_members(site):
    keys = LIMITS + '\ngroup = "crest"\nrange = [-99, 99]'
    site.configure(keys, QUIET, 'min_level = "orange"').history("P1").history("P2").cycle()
    site.read({"P1": 12, "P2": 13})
    assert site.read({"P1": 5000, "P2": 13.1}) == [("updated", "crest", "orange")]
    site.command("close", site.last["incident"])
    assert site.cycle().heard() == [("resolved", "crest", "normal")]
    assert [incident.category for incident in site.incidents()] == ["data"]


def test_excluding_the_breach_resolves_its_incident_and_retiring_closes_it(watched):
    watched.read(25, 25.1, 0)
    watched.command(
        "declare", "exclude", "P1", "--from", "2015-01-02", "--to", "2015-01-04", "--why", "flooded"
    )
    assert watched.cycle().heard() == [("resolved", "P1", "normal")]
    watched.read(40, 41)
    watched.command("declare", "retire", "P1", "--why", "destroyed")
    assert watched.incidents() == []
