"""Writing many rows at once, alike on SQLite and PostgreSQL."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any, Literal

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

OnConflict = Literal["fail", "ignore", "update"]


def insert(
    db: Connection, table: Table, rows: Iterable[Mapping[str, Any]], on_conflict: OnConflict = "fail"
) -> None:
    """Insert rows, each given by column name. With "update", a known key gets the columns that are given.

    The rows go straight to the driver, which is several times faster than binding them through SQLAlchemy.
    """
    by_columns = defaultdict(list)
    for row in rows:
        by_columns[tuple(row)].append(row)
    for columns, alike in by_columns.items():
        sql, order = _statement(db.dialect.name, table, columns, on_conflict)
        db.exec_driver_sql(sql, list(map(itemgetter(*order), alike)))


@lru_cache(512)
def _statement(
    dialect: str, table: Table, columns: tuple[str, ...], on_conflict: OnConflict
) -> tuple[str, list[str]]:
    """The SQL, and the order in which it takes the columns."""
    kind: Any = postgresql if dialect == "postgresql" else sqlite
    statement = kind.insert(table)
    if on_conflict == "ignore":
        statement = statement.on_conflict_do_nothing()
    elif on_conflict == "update":
        # A row never changes its site, and setting that again would rewrite the index on it.
        changing = [name for name in columns if name not in table.primary_key.c and name != "site_id"]
        new_values = {name: statement.excluded[name] for name in changing}
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=new_values)
    placeholders = "format" if kind is postgresql else "qmark"
    compiled = statement.compile(dialect=kind.dialect(paramstyle=placeholders), column_keys=columns)
    return str(compiled), compiled.positiontup
