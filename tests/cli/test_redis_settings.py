"""Where Redis is, as people and hosting services write it."""

from importlib.util import find_spec

import pytest
from redis import Redis

from rq_delayed.cli import COMMANDS
from rq_delayed.connection.clients import RedisSettings
from rq_delayed.errors import SetupError
from support import jobs
from support.deployments import Authority

URL = "redis://:hunter2@127.0.0.1:1"
TLS = URL.replace("redis:", "rediss:")

BAD_URLS = {
    f"{URL}?ssl=true": "remove its option ssl; for TLS, start the URL with rediss://",
    f"{URL}?family=0": "remove its option 'family'",
    f"{URL}?retry=3": "remove its option 'retry'",
    f"{URL}?connection_class=x": "remove its option 'connection_class'",
    f"{URL}?timeout=5": "timeout",
    f"{URL}?socket_timeout=-1": "socket_timeout must be a number of seconds above 0",
    f"{URL}?socket_timeout=0": "socket_timeout must be",
    f"{URL}?socket_timeout=5s": "socket_timeout",
    f"{URL}?socket_connect_timeout=nan": "socket_connect_timeout must be",
    f"{URL}?socket_read_size=0": "socket_read_size must be",
    f"{URL}?protocol=4": "protocol must be 2 or 3",
    f"{URL}?encoding=utf-16": "encoding must be",
    f"{URL}?client_name=my+app": "client_name must be",
    f"{URL}?db=-1": "db must be",
    f"{URL}?ssl_cert_reqs=none": "ssl_cert_reqs needs TLS",
    f"{TLS}?ssl_cert_reqs=CERT_NONE": "ssl_cert_reqs must be none, optional or required",
    f"{TLS}?ssl_ca_certs=missing.pem": "ssl_ca_certs must be a file that exists",
    f"{TLS}?ssl_min_version=12": "ssl_min_version must be",
    "redis://:hunter2@redis..invalid": "host must be",
    "redis://:hunter2@127.0.0.1:63790000": "host:port",
    # The password spills into what looks like a path or an option.
    "rediss://:hunter2/hunter2+a=@127.0.0.1:6380": "percent-encoded",
    "redis://user:1?hunter2=a@127.0.0.1": "percent-encoded",
    "redis://127.0.0.1?password=a&hunter2=b": "percent-encoded",
    "shop.invalid:6380,password=hunter2=,ssl=True,abortConnect=False": "rediss://:password@host:port",
    "https://shop.invalid": "use the one that starts with rediss://",
    f"redis-cli --tls -u {URL}": "give only its URL",
    "sentinel://:hunter2@127.0.0.1:26379": "--sentinel",
    " \n": "it is empty",
}
BAD_CONFIGS = [
    ({"REDIS_PORT": "tcp://127.0.0.1:6379"}, "in REDIS_PORT, port must be"),  # from a Service named redis
    ({"REDIS_HOST": URL}, "in REDIS_HOST, host must be"),
    ({"REDIS_DB": "jobs"}, "in REDIS_DB, db must be"),
    ({"REDIS_SSL": "maybe"}, "REDIS_SSL is a boolean"),
    ({"REDIS_SSL": True, "REDIS_SSL_CERT_REQS": "CERT_NONE"}, "ssl_cert_reqs must be"),
    ({"REDIS_SSL": True, "REDIS_SSL_CA_CERTS": "missing.pem"}, "ssl_ca_certs must be"),
    ({"SENTINEL": "127.0.0.1:26379"}, "SENTINEL must be a dict"),
    ({"SENTINEL": {"INSTANCES": ["127.0.0.1:26379"]}}, "(host, port) pairs"),
    ({"SENTINEL": {"CONNECTION_KWARGS": {"family": 0}}}, "family"),
    ({"SENTINEL": {"SENTINEL_KWARGS": {"family": 0}}}, "family"),
]


def complaint(**settings):
    with pytest.raises(SetupError) as raised:
        RedisSettings(**settings).connect()
    (message,) = str(raised.value).splitlines()
    assert "hunter2" not in message
    return message


@pytest.mark.parametrize("url", BAD_URLS)
def test_a_bad_url_is_explained_without_its_password_wherever_it_is_given(url):
    assert BAD_URLS[url] in complaint(url=url)
    assert BAD_URLS[url] in complaint(rq_config={"REDIS_URL": url})
    assert BAD_URLS[url] in complaint(url=url, sentinels=[("127.0.0.1", 1)])


@pytest.mark.parametrize(("config", "cause"), BAD_CONFIGS)
def test_a_bad_setting_of_rqs_is_named(config, cause):
    assert cause in complaint(rq_config={"REDIS_PASSWORD": "hunter2"} | config)


def test_an_error_in_the_apps_client_class_is_shown_without_the_password():
    class Picky(Redis):
        @classmethod
        def from_url(cls, url, **options):
            raise LookupError(f"no tenant\nin {url}")

    assert "LookupError: no tenant in" in complaint(url=URL, client_class=Picky)


def test_every_command_ends_with_one_line(rig):
    arguments = {
        "schedule": ["a"],
        "enqueue": ["a.b"],
        "cancel": ["x"],
        "reschedule": ["x", "--in", 1],
        "requeue": ["x"],
    }
    arguments |= {name: ["x"] for name in ("run", "show", "empty", "pause", "resume", "limit", "copy")}
    (rig.folder / "settings.py").write_text(f"REDIS_URL = '{URL}?family=0'")
    causes = {} if find_spec("flask") else {"console": "needs its extra"}
    runs = [
        (
            rig.command(name, *arguments.get(name, ()), "--url", f"{URL}?ssl=true"),
            causes.get(name, "rediss://"),
        )
        for name in COMMANDS.keys() - {"operator"}
    ] + [
        (rig.command("timer", "--config", "settings", env={"RQ_REDIS_URL": ""}), "'family'"),
        (rig.command("worker", env={"RQ_REDIS_URL": "", "REDIS_URL": f"{URL}?socket_timeout=-1"}), "above 0"),
        (rig.command("worker", "--connection-class", "redis.asyncio.Redis"), "not redis.Redis or a subclass"),
        (rig.command("info", "--connection-class", "redis"), "not redis.Redis or a subclass"),
        (rig.command("timer", "--connection-class", "os.getcwd"), "can't make a client"),
        (rig.command("worker", "--url", rig.server.url + "99"), "no database of the number"),
        (rig.command("timer", "--url", rig.server.url + "99"), "no database of the number"),
    ]
    for process, cause in runs:
        assert process.exit_code(90) == 1
        (message,) = [line for line in process.log.splitlines() if " INFO " not in line]
        assert cause in message
        assert "hunter2" not in message


def test_a_path_that_is_no_number_means_the_first_database_as_for_producers_and_is_warned_of(rig, queue):
    job = queue.enqueue(jobs.note, "a")
    worker = rig.burst("--url", rig.server.url.removesuffix("0") + "jobs")
    assert job.get_status() == "finished"
    assert "The Redis URL's path is ignored" in worker.log


def test_urls_and_variables_work_as_services_and_secrets_give_them(rig):
    authority = Authority(rig.folder)
    config = [*authority.config("other.invalid"), "requirepass a+b="]
    rig.use(rig.start_redis(*config, password="a+b=", **authority.client))
    url = f"rediss://default:a+b=@127.0.0.1:{rig.server.port}"
    unverified = f"{url}?ssl_cert_reqs=none"
    variables = {"HOST": "127.0.0.1\n", "PORT": f"{rig.server.port}\n", "SSL": "true\n", "PASSWORD": "a+b="}
    variables = {f"REDIS_{name}": value for name, value in (variables | {"SSL_CERT_REQS": "none\n"}).items()}
    for settings in (
        {"url": f'\ufeff"{unverified}"\r\n'},
        {"url": f"{url}/0?ssl_check_hostname=false", "ca_file": authority.file},
        {"rq_config": {"REDIS_URL": f" {unverified}\n"}},
        {"rq_config": variables},
    ):
        assert RedisSettings(**settings).connect().ping()

    # Options that suit an app's own client. The job comes only after a wait that outlasts this timeout.
    options = "socket_timeout=0.2&decode_responses=True&retry_on_timeout=true&health_check_interval=1"
    worker = rig.worker("--url", f"{unverified}&{options}&max_connections=1")
    rig.wait_for_renewal()
    rig.wait_status("finished", rig.queue.enqueue(jobs.note, "a"))
    worker.stop()
    assert all(" INFO " in line for line in worker.log.splitlines())

    for flags, cause in [
        (["--url", url, "--redis-ca-file", authority.file], "certificate is not valid for"),
        (["--url", url.replace("rediss:", "redis:")], "if it needs TLS, start the URL with rediss://"),
        (["--url", unverified.replace("a+b=", ""), "--redis-password", "a+b=\n"], "has a newline or space"),
    ]:
        process = rig.command("info", *flags)
        assert process.exit_code() == 1
        (message,) = process.log.splitlines()
        assert cause in message
