"""A real Prometheus scrapes the real demo. This is also the test that the demo works."""

import json
import re
from pathlib import Path

import yaml

from tests.support.process import Process, crestwatch, installed, output_of
from tests.support.receivers import free_port

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in DEPLOY.glob("grafana/dashboards/*.json")}
RULES = DEPLOY / "prometheus" / "rules.yml"


def start_prometheus(folder, target):
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "crestwatch", "static_configs": [{"targets": [target]}]}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    port = free_port()
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/series"]
    return Process(["prometheus", *options, f"--web.listen-address=127.0.0.1:{port}"], port)


def ask(prometheus, query):
    answer = prometheus.get("/api/v1/query", params={"query": query})
    assert answer.is_success, f"{query}: {answer.text}"
    return answer.json()["data"]["result"]


def filled_in(query, chosen):
    return re.sub(r"\$(\w+)", lambda variable: chosen[variable[1]], query)


def choose(prometheus, dashboard, wanted):
    """Pick from each variable's list, as a person would."""
    chosen = {}
    for variable in dashboard["templating"]["list"]:
        name = variable["name"]
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        offered = [series["metric"][label] for series in ask(prometheus, filled_in(selector, chosen))]
        assert wanted[name] in offered
        chosen[name] = wanted[name]
    return chosen


def empty_queries(prometheus, instance):
    empty = []
    for name, dashboard in DASHBOARDS.items():
        for panel in dashboard["panels"]:
            instrument = "GN-01" if "(slopes)" in panel["title"] else "PL-03"
            chosen = choose(prometheus, dashboard, {"instance": instance, "instrument": instrument})
            queries = [filled_in(target["expr"], chosen) for target in panel["targets"]]
            assert queries
            empty += [(name, panel["title"], query) for query in queries if not ask(prometheus, query)]
    return empty


def firing(prometheus, alert):
    return {
        series["metric"].get("instrument") for series in ask(prometheus, f'ALERTS{{alertname="{alert}"}}')
    }


def test_the_demo_finds_its_faults_and_gives_every_panel_data(tmp_path):
    installed("prometheus")
    port = free_port()
    instance = f"127.0.0.1:{port}"
    with crestwatch("demo", "--folder", tmp_path / "demo", "--listen", instance, port=port) as demo:
        demo.wait_until_healthy(timeout=600)
        assert re.search(r"GN-01 +(opened|escalated) +red", demo.log)
        assert re.search(r"PZ-06 +opened", demo.log)
        metrics = demo.get("/metrics").text
        output_of("promtool", "check", "metrics", input=metrics)
        # The one metric that exists only while something is wrong has a test of its own.
        watched = set(re.findall(r"\bcrestwatch_\w+", RULES.read_text())) - set(re.findall(r"\w+", metrics))
        assert watched <= {"crestwatch_outbox_oldest_timestamp_seconds"}

        with start_prometheus(tmp_path, instance) as prometheus:
            prometheus.wait_until(lambda: prometheus.status_of("/-/ready") == 200)
            assert prometheus.wait_until(lambda: firing(prometheus, "CrestwatchRed")) == {"GN-01"}
            assert empty_queries(prometheus, instance) == []

            assert demo.stop() == 0
            assert "Traceback" not in demo.log
            prometheus.wait_until(lambda: firing(prometheus, "CrestwatchDown"))
            # An evaluation of the levels since the daemon died still has the red.
            since = ask(prometheus, "timestamp(up)")[0]["value"][1]
            prometheus.wait_until(
                lambda: ask(prometheus, f'timestamp(ALERTS{{alertname="CrestwatchRed"}}) > {since}')
            )


def test_the_panels_use_the_provisioned_source_and_link_to_dashboards_that_exist():
    (source,) = yaml.safe_load((DEPLOY / "grafana/provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    assert DASHBOARDS.keys() == {"site", "instrument", "health"}
    for dashboard in DASHBOARDS.values():
        assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {source["uid"]}
    linked = set(re.findall(r'"/d/([\w-]+)', json.dumps(DASHBOARDS)))
    assert linked and linked <= {dashboard["uid"] for dashboard in DASHBOARDS.values()}
