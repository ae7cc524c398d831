from console.conftest import browser, console, visitor  # noqa: F401
