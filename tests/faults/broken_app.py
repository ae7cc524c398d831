"""A module of an app whose image lacks one of its dependencies."""

import not_installed  # noqa: F401
