"""Causes faults, and sees what they leave on a DuckDB connection."""

import io
import re

import sqlsplit


def state(con):
    """The connection's objects and settings."""
    objects = "SELECT table_name FROM duckdb_tables() UNION SELECT view_name FROM duckdb_views() WHERE NOT internal"
    objects += " UNION SELECT database_name FROM duckdb_databases()"
    return sorted(con.sql(objects).fetchall()), con.sql("SELECT name, value, scope FROM duckdb_settings()").fetchall()


def before_statement(pattern, act):
    """Inside the block, acts once: just before the first statement that matches the pattern."""
    pending = [act]

    class Listener(io.StringIO):
        def write(self, text):
            if pending and re.search(pattern, text):
                pending.pop()()

    return sqlsplit.show_sql(Listener())


class Saboteur(io.StringIO):
    """Acts just before the statement with the given number runs."""

    def __init__(self, number, act):
        super().__init__()
        self.left, self.act = number, act

    def write(self, text):
        self.left -= text != "\n"
        if self.left == 0 and text != "\n":
            self.act()
