"""Users' own test suites, each in a process of its own."""

from support import manual


def test_the_examples_in_the_manual_pass(rig):
    pages = ("how-to/test-jobs.md", "reference/testing.md", "how-to/long-jobs.md")
    examples = manual.blocks("python", [manual.ROOT / "docs" / page for page in pages])
    for example in examples:
        (rig.folder / example.splitlines()[0].removeprefix("# ")).write_text(example)
    env = {"TEST_REDIS_URL": rig.server.url}
    by_pytest = rig.python("-m", "pytest", "-W", "error", env=env)
    assert by_pytest.exit_code(60) == 0
    assert f" {''.join(examples).count('def test_')} passed" in by_pytest.log
    by_unittest = rig.python("-m", "unittest", "test_quotes", env=env)
    assert by_unittest.exit_code(60) == 0
    assert "Ran 1 test" in by_unittest.log


def test_jobs_see_the_transaction_of_a_django_test(rig):
    suite = rig.python(
        "-m",
        "django",
        "test",
        "testing.django_suite",
        env={"DJANGO_SETTINGS_MODULE": "testing.django_settings"},
    )
    assert suite.exit_code(60) == 0
    assert "Ran 3 tests" in suite.log
