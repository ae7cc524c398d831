import os

import psycopg


def count_orders(name):
    with psycopg.connect(host="127.0.0.1", port=os.environ["POSTGRES_PORT"], user="postgres") as connection:
        return connection.execute("SELECT count(*) FROM orders WHERE name = %s", [name]).fetchone()[0]
