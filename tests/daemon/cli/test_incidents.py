import pytest

from daemon.errors import UserError


@pytest.fixture
def orange(site):
    site.configure().history().cycle().read(25, 25.5)
    return site


def test_acknowledging_names_the_level_that_it_silences(orange):
    orange.read(35)
    assert "(P1, red) is acknowledged" in orange.command("acknowledge", 1)


def test_closing_says_when_the_instrument_is_still_in_breach(orange):
    assert "P1 is still orange" in orange.command("close", 1)


def test_under_sudo_the_person_goes_on_the_record_and_not_root(orange, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "night-shift")
    orange.command("acknowledge", 1)
    assert "Acknowledged by night-shift" in orange.command("explain", 1)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["shelve", 1, "--until", "9999-12-31 23:00-12:00"], "a year at most"),
        (["shelve", 1, "--until", "1000y"], "a year at most"),
        (["comment", 1, " "], "write the comment"),
        (["acknowledge", 1, "--who", " "], "name the person"),
    ],
)
def test_a_wrong_answer_is_refused_and_leaves_the_incident_as_it_was(orange, words, complaint):
    before = orange.command("explain", 1)
    with pytest.raises(UserError, match=complaint):
        orange.command(*words)
    assert orange.command("explain", 1) == before


def test_a_run_of_reminders_is_one_line_in_the_explanation(orange):
    orange.read(25.1, 25.2, 25.3)
    assert orange.command("explain", 1).count("Nobody has acknowledged") == 1
