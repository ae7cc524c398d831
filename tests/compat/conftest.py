from contextlib import closing

import pytest


@pytest.fixture(scope="session")
def postgres_server():
    from compat.postgres import Postgres  # here: the environments for other versions of rq have no psycopg

    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def postgres(rig, postgres_server):
    """An empty database, whose port the rig's processes find in POSTGRES_PORT."""
    postgres_server.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    rig.env["POSTGRES_PORT"] = str(postgres_server.port)
    return postgres_server
