from pathlib import Path

import yaml

from tests.support.process import output_of

TIMELINES = Path(__file__).with_name("rules_test.yml")
RULES = Path(__file__).parents[2] / "deploy" / "prometheus" / "rules.yml"


def test_the_rules_follow_their_timelines():
    assert "SUCCESS" in output_of("promtool", "test", "rules", TIMELINES)


def test_every_alert_fires_in_some_timeline():
    groups, tests = (
        yaml.safe_load(RULES.read_text())["groups"],
        yaml.safe_load(TIMELINES.read_text())["tests"],
    )
    alerts = {rule["alert"] for group in groups for rule in group["rules"] if "alert" in rule}
    assert alerts == {
        case["alertname"] for test in tests for case in test["alert_rule_test"] if "exp_alerts" in case
    }
