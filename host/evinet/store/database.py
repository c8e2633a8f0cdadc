"""The database: opening it, keeping its schema current, and letting one aggregator write each site."""

import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    StaticPool,
    create_engine,
    event,
    func,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from evinet.errors import EvinetError
from evinet.store import channel_columns, schema

log = logging.getLogger(__name__)

# Both ends notice a dead peer within half a minute: the aggregator to say so, the server to free the site.
_POSTGRESQL_SETTINGS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25000,
}
_POSTGRESQL_SESSION = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;"
    " SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'"
)


class StoreError(EvinetError):
    """The database is full, damaged or out of reach."""


class SiteTakenError(StoreError):
    """Another aggregator is writing this site."""


class Store:
    """A SQLite file, a PostgreSQL database or, for simulations, memory. Threads may share one."""

    def __init__(self, location: str | Path | None) -> None:
        """Connect to a `Path`, a postgresql:// URL, or memory for None. Nothing is created or checked."""
        self.path = location.absolute() if isinstance(location, Path) else None
        self.is_postgresql = isinstance(location, str)
        self.lasts = location is not None
        self._turn: AbstractContextManager[Any] = nullcontext() if location else threading.RLock()
        self._writers: dict[str, Writer] = {}
        if isinstance(location, str):
            url = _postgresql_url(location)
            self.name = url.set(drivername="postgresql", query={}).render_as_string()
            settings = {key: value for key, value in _POSTGRESQL_SETTINGS.items() if key not in url.query}
            self.engine = create_engine(url, paramstyle="format", pool_pre_ping=True, connect_args=settings)
            event.listen(self.engine, "connect", _prepare_postgresql)
        else:
            self.name = str(location or "memory")
            pool = {} if location else {"poolclass": StaticPool}
            url = URL.create("sqlite", database=self.name)
            self.engine = create_engine(url, creator=self._connect_sqlite, **pool)

    def _connect_sqlite(self) -> sqlite3.Connection:
        # mode=rw: a file that has gone is an error, never a new and empty database.
        target = f"{self.path.as_uri()}?mode=rw" if self.path else ":memory:"
        db = sqlite3.connect(target, timeout=10, isolation_level=None, check_same_thread=False, uri=True)
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000;"
            "PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 64000000;"
            "PRAGMA secure_delete = FAST"  # some builds would write zeros over each freed page of the journal
        )
        return db

    @classmethod
    def in_memory(cls) -> Self:
        store = cls(None)
        schema.metadata.create_all(store.engine, checkfirst=False)
        return store

    @classmethod
    def at(cls, location: str | Path) -> Self:
        """Open a database of any number of sites, making or upgrading its tables if need be."""
        store = cls(location)
        try:
            store._migrate()
        except BaseException:
            store.close()
            raise
        return store

    def _migrate(self) -> None:
        with self.reading() as db:
            tables = inspect(db).get_table_names()
            found = db.scalar(text("SELECT * FROM alembic_version")) if "alembic_version" in tables else None
            if found == schema.REVISION and channel_columns.are_current(db):
                return
        from evinet.store import migrations

        if found and found not in migrations.revisions():
            raise EvinetError(f"{self.name} has schema {found}, which is unknown here; upgrade evinet")
        if not found and set(tables) & set(schema.metadata.tables):
            raise EvinetError(f"{self.name} holds tables of another program; give evinet its own database")
        if found and found != schema.REVISION:
            self._refuse_while_served()
            log.warning(
                "upgrading the database %s, which takes about a minute for a million readings", self.name
            )
        with self.writing() as db:
            if self.is_postgresql:
                db.execute(select(func.pg_advisory_xact_lock(schema.id_of("", "migration"))))
            migrations.upgrade(db)
            channel_columns.bring_up_to_date(db)

    def _refuse_while_served(self) -> None:
        """An older aggregator could write nothing to the new tables, and would stop watching its assets."""
        with self.reading() as db:
            sites = list(db.scalars(select(schema.sites.c.name)))
        if served := [site for site in sites if self.is_served(site)]:
            raise EvinetError(
                f"{self.name} needs an upgrade, but an older evinet serves site {served[0]}; stop it first"
            )

    def is_served(self, site: str) -> bool:
        """Whether an aggregator, in any process, holds the site."""
        if self.is_postgresql:  # unlike a writer's, this lock is free again as soon as the call returns
            with self.writing() as db:
                return not db.scalar(select(func.pg_try_advisory_xact_lock(schema.id_of(site))))
        try:
            self.writer(site).close()
        except SiteTakenError:
            return True
        return False

    def close(self) -> None:
        for writer in list(self._writers.values()):
            writer.close()
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._turn:
                yield
        except (DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise StoreError(f"the database {self.name} failed: {cause}") from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection that sees one unchanging state of the database, and holds no writer up."""
        with self._guarded(), self.engine.connect() as db:
            if self.is_postgresql:
                db.execution_options(isolation_level="REPEATABLE READ")
            else:
                db.exec_driver_sql("BEGIN")
            yield db

    @contextmanager
    def writing(self, db: Connection | None = None) -> Iterator[Connection]:
        """A transaction, on disk once the block ends."""
        with self._guarded(), nullcontext(db) if db else self.engine.connect() as db, db.begin():
            if not self.is_postgresql:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            yield db

    def copy_file(self, target: Path) -> None:
        """Write a consistent copy of a SQLite database, while others go on writing."""
        with self._guarded(), self.engine.connect() as db:
            db.exec_driver_sql("VACUUM INTO ?", (str(target),))

    def writer(self, site: str) -> "Writer":
        """Take the sole right to write a site, or raise `SiteTakenError`. It ends with this process."""
        if site in self._writers:
            raise SiteTakenError(f"another aggregator is serving site {site}")
        with self._guarded():
            self._writers[site] = Writer(self, site)
        return self._writers[site]


class Writer:
    """The connection through which one site is written, and the lock that keeps other aggregators out."""

    def __init__(self, store: Store, site: str) -> None:
        self._store, self._site = store, site
        self._lock_file: sqlite3.Connection | None = None
        if store.path:
            store.engine.dispose()  # pooled connections may still be on a file that has been replaced
        self._db = store.engine.connect()
        try:
            self._files = self._identify_files()
            if not self._lock():
                raise SiteTakenError(f"another aggregator is serving site {site}")
        except BaseException:
            self.close()
            raise

    def _lock(self) -> bool:
        if self._store.is_postgresql:
            # Held by the very connection that writes, so that whoever has lost the lock cannot write.
            with self._db.begin():
                return bool(self._db.scalar(select(func.pg_try_advisory_lock(schema.id_of(self._site)))))
        if path := self._store.path:
            # An empty SQLite file, for its portable lock.
            name = path.with_name(f"{self._site}.lock")
            if not name.exists():  # closing any handle on it would drop this process's lock
                name.touch(0o600)
            self._lock_file = sqlite3.connect(name, timeout=0, isolation_level=None, check_same_thread=False)
            try:
                self._lock_file.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                return False
        return True

    def _identify_files(self) -> list[int]:
        if not (path := self._store.path):
            return []
        try:
            return [os.stat(path).st_ino, os.stat(f"{path}-wal").st_ino]
        except OSError as error:
            raise StoreError(f"the database is gone: {error.filename}: {error.strerror}") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self._db.invalidated:
            raise StoreError(f"lost the connection to the database {self._store.name}")
        with self._store.writing(self._db) as db:
            yield db
        # SQLite goes on committing to a file that has been deleted.
        if self._identify_files() != self._files:
            raise StoreError(f"the database {self._store.name} was replaced while in use")

    def close(self) -> None:
        if self._store._writers.get(self._site) is self:
            del self._store._writers[self._site]
        with suppress(DBAPIError):
            if self._store.is_postgresql:
                self._db.invalidate()  # back in the pool it would keep the lock
            self._db.close()
        if self._lock_file:
            self._lock_file.close()


def _postgresql_url(location: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(location)
        # A further @ marks the rest of a password, which messages would show.
        if url.get_backend_name() in ("postgresql", "postgres") and "@" not in f"{url.host}{url.database}":
            return url.set(drivername="postgresql+psycopg")
    raise EvinetError("a database is given as postgresql://USER@HOST[:PORT]/NAME, with %40 for any other @")


def _prepare_postgresql(connection: Any, _record: object) -> None:
    connection.execute(_POSTGRESQL_SESSION)
    connection.commit()
