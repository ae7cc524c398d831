from triage.conftest import ask, run  # noqa: F401
