"""The chart's alerts, PodMonitors and dashboard, in a real Prometheus."""

import json
import re
from functools import partial
from pathlib import Path
from string import Template
from urllib.parse import quote

import pytest
import yaml

from rq_delayed_operator import manifests
from rq_delayed_operator.manifests.platform import Platform
from support import jobs
from support.chart import ALERTS, metrics_in_alerts, of_kind
from support.cluster import run
from support.controller import resource
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for

pytestmark = pytest.mark.slow

CASES = Path(__file__).with_name("alert_cases.yaml")


def test_each_alert_fires_for_its_trouble_and_is_quiet_otherwise():
    run("promtool", "test", "rules", str(CASES))
    alerts = {rule["alert"] for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
    for alert in alerts:
        assert f'alertname="{alert}"' in CASES.read_text()


@pytest.mark.parametrize(
    ("namespace", "release", "fires"), [("ops", "rq", False), ("ops", "other", True), ("other", "rq", True)]
)
def test_only_a_releases_own_operator_keeps_its_alert_quiet(tmp_path, namespace, release, fires):
    [rules] = of_kind("PrometheusRule", "--namespace", "ops", "--set", "monitoring.alerts=true")
    (tmp_path / "rules.yaml").write_text(json.dumps(rules["spec"]))
    up = f'rq_delayed_operator_resources{{namespace="{namespace}", pod="{release}-operator-5d9c7b-x2x4z"}}'
    firing = {
        "expr": 'count(ALERTS{alertname="RQDelayedOperatorDown", alertstate="firing"})',
        "eval_time": "9m",
    }
    case = {
        "interval": "1m",
        "input_series": [{"series": up, "values": "1x10"}],
        "promql_expr_test": [firing | {"exp_samples": [{"labels": "{}", "value": 1}] * fires}],
    }
    (tmp_path / "case.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", str(tmp_path / "case.yaml"))


def dashboard_queries():
    """As Grafana would send them, with each variable's own query as a selector."""
    [config] = of_kind("ConfigMap", "--set", "monitoring.dashboard=true")
    assert config["metadata"]["labels"]["grafana_dashboard"] == "1"
    dashboard = json.loads(config["data"]["rq-delayed.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f'label_replace({series}, "has", "it", "{label}", ".+") unless {series}')
    values = {"namespace": "prod", "delayedqueue": "shop", "queue": ".*", "__rate_interval": "5m"}
    return [Template(each).substitute(values) for each in queries]


def test_prometheus_scrapes_a_timer_as_the_pod_monitor_says_and_answers_the_dashboard(rig, queue):
    _, monitor = (each["spec"] for each in of_kind("PodMonitor", "--set", "monitoring.podMonitor=true"))
    [endpoint] = monitor["podMetricsEndpoints"]
    [pod] = [
        child["spec"]["template"]
        for child in manifests.children(resource(), Platform("redis:8"))
        if "template" in child["spec"]
        and monitor["selector"]["matchLabels"].items()
        <= child["spec"]["template"]["metadata"]["labels"].items()
    ]
    assert pod["spec"]["containers"][0]["ports"][0]["name"] == endpoint["port"]
    # What Prometheus's discovery and the Prometheus Operator make of that pod and that endpoint.
    discovered = {
        "__meta_kubernetes_pod_label_" + name.translate(str.maketrans("./-", "___")): value
        for name, value in pod["metadata"]["labels"].items()
    }
    relabelings = [
        {"source_labels": each["sourceLabels"], "target_label": each["targetLabel"]}
        for each in endpoint["relabelings"]
    ]

    queue.enqueue(jobs.note, "once")
    rig.redis.config_set("maxmemory", "1gb")
    rig.worker()
    timer = rig.timer("default", http=True)
    scrape = {
        "job_name": "timers",
        "scrape_interval": "1s",
        "static_configs": [
            {"targets": [f"127.0.0.1:{timer.port}"], "labels": discovered | {"namespace": "prod"}}
        ],
        "relabel_configs": relabelings,
    }
    config = rig.folder / "prometheus.yml"
    config.write_text(json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [scrape]}))
    port = free_port()
    command = ["prometheus", f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
    prometheus = Process([*command, "--storage.tsdb.path=data"], rig.folder / "prometheus.log", {}, port=port)
    rig.processes.append(prometheus)
    prometheus.wait_for_log("ready to receive")

    def query(expression):
        return prometheus.get(f"/api/v1/query?query={quote(expression)}")[1]["data"]["result"]

    [finished] = wait_for(
        lambda: query('rq_delayed_jobs_finished_total{delayedqueue="shop"} > 0'), 60, interval=0.2
    )
    assert (finished["metric"]["queue"], finished["value"][1]) == ("default", "1")
    wait_for(lambda: query("histogram_quantile(0.99, rq_delayed_job_duration_seconds_bucket) > 0"))
    assert [name for name in metrics_in_alerts() if "_operator_" not in name and not query(name)] == []

    rig.wait_status("finished", queue.enqueue(jobs.note, "twice"))
    queue.pause()
    queue.enqueue(jobs.note, "held")
    for expression in dashboard_queries():  # NaN is no data, and is not >= 0.
        wait_for(partial(query, f"({expression}) >= 0"), interval=0.2, message=f"no data for {expression}")
