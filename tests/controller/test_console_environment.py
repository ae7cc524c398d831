"""What the console's process sees of the app's Secrets and ConfigMaps."""

import json
import re

import pytest

from console.visiting import start_console
from rq_delayed.cli import cli
from rq_delayed_operator import manifests
from support import manual
from support.controller import PLATFORM, resource

PASSWORD, PUBLIC_URL = "RQ_DELAYED_REDIS_PASSWORD", "RQ_DELAYED_PUBLIC_URL"
TOKEN = "a-token-of-some-length"
SOURCES = [{"secretRef": {"name": "a"}}, {"configMapRef": {"name": "b"}}, {"secretRef": {"name": "c"}}]


def pods(**spec):
    made = manifests.children(resource(**{"console": {}} | spec), PLATFORM)
    return {each["metadata"]["name"]: each["spec"].get("template") for each in made}


def container(**spec):
    return pods(**spec)["shop-console"]["spec"]["containers"][0]


def environment(stored, **spec):
    """As the kubelet makes it, from the keys of these Secrets and ConfigMaps."""
    stored = {"shop-console": {"token": TOKEN}} | stored
    console, made = container(**{"redis": {"url": "redis://cache"}} | spec), {}
    assert len({each["name"] for each in console["env"]}) == len(console["env"])
    for source in console.get("envFrom", []):
        keys = stored.get((source.get("secretRef") or source["configMapRef"])["name"], {})
        made |= {source.get("prefix", "") + key: value for key, value in keys.items()}
    for each in console["env"]:
        if "value" in each:
            made[each["name"]] = re.sub(
                r"\$\$|\$\((.*?)\)", lambda it: made.get(it[1], it[0]) if it[1] else "$", each["value"]
            )
            continue
        [reference] = each["valueFrom"].values()
        keys = stored.get(reference["name"], {})
        if reference["key"] in keys or not reference.get("optional"):
            made[each["name"]] = keys[reference["key"]]
    return made


def own(**fields):
    return {"podTemplate": {"spec": {"containers": [{"name": "console", **fields}]}}}


def test_it_gets_none_of_the_apps_other_secrets():
    env = [
        {"name": "STRIPE_KEY", "valueFrom": {"secretKeyRef": {"name": "a", "key": "stripe"}}},
        {"name": "DATABASE_URL", "value": "leaked"},
        {"name": "RQ_DELAYED_LOG_FORMAT", "value": "$$(DATABASE_URL)"},
    ]
    stored = {"a": {"stripe": "leaked", "AWS_KEY": "leaked", PASSWORD: "needed"}, "b": {"DSN": "leaked"}}
    values = environment(stored, env=env, envFrom=SOURCES).values()
    assert ("leaked" in values, "needed" in values) == (False, True)


def test_nothing_else_of_the_apps_reaches_its_pod_or_redis():
    template = {"spec": {"serviceAccountName": "private", "volumes": [{"name": "private"}]}}
    made = pods(
        command=["private"],
        env=[{"name": "KEY", "value": "private"}],
        podTemplate=template,
        timer={"podTemplate": template},
        workers=[{"envFrom": [{"secretRef": {"name": "private"}}], "podTemplate": template}],
    )
    for name in ("shop-console", "shop-dq-redis"):
        assert "private" not in json.dumps(made[name])
        assert made[name]["spec"]["automountServiceAccountToken"] is False
    assert pods(envFrom=SOURCES)["shop-dq-redis"] == pods()["shop-dq-redis"]


@pytest.mark.parametrize(("prefix", "key"), [("RQ_DELAYED_", "REDIS_PASSWORD"), ("", PASSWORD), ("X_", None)])
def test_a_prefix_is_honoured(prefix, key):
    stored = {"a": {each: each for each in (PASSWORD, "REDIS_PASSWORD")}}
    assert environment(stored, envFrom=[SOURCES[0] | {"prefix": prefix}]).get(PASSWORD) == key


def test_a_field_wins_over_env_and_env_over_env_from():
    stored, env = {"c": {PUBLIC_URL: "from"}}, [{"name": PUBLIC_URL, "value": "env"}]
    given = [{}, {"env": env}, {"env": env, "console": {"publicURL": "https://field"}}]
    found = [environment(stored, envFrom=SOURCES, **spec)[PUBLIC_URL] for spec in given]
    assert found == ["from", "env", "https://field"]


def test_what_its_variables_and_its_own_template_refer_to_comes_along():
    env = [{"name": "HOST", "value": "ops.$(DOMAIN)"}, {"name": PUBLIC_URL, "value": "https://$(HOST)"}]
    console = own(env=[{"name": "RQ_REDIS_URL", "value": "redis://:$(PW)@replica"}])
    made = environment({"c": {"DOMAIN": "test", "PW": "pw"}}, env=env, envFrom=SOURCES, console=console)
    assert (made[PUBLIC_URL], made["RQ_REDIS_URL"]) == ("https://ops.test", "redis://:pw@replica")


def test_its_own_env_from_arrives_whole_and_wins():
    stored = {"a": {PASSWORD: "the app's"}, "c": {PASSWORD: "its own", "MORE": "too", "PATH": "/venv"}}
    made = environment(stored, envFrom=SOURCES[:1], console=own(envFrom=SOURCES[2:]))
    assert [made[name] for name in (PASSWORD, "MORE", "PATH")] == ["its own", "too", "/usr/local/bin"]


def test_a_malformed_source_is_passed_over():
    odd = [{}, {"secretRef": "a"}, {"secretRef": {}}, {"secretRef": {"name": "a"}, "prefix": 1}]
    assert container(envFrom=odd) == container()


def test_a_real_console_takes_each_setting_from_the_last_source_that_has_it(rig):
    rig.redis.config_set("requirepass", "right")
    stored = {
        "a": {PASSWORD: "wrong", "RQ_DELAYED_READ_ONLY": "true", "PREFIX": "shop"},
        "b": {PASSWORD: "right", "RQ_DELAYED_HIDE_ARGUMENTS": "malformed"},
        "c": {"RQ_DELAYED_HIDE_ARGUMENTS": "true"},
    }
    env = [{"name": PUBLIC_URL, "value": "http://ops.test/$(PREFIX)"}]
    made = environment(stored, env=env, envFrom=SOURCES, redis={"url": rig.server.url})
    del made["PYTHONPATH"]  # the test's own finds our code
    console = start_console(rig, "--host", "127.0.0.1", env=made)
    console.sign_in(f"token={TOKEN}")
    assert console.address == "http://ops.test/shop/"
    assert console.request("GET", "/shop/").status == 200
    assert console.request("POST", "/shop/queue/pause", {"queue": "default"}).status == 403


def test_every_setting_of_the_console_can_reach_it_and_the_manual_lists_them():
    picked = {each["name"] for each in container(envFrom=SOURCES[:1])["env"]}
    assert {each.envvar for each in cli.get_command(None, "console").params} - {None} <= picked
    section = manual.sections(manual.ROOT / "docs/reference/security.md")["What the console gets"]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|.*", section, re.MULTILINE)))
    assert set(listed) == picked - {each["name"] for each in container()["env"]}
