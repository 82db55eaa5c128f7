import re
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from alerts.channels.interface import DeliveryError
from alerts.messages.fields import figure
from alerts.messages.samples import sample_notice, sample_notices
from alerts.messages.wording import BUILT_IN, Wording

CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH = Wording("en")


def notice_with(kind="incident.opened", **changes):
    notice = sample_notice(kind)
    notice["data"] |= changes
    return notice


def because(rule, instrument="PL-3", **facts):
    return {"instrument": instrument, "rule": rule, "level": "orange", "text": "Why.", "facts": facts}


def every_form(wording, notice):
    return [wording.subject(notice), wording.text(notice), wording.html(notice), wording.short(notice)]


def tags(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
    parser.feed(html)
    return found


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_type_of_notice_is_worded_in_every_form(language, caplog):
    for notice in sample_notices():
        for words in every_form(Wording(language), notice):
            assert "Upper valley" in words and "None" not in words
            assert bool(CHINESE.search(words)) == (language == "zh")
    assert caplog.records == []


@pytest.mark.parametrize(
    ("language", "phrases"),
    [("en", ["RED", "was orange", "limit", "late"]), ("zh", ["红色", "由橙色升级", "测值超限", "延迟"])],
)
def test_a_notice_tells_the_whole_story_in_words(language, phrases):
    subject, *bodies = every_form(Wording(language), sample_notice("incident.escalated"))
    assert [phrase for phrase in [*phrases, "PL-3", "31.2 mm"] if phrase not in subject] == []
    story = [subject.partition(" |")[0], "18.43 mm", "16.91", "2027-03-02 06:00 UTC+01:00", "Call the duty"]
    for body in bodies:
        assert [part for part in [*story, "/incidents/17"] if part not in body] == []


def test_a_resolution_gives_its_cause_and_drops_the_call_to_act():
    for body in every_form(ENGLISH, sample_notice("incident.resolved"))[1:]:
        assert "RESOLVED (was red)" in body and "contradicted" in body and "Call the duty" not in body


def test_a_reading_of_zero_is_shown():
    text = ENGLISH.text(notice_with(observed=0.0, expected=0.0, lower=None, upper=None))
    assert "Observed: 0 mm\nExpected: 0 mm\n" in text


def test_a_digest_with_no_incident_still_shows_what_was_not_assessed():
    digest = notice_with("digest", incidents=[], counts={"unknown": 3, "normal": 9})
    assert ENGLISH.subject(digest).startswith("Digest: no open incidents, 3 not assessed")


def test_every_rule_that_the_code_can_raise_has_a_name_in_both_languages():
    root = BUILT_IN.parents[2]
    code = "".join(
        p.read_text("utf-8") for folder in ("alerts", "daemon") for p in (root / folder).rglob("*.py")
    )
    rules = {*re.findall(r'(?:Finding|Verdict)\(\s*"(\w+)"', code), "step", "drift", "missing_load"}
    assert len(rules) > 25
    for language in ("en", "zh"):
        phrases = (BUILT_IN / f"{language}.jinja").read_text("utf-8")
        assert [rule for rule in rules if f'"{rule}": "' not in phrases] == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_unknown_rules_causes_and_facts_still_read(language, caplog):
    reasons = [because("uplift", novelty=3), because("limit", limit=[1, 2], observed=None)]
    text = Wording(language).text(notice_with(rules=["uplift"], reasons=reasons, cause="novel"))
    assert "uplift" in text and "Why." in text and caplog.records == []


def test_chinese_gives_the_figures_in_place_of_the_english_sentence():
    reasons = [
        because("rate", rate=7.25, limit=5),
        because("forecast", "PZ-1", forecast=31, lead=3 * 86400),
        because("limit", observed=29.9, limit=30, held=True),
        because("limit", observed=31, limit=30, held=False),
        because("overdue", since=1804032000.0),
    ]
    text = Wording("zh").text(notice_with(reasons=reasons, cause="lone", note="Why."))
    assert "变化速率超限（橙色）：速率 7.25 mm/天，限值 5 mm/天\n" in text
    # Another instrument may have another unit.
    assert "PZ-1 预测值将超限（橙色）：预测值 31，预见期 3 天" in text
    assert text.count("已回到限值内") == 1 and "末次测值时间 2027-03-03 01:00" in text
    assert "Why." not in text


def test_chinese_keeps_what_a_person_wrote():
    closed = notice_with("incident.resolved", cause="closed", note="Closed by 值班员. 支架松动")
    assert "支架松动" in Wording("zh").text(closed)


def test_chinese_dates_a_failure_by_the_sites_clock_and_never_leaves_a_reason_bare():
    window = because("failure", failure_earliest=1804032000.0, failure_latest=1804118400.0)
    short = Wording("zh").short(notice_with(reasons=[window, because("dead_source")]))
    assert "最早 2027-03-03 01:00 UTC+01:00，最晚 2027-03-04 01:00 UTC+01:00" in short
    assert "数据源无法读取（橙色）：Why." in short


def test_a_notice_about_a_thousand_instruments_stays_short_and_counts_the_rest():
    names = [f"PZ-{number}" for number in range(1000)]
    notice = notice_with(instruments=names, reasons=[because("overdue", name) for name in names])
    subject, text, _, short = every_form(ENGLISH, notice)
    assert "1000 instruments" in subject
    assert "and 980 more" in text and len(text) < 3000
    assert "and 998 more" in short and short.endswith("/incidents/17")


@given(st.text(max_size=30), st.sampled_from(["en", "zh"]))
@example('"><script>x</script>{{ 7 * 7 }}', "en")
@example("<img src=x>", "zh")
def test_users_text_adds_no_markup(text, language):
    def page(word):
        fields = dict.fromkeys(["site", "instrument", "group", "unit", "note", "action"], word)
        reasons = [because(word, "other" + word, limit=word) | {"text": word}]
        notice = notice_with(**fields, rules=[word], reasons=reasons, link=f"https://example.org/{word}")
        return Wording(language).html(notice)

    assert tags(page("x" + text)) == tags(page("x"))


def test_a_name_cannot_pass_for_another_line_and_only_web_links_are_shown():
    notice = notice_with(group="4\nWhat to do: nothing", link="javascript:x")
    assert "\nWhat to do: nothing" not in ENGLISH.text(notice)
    assert "javascript" not in ENGLISH.html(notice)


@pytest.mark.parametrize(
    ("value", "band", "text"),
    [
        (4512345.6789, None, "4512345.679"),
        (30.0, None, "30"),
        (0.000123456, None, "0.000123"),
        (18.4312, 3.0, "18.43"),
        (1200.4, 300.0, "1200"),
        (-0.001, 3.0, "0"),
        (1e300, None, "1e+300"),
    ],
)
def test_figures_keep_the_digits_that_matter(value, band, text):
    assert figure(value, band) == text


def test_a_site_replaces_one_file_and_keeps_the_rest(tmp_path):
    (tmp_path / "subject.txt").write_text("\ufeff坝 {% include '_mark.txt' %} {{ data.instrument }}", "utf-8")
    (tmp_path / "_mark.txt").write_text("!!")
    wording, notice = Wording("en", tmp_path), sample_notice("incident.opened")
    wording.check()
    assert wording.subject(notice) == "坝 !! PL-3"
    assert wording.text(notice) == ENGLISH.text(notice)


def test_a_site_can_change_a_phrase(tmp_path):
    phrases = (BUILT_IN / "en.jinja").read_text("utf-8")
    (tmp_path / "en.jinja").write_text(phrases.replace("past a limit", "hors limite"), "utf-8")
    assert "PL-3 hors limite" in Wording("en", tmp_path).subject(sample_notice("incident.opened"))


@pytest.mark.parametrize(
    ("name", "source", "complaint"),
    [
        ("body.txt", b"\n{% if %}", "body.txt is wrong at line 2"),
        ("body.txt", b"{{ data.observd }}", "observd"),
        ("body.txt", b"{{ 1 / 0 }}", "division by zero"),
        ("body.txt", b"  \n", "no text"),
        ("body.txt", b"\xff\xfe", "decode"),
        ("body.txt", b"{% include 'body.txt' %}", "recursion"),
        ("body.txt", b"{{ data.__class__.__name__ }}", "unsafe"),
        ("body.txt", b"{{ data.clear() }}", "unsafe"),
        ("body.txt", b"{% include '../outside.txt' %}", "outside.txt"),
        ("en.jinja", b"", "headline"),
        ("bdoy.txt", b"x", "replaces no template"),
    ],
)
def test_a_broken_template_is_reported_and_loses_no_warning(tmp_path, name, source, complaint):
    (tmp_path / "outside.txt").write_text("not a template")
    (folder := tmp_path / "templates").mkdir()
    (folder / name).write_bytes(source)
    wording, notice = Wording("en", folder), sample_notice("incident.opened")
    assert wording.text(notice) == ENGLISH.text(notice)
    with pytest.raises(DeliveryError, match=complaint):
        wording.check()


def test_check_finds_a_template_that_fails_only_when_a_field_is_absent(tmp_path):
    (tmp_path / "short.txt").write_text("{{ data.observed | figure }}")
    with pytest.raises(DeliveryError, match=r"short\.txt"):
        Wording("en", tmp_path).check()


def test_a_missing_folder_is_reported_and_loses_no_warning(tmp_path):
    wording = Wording("en", tmp_path / "absent")
    assert wording.subject(sample_notice("incident.opened")).startswith("RED")
    with pytest.raises(DeliveryError, match="cannot be read"):
        wording.check()


def test_a_notice_that_no_template_can_word_goes_out_bare(caplog):
    text, html = every_form(ENGLISH, notice_with(since="<b>", observed="high"))[1:3]
    assert text.startswith("red PL-3 incident.opened") and tags(html) == [] and caplog.records
