from contextlib import closing

import pytest

from daemon.store.database import Store
from daemon.store.lock import AlreadyRunningError, DaemonLock


def test_a_second_daemon_is_kept_out_until_the_first_has_gone(store_url):
    with closing(Store(store_url)) as store, closing(DaemonLock(store)) as second:
        with closing(DaemonLock(store)) as first:
            first.hold()
            first.hold()
            with pytest.raises(AlreadyRunningError):
                second.hold()
        second.hold()


@pytest.mark.parametrize("store_url", ["postgresql"], indirect=True)
def test_a_daemon_is_not_kept_out_by_its_own_session_from_before_a_network_break(store_url):
    with closing(Store(store_url)) as store, closing(DaemonLock(store)) as lock:
        lock.hold()
        lost, lock._session = lock._session, None  # the server still takes it for alive
        lock.hold()
        lost.invalidate()
        lost.close()
        with pytest.raises(AlreadyRunningError), closing(DaemonLock(store)) as second:
            second.hold()
