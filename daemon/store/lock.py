"""Keep a second daemon off a store. The lock dies with the process that holds it."""

from filelock import FileLock, Timeout
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from daemon.errors import UserError
from daemon.store.database import Store, StoreError

_DAEMON_LOCK = 0x63770002


class AlreadyRunningError(UserError):
    def __init__(self) -> None:
        super().__init__("another crestwatch daemon is already running on this store")


class DaemonLock:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = FileLock(f"{store.path.resolve()}.lock", thread_local=False) if store.path else None
        self._session: Connection | None = None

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
            raise StoreError(f"the store cannot be locked: {getattr(error, 'orig', error)}") from error

    def close(self) -> None:
        if self._file:
            self._file.release()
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
                self.close()
        self._session = self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        if not self._session.exec_driver_sql(f"SELECT pg_try_advisory_lock({_DAEMON_LOCK})").scalar():
            self.close()
            raise AlreadyRunningError
