"""Keep a second daemon off a store. The lock dies with the process that holds it."""

import time
import uuid

from filelock import FileLock, Timeout
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from daemon.errors import UserError
from daemon.store.database import Store, StoreError

_DAEMON_LOCK = 0x63770002
_TRIES = 10


class AlreadyRunningError(UserError):
    def __init__(self) -> None:
        super().__init__("another crestwatch daemon is already running on this store")


class DaemonLock:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = FileLock(f"{store.path.resolve()}.lock", thread_local=False) if store.path else None
        self._session: Connection | None = None
        self._name = f"crestwatch {uuid.uuid4().hex}"

    def hold(self) -> None:
        """Take the lock, or take it again: PostgreSQL forgets it when it restarts."""
        try:
            if self._file is None:
                self._hold_session()
            elif not self._file.is_locked:
                self._file.acquire(blocking=False)
        except Timeout:
            raise AlreadyRunningError from None
        except (OSError, DBAPIError) as error:
            self._end_session()
            raise StoreError(f"the store cannot be locked: {getattr(error, 'orig', error)}") from error

    def close(self) -> None:
        if self._file:
            self._file.release()
        self._end_session()

    def _end_session(self) -> None:
        if self._session:
            self._session.invalidate()  # ending the session frees the lock; the pool would keep it
            self._session.close()
            self._session = None

    def _hold_session(self) -> None:
        if self._session:
            try:
                self._session.exec_driver_sql("SELECT 1")
                return
            except DBAPIError:
                self._end_session()
        self._session = self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        # After a break in the network, our own former session may still hold the lock.
        ours = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :name"
        self._session.execute(text(ours), {"name": self._name})
        self._session.exec_driver_sql(f"SET application_name = '{self._name}'")
        for _ in range(_TRIES):  # the server takes a moment to notice that a session has ended
            if self._session.exec_driver_sql(f"SELECT pg_try_advisory_lock({_DAEMON_LOCK})").scalar():
                return
            time.sleep(0.1)
        self._end_session()
        raise AlreadyRunningError
