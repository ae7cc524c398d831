"""Whatever Redis refuses, a step does all or nothing, names the cause, and works once that is mended."""

import re
from datetime import timedelta

import pytest
from redis import RedisError

from rq_delayed.admin.inspection import Inspector
from rq_delayed.model.outcomes import Kind, Outcome
from rq_delayed.store import bundling, scripts
from rq_delayed.store.errors import describe, is_permanent
from rq_delayed.store.jobs.commits import Answer, commit_request
from support.flow import Stage, ids
from support.workload import User, Workload

SEED = 22
# The test's own, or sent as a connection opens. KEYS is for users' tests, and INCRBY a word of BITFIELD's.
NOT_THE_STORES = {
    "ACL",
    "AUTH",
    "CLIENT",
    "COMMAND",
    "CONFIG",
    "HELLO",
    "INCRBY",
    "INFO",
    "KEYS",
    "PING",
    "WATCH",
}


@pytest.fixture(autouse=True)
def real_clock_afterwards():
    yield
    scripts.test_clock = None


def writes(redis):
    return redis.info("persistence")["rdb_changes_since_last_save"]


def commands_in_use(rig, user):
    """Those that the workload runs, and those that any script names."""
    Workload(rig.redis, user.redis, seed=SEED).run()
    stats = rig.redis.info("commandstats")
    ran = {name.removeprefix("cmdstat_").partition("|")[0].upper() for name in stats}
    source = "".join(path.read_text() for path in bundling.STORE.rglob("*.lua"))
    known = {name.decode().upper() for name in rig.redis.command_list()}
    return sorted((ran | set(re.findall(r"'([A-Z]+)'", source)) & known) - NOT_THE_STORES)


def run_without(rig, user, rules, named, seed):
    """Each step is tried under the `rules` first. Returns the errors of those that were refused."""
    refusals = []

    def step(call):
        before = writes(rig.redis)
        try:
            return call()
        except RedisError as error:
            refusals.append(error)
        assert re.search(named, describe(refusals[-1]))
        assert not is_permanent(refusals[-1])
        # Without MULTI, Redis runs a transaction's commands one by one, and each of ours can be repeated.
        assert writes(rig.redis) == before or rules == ["-MULTI"], f"{call} was done in part"
        user.allow()
        result = call()
        user.allow(*rules)
        return result

    rig.redis.flushall()
    user.allow()
    workload = Workload(rig.redis, user.redis, seed=seed, step=step)
    if rules == ["-SCRIPT"]:
        rig.redis.script_flush()
    user.allow(*rules)
    workload.run()
    workload.assert_each_job_ended_once()
    return refusals


def test_the_documented_acl_allows_every_command_that_we_use(rig):
    for command in commands_in_use(rig, User(rig)):
        arity = rig.redis.execute_command("COMMAND INFO", command)[0][1]
        words = {"SCRIPT": ["LOAD", ""], "EVALSHA": ["", 1, "rq:"]}.get(command, ["rq:a"] * (abs(arity) - 1))
        assert rig.redis.acl_dryrun("shop", command, *words) == b"OK"


@pytest.mark.slow
@pytest.mark.parametrize("share", range(4))
def test_without_any_one_command_no_job_is_lost_or_doubled_and_the_message_names_it(rig, share):
    user = User(rig)
    commands = commands_in_use(rig, user)
    assert {"HSTRLEN", "HGETALL", "PERSIST", "COPY", "EXEC", "PUBLISH"} <= set(commands)
    for number, command in list(enumerate(commands))[share::4]:
        print("without", command)
        assert run_without(rig, user, [f"-{command}"], rf"run .*\b{command}\b", SEED + number)


@pytest.mark.parametrize("program", ["redis-server@7.0", "valkey-server"])
@pytest.mark.parametrize("command", ["HSTRLEN", "LINDEX"])
def test_other_servers_name_it_too(rig, program, command):
    rig.use(rig.start_redis(program=program))
    assert run_without(rig, User(rig), [f"-{command}"], rf"run {command}$", SEED)


@pytest.mark.parametrize(
    "rules",
    [
        "resetkeys %R~rq:*",
        "resetkeys %R~rq:* ~rq:",
        "resetkeys ~rq: ~rq:job:* ~rq:queue* ~rq:dq:* ~rq:worker*",
        "-zadd (+zadd ~rq: ~rq:scheduled:* ~rq:dq:*)",
        "resetchannels",
    ],
)
def test_rights_to_only_some_keys_or_only_to_read_move_nothing(rig, rules):
    words = re.findall(r"\(.*\)|\S+", rules)
    assert run_without(rig, User(rig), words, r"does not let this user run", SEED)


@pytest.mark.parametrize("command", ["HSTRLEN", "HGETALL", "PERSIST"])
def test_a_command_that_is_renamed_away_is_named_and_no_job_moves(rig, command):
    rig.use(rig.start_redis(f'rename-command {command} ""'))
    job = rig.stock_queue().enqueue("app.work")
    with pytest.raises(RedisError) as refusal:
        Stage(rig).claim()
    assert describe(refusal.value).endswith(f"run {command} (renamed or disabled)")
    assert not is_permanent(refusal.value)
    assert rig.queue.job_ids == [job.id]


def test_a_user_who_may_only_read_gets_the_load(rig, stage):
    rig.queue.enqueue_in(timedelta(days=1), "app.work")
    rig.redis.execute_command("ACL", "SETUSER", "default", "-@write")
    assert stage.load().scheduled == 1


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("LLEN", lambda inspector: inspector.counts(["default"])),
        ("HMGET", lambda inspector: inspector.locate("a")),
        ("XREVRANGE", lambda inspector: inspector.rows("failed", "default", ["a"])),
    ],
)
def test_what_may_not_be_read_is_not_shown_as_absent(rig, stage, command, read):
    stage.add("a")
    rig.redis.execute_command("ACL", "SETUSER", "default", f"-{command}")
    with pytest.raises(RedisError) as refusal:
        read(Inspector(stage.session))
    assert describe(refusal.value).endswith(f"run {command}")


def commit_with(stage, claim, *commands):
    outcome = Outcome(
        kind=Kind.FINISHED, ended=stage.now, commands=[each.encode().split() for each in commands]
    )
    return stage.lease.round_trip(requests=[commit_request(claim, outcome)]).answers


@pytest.mark.parametrize(
    ("rules", "command", "named"),
    [("-incr", "INCR rq:saves", "INCR"), ("resetkeys ~rq:*", "INCR shop:saves", "INCR on shop:saves")],
)
def test_the_commands_of_an_apps_own_classes_are_checked_first_too(rig, stage, rules, command, named):
    stage.add("a")
    [claim] = stage.claim()
    rig.redis.execute_command("ACL", "SETUSER", "default", *rules.split())
    before = writes(rig.redis)
    with pytest.raises(RedisError) as refusal:
        commit_with(stage, claim, "HSET rq:job:a status finished", command)
    assert describe(refusal.value).endswith(f"run {named}")
    assert writes(rig.redis) == before

    rig.redis.execute_command("ACL", "SETUSER", "default", "+@all", "allkeys")
    assert commit_with(stage, claim, "HSET rq:job:a status finished", command) == [Answer.RECORDED]
    assert rig.redis.get(command.split()[1]) == b"1"


def test_a_mistake_in_an_apps_command_is_not_taken_for_a_wrong_type(rig, stage, caplog):
    stage.add("a", "b")
    claims = stage.claim()
    assert ids(claims) == ["a", "b"]
    assert commit_with(stage, claims[0], "EXPIRE rq:job:a soon", "HSET rq:job:a status finished") == [
        "recorded"
    ]
    assert rig.redis.hget("rq:job:a", "status") == b"finished"
    assert "command EXPIRE: ERR value is not an integer" in caplog.text
    assert "delete" not in caplog.text
