"""The chart's alerts, PodMonitors and dashboard, in a real Prometheus."""

import json
import re
from functools import partial
from pathlib import Path
from string import Template
from typing import get_args
from urllib.parse import quote

import pytest
import yaml
from prometheus_client import CollectorRegistry, start_http_server

from rq_delayed_operator import manifests
from rq_delayed_operator.control.api import Api
from rq_delayed_operator.control.loop import Loop
from rq_delayed_operator.control.metrics import Collector
from rq_delayed_operator.control.reconciler import Reconciler
from rq_delayed_operator.manifests.platform import Platform
from rq_delayed_operator.scaling.decision import Decision, Memory
from rq_delayed_operator.status import summary
from rq_delayed_protocol.concerns import Code
from support import jobs, observations
from support.chart import ALERTS, metrics_in_alerts, of_kind
from support.cluster import run
from support.controller import PLATFORM, fleet, reading, resource
from support.processes import Process
from support.servers import free_port
from support.waiting import wait_for

pytestmark = pytest.mark.slow

CASES = Path(__file__).with_name("alert_cases.yaml")


def test_each_alert_fires_for_its_trouble_and_is_quiet_otherwise():
    run("promtool", "test", "rules", str(CASES))
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]:
        assert f'alertname="{rule["alert"]}"' in CASES.read_text() or "rq_delayed_concern" in rule["expr"]


def test_each_concern_fires_one_alert_that_names_its_subject(tmp_path):
    series, expected = [], []
    for code in get_args(Code):
        label = {"WorkerLost": "subject", "WorkerHeldUp": "subject", "RunsMissed": "subject"}.get(
            code, "queue"
        )
        is_of_redis = code.startswith(("Redis", "Suspended", "Eviction"))
        of = f'delayedqueue="{code}"'
        for timer in "ab":
            labels = f'{of}, pod="{timer}", code="{code}", subject="{"" if is_of_redis else "注文"}"'
            series.append({"series": f"rq_delayed_concern{{{labels}}}", "values": "1x15 stale"})
        name = "RQDelayed" + {"UnservedQueue": "QueuesUnserved"}.get(code, code)
        named = "" if is_of_redis else f', {label}="注文"'
        expected.append({"labels": f'{{alertname="{name}", {of}{named}}}', "value": 1})
    firing = (
        'count by (alertname, delayedqueue, queue, subject) (ALERTS{alertstate="firing", delayedqueue!=""})'
    )
    checks = [
        {"expr": firing, "eval_time": "15m", "exp_samples": expected},
        {"expr": firing, "eval_time": "25m", "exp_samples": []},
    ]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "case.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", str(tmp_path / "case.yaml"))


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


def dashboard():
    [config] = of_kind("ConfigMap", "--set", "monitoring.dashboard=true")
    assert config["metadata"]["labels"]["grafana_dashboard"] == "1"
    return json.loads(config["data"]["rq-delayed.json"])


@pytest.fixture
def operator_port():
    """The operator's own collector, over the status that it computes for a resource that has rolled out."""
    shop = resource(redis={"url": "redis://cache"})
    observed = observations.rolled_out(shop)
    pools = {"default": (fleet(1), Decision(1, "no jobs", Memory()))}
    found = summary.Findings(shop.spec, (), reading(shop.spec), pools)
    observed.resource["status"] = summary.compute(found, observed, observations.NOON).to_object()
    reconciler = Reconciler(
        Api(None, "prod"), name="shop", uid="1", platform=PLATFORM, load_report_seconds=float
    )
    reconciler.observed = observed
    registry = CollectorRegistry()
    registry.register(Collector([Loop("prod", "shop", reconciler, None)]))
    server, _ = start_http_server(0, "127.0.0.1", registry)
    yield server.server_port
    server.shutdown()
    server.server_close()


def test_prometheus_scrapes_a_timer_as_the_pod_monitor_says_and_answers_the_dashboard(
    rig, queue, operator_port
):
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
    rig.worker(env={"RQ_DELAYED_POOL": "default"})
    timer = rig.timer("default", http=True)
    scrape = {
        "job_name": "timers",
        "scrape_interval": "1s",
        "static_configs": [
            {"targets": [f"127.0.0.1:{timer.port}"], "labels": discovered | {"namespace": "prod"}}
        ],
        "relabel_configs": relabelings,
    }
    operator = {
        "job_name": "operator",
        "scrape_interval": "1s",
        "honor_labels": True,
        "static_configs": [{"targets": [f"127.0.0.1:{operator_port}"], "labels": {"namespace": "ops"}}],
    }
    settings = {"global": {"evaluation_interval": "1s"}, "rule_files": [str(ALERTS)]}
    config = rig.folder / "prometheus.yml"
    config.write_text(json.dumps(settings | {"scrape_configs": [scrape, operator]}))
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

    variables, panels = {"__rate_interval": "5m"}, dashboard()["panels"]
    for variable in dashboard()["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        selector = quote(Template(series).substitute(variables))
        [variables[variable["name"]]] = prometheus.get(f"/api/v1/label/{label}/values?match[]={selector}")[1][
            "data"
        ]
    assert list(variables.values()) == ["5m", "prod", "shop", "default"]

    def shown(target):
        return query(Template(target["expr"]).substitute(variables))

    def wait_for_health(value):
        wait_for(
            lambda: [each["value"][1] for each in shown(panels[0]["targets"][0])] == [value], interval=0.2
        )

    wait_for_health("1")
    rig.wait_status("failed", queue.enqueue(jobs.fail, "twice"))
    queue.pause()
    queue.enqueue(jobs.note, "held")
    wait_for_health("0")
    assert [each["metric"] for each in shown(panels[1]["targets"][0])] == [
        {"code": "JobsFailing", "kind": "queue", "subject": "default"}
    ]
    wait_for(partial(query, 'ALERTS{alertname="RQDelayedJobsFailing", queue="default"}'), interval=0.2)
    assert [name for name in metrics_in_alerts() if not query(name)] == []
    for panel in panels:
        for target in panel["targets"]:
            # Over a range, a single figure would show its last value long after the timers have gone.
            assert target.get("instant", False) == (panel["type"] != "timeseries")
            numbers = {"expr": f"({target['expr']}) >= 0"}  # NaN is no data, and is not >= 0.
            first, *_ = wait_for(partial(shown, numbers), interval=0.2, message=f"no data for {target}")
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(first["metric"])
    rig.server.kill()
    wait_for_health("-1")
