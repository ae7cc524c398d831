import json
import pickle

import pytest

from rq_delayed.errors import SetupError
from rq_delayed.timer.schedules.sources import from_file

LIST = """\
- name: nightly
  cron: "30 2 * * *"
  timeZone: Europe/Berlin
  func: shop.jobs.report
  args: ["naïve", 1, {day: "2027-01-05"}]
- name: poll
  every: 90s
  func: shop.jobs.poll
"""
INDENTED = "".join(f"  {line}\n" for line in LIST.splitlines())
MANIFEST = f"kind: DelayedQueue\nmetadata: {{name: shop}}\nspec:\n  image: shop:1\n  schedules:\n{INDENTED}"


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "schedules.yaml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return [schedule.definition for schedule in from_file(file).schedules]

    return read


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(LIST.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(LIST.encode("utf-16"), id="UTF-16"),
        pytest.param(LIST.replace("\n", "\r\n"), id="CRLF"),
        pytest.param("# ours\n\n" + LIST.replace("\n", "  # why\n").rstrip(), id="comments"),
        pytest.param(LIST.replace('"', ""), id="unquoted"),
        pytest.param("---\n" + LIST.replace("- name: poll", "---\n- name: poll") + "---\n", id="two lists"),
        pytest.param(f"schedules:\n{LIST}", id="under its key"),
        pytest.param(f"kind: Namespace\nx: [no, 010]\n---\n{MANIFEST}---\n", id="manifest among others"),
        pytest.param(LIST + "  queue: default\n  kwargs:\n  suspend: False\n", id="defaults spelt out"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, saved):
    assert read(saved) == read(LIST)
    assert len(read(LIST)) == 2


def changed(old, new):
    assert old in LIST
    return LIST.replace(old, new)


def with_option(line):
    return f"{LIST}  {line}\n"


BOMB = "[&a0 [x, x, x, x], " + ", ".join(f"&a{n + 1} [{f'*a{n},' * 9}]" for n in range(20)) + "]"
MISTAKES = [
    (changed("timeZone", "timezone"), "schedule 'nightly': unknown key 'timezone': did you mean timeZone?"),
    (MANIFEST.replace("schedules", "schedule"), "unknown key 'schedule' in spec"),
    (changed('"30 2 * * *"', "*/5 * * * *"), "line 2: put the cron text in quotes"),
    (changed('"30 2 * * *"', "* * * * *"), "line 2: put the cron text in quotes"),
    (changed('"30 2 * * *"', "@daily"), "line 2: put the cron text in quotes"),
    (changed("30 2 * * *", "30 25 * * *"), "has a bad hour"),
    (changed("30 2 * * *", "30 2 * *"), "must have five fields"),
    (changed("30 2 * * *", "0 0 30 2 *"), "a date that never comes"),
    (changed("Berlin", "Berln"), "timeZone 'Europe/Berln' is unknown"),
    (changed("Europe/Berlin", "../../etc/passwd"), "is unknown"),
    (changed("90s", "90 ms"), "every: it must be at least 1 second"),
    (changed("90s", "1:30"), "every: '1:30' is not a duration"),
    (changed("every: 90s", "every: 90s\n  cron: '@daily'"), "give either cron or every"),
    (changed("every: 90s", "every: 90s\n  every: 9s"), "line 8: 'every' is given twice"),
    (changed("  func: shop.jobs.poll\n", ""), "schedule 'poll': func is missing"),
    (changed("name: poll", "name: nightly"), "two schedules are named 'nightly'"),
    (changed('"naïve"', "NO"), "args: NO is ambiguous"),
    (changed('"naïve"', "01234"), "args: 01234 is ambiguous"),
    (changed('"naïve"', "!!python/name:os.system ''"), "could not determine a constructor"),
    (changed('"naïve"', BOMB), "args: the limits are 100,000 bytes"),
    (changed('"naïve"', "&loop [*loop]"), "32 levels"),
    (changed('"naïve"', "[" * 2000), "nested too deeply"),
    (changed("  every", "\tevery"), "line 7: YAML allows no tab"),
    (changed("every: ", "every:\xa0"), "line 7: it has a no-break space"),
    (MANIFEST.replace("DelayedQueue", "delayedqueue"), "and has 'delayedqueue'"),
    (changed('"naïve"', '"\\ud83d"'), "is half of a character"),
    ('[{"name": "a", "name": "b"}]', "'name' is given twice"),
    ('[{"name": "a", "every": 1, "func": "a.b", "args": [NaN]}]', "args: NaN is ambiguous"),
    (LIST.encode("cp1252"), "it is not UTF-8 text"),
    ("kind: DelayedQueue\nspec: {}\nschedules: []", "indent it, to be inside spec"),
    ("", "it must hold a DelayedQueue, or a list"),
    (f"{MANIFEST}---\n{MANIFEST}", "it has 2 DelayedQueues"),
    ("- {}\n" * 101, "it has 101 schedules, and the limit is 100"),
    (
        "".join(f"- {{name: s{n}, every: 1, func: a.b, args: [{'x' * 40_000}]}}\n" for n in range(3)),
        "100,000 bytes",
    ),
    (with_option("retry: 3"), "schedule 'poll': retry must be a mapping, such as {max: 3"),
    (with_option("retry: {}"), "retry.max is missing"),
    (with_option("retry: {max: 0}"), "retry.max must be a whole number from 1 to 1000"),
    (with_option("retry: {max: true}"), "retry.max must be a whole number"),
    (with_option("retry: {max: 1, interval: [1]}"), "'retry.interval': did you mean intervalSeconds?"),
    *(
        (with_option(f"retry: {{max: 2, intervalSeconds: {text}}}"), "retry.intervalSeconds must be a list")
        for text in ("60", "[]", "[1m]", "[-1]", "[0.5]", "[null]", "[010]", BOMB)
    ),
    (with_option("retry: {max: 1, intervalSeconds: [1, 2]}"), "has more entries than max"),
    (with_option("result_ttl: 60"), "did you mean resultTTLSeconds?"),
    (with_option("resultTTLSeconds: 1d"), "resultTTLSeconds must be a whole number of seconds"),
    (with_option("failureTTLSeconds: 0"), "failureTTLSeconds must be a whole number of seconds, at least 1"),
    (with_option("description: 2027"), "description must be text"),
    (with_option('description: "\\ud83d"'), "description must be text of"),
    (with_option("meta: [a]"), "meta must be a mapping"),
    (with_option("meta: {due: soon}"), "meta: the timer sets due"),
    (with_option("meta: {country: NO}"), "meta: NO is ambiguous"),
    (with_option("onFailure: shop.jobs:alert"), "onFailure must be a dotted path"),
    (with_option("onSuccess: shop.jobs.cheer()"), "onSuccess must be a dotted path"),
    ("#" * 300_000, "it is larger than 256 KiB"),
]


@pytest.mark.parametrize(("content", "cause"), MISTAKES, ids=[cause for _, cause in MISTAKES])
def test_a_mistake_is_named_in_one_line(read, content, cause):
    with pytest.raises(SetupError) as raised:
        read(content)
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


ARGS = [1e-05, 1e22, "1e-05", "😀", "a/b", "line\u2028 \x85break", "\x7f", {"k" * 2000: None}]
ENTRIES = [{"name": "tick", "every": "90s", "func": "shop.tick", "args": ARGS}]


def from_text(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return from_file(folder / name)


@pytest.mark.parametrize("name", ["schedules.json", "schedules"])
@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(json.dumps(ENTRIES), id="escaped"),
        pytest.param(json.dumps(ENTRIES, ensure_ascii=False), id="unescaped"),
        pytest.param(json.dumps(ENTRIES, indent="\t"), id="tabs"),
        pytest.param(json.dumps(ENTRIES, indent=2).replace("\n", "\r\n").encode("utf-8-sig"), id="Notepad"),
        pytest.param(json.dumps(ENTRIES).encode("utf-16"), id="UTF-16"),
    ],
)
def test_json_is_read_as_json(tmp_path, name, saved):
    read = from_text(tmp_path, name, saved)
    assert (read.schedules[0].args, read.schedules[0].warning, read.warning) == (ARGS, None, None)


def test_json_with_a_trailing_comma_keeps_its_values_and_gets_a_warning(tmp_path):
    read = from_text(tmp_path, "s.json", json.dumps([ENTRIES[0] | {"args": ARGS[:4]}])[:-1] + ",]")
    assert read.schedules[0].args == ARGS[:4]
    assert "it is not JSON: line 1" in read.warning


def test_a_whole_number_may_have_a_point(tmp_path):
    numbers = {"timeoutSeconds": 60.0, "retry": {"max": 1.0, "intervalSeconds": [60.0]}}
    read = from_text(tmp_path, "s.json", json.dumps([ENTRIES[0] | numbers]))
    assert '"retry":{"intervalSeconds":[60],"max":1}' in read.schedules[0].definition
    assert repr(read.schedules[0].timeout_seconds) == "60"


def test_broken_json_gets_jsons_message(tmp_path):
    with pytest.raises(SetupError, match="it is not JSON: line 3, column 2: Expecting ','"):
        from_text(tmp_path, "s.json", "[\n\t{}\n\t{}]")


@pytest.mark.parametrize(
    ("typed", "value", "warning"),
    [
        *((text, text, f"{text} is text here") for text in ("1e-05", "08", "0o17", "y")),
        ("{days:7}", {"days:7": None}, "'days:7' is a key with no value"),
    ],
)
def test_yaml_that_may_not_mean_what_it_seems_gets_a_warning(tmp_path, typed, value, warning):
    doubtful, plain = from_text(tmp_path, "s.yaml", changed('"naïve"', typed)).schedules
    assert doubtful.args[0] == value
    assert warning in doubtful.warning
    assert b"rq_delayed" not in pickle.dumps(doubtful.args)
    assert plain.warning is None
