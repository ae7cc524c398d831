"""Holds changes to Redis until a database transaction has committed. Each framework has a module here."""

from rq_delayed.api.transactions.steps import Database


def database_of(session: object, using: str | None) -> Database:
    """Imports a framework only when it is asked for, as none is a dependency."""
    if session is not None and using is not None:
        raise ValueError("give either SQLAlchemy's session, or `using` for a database of Django's")
    if session is None:
        try:
            from rq_delayed.api.transactions.django import DjangoDatabase
        except ModuleNotFoundError:
            raise TypeError(f"Django is not installed, so {_WANTED}") from None
        return DjangoDatabase(using)
    if any(cls.__module__.startswith("sqlalchemy.") for cls in type(session).__mro__):
        from rq_delayed.api.transactions.sqlalchemy import SessionDatabase

        if SessionDatabase.takes(session):
            return SessionDatabase(session)
    raise TypeError(
        f"{_WANTED}, and not a {type(session).__name__}. Under Django it takes nothing, or using='alias'"
    )


_WANTED = "after_commit takes SQLAlchemy's Session, AsyncSession or scoped session"
