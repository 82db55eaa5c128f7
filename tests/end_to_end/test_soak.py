"""The soak of benchmarks/, with a few kills."""

from dataclasses import replace

import pytest

from benchmarks.soak import soak
from tests.support.databases import fresh_database

KILLS = 4


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def evidence(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak")
    with fresh_database(request.param, folder) as url:
        return soak(folder, KILLS, seed=1, store=url)


def test_kills_lose_and_double_nothing_and_the_checks_would_notice(evidence):
    """One test, so that tests run side by side share no soak."""
    assert evidence.failures() == []
    assert evidence.breaches and evidence.landings.total() >= KILLS

    def fails(**changes):
        return replace(evidence, **changes).failures()

    requests = evidence.requests
    first_id, first_body, _ = requests[0]
    assert fails(stored=evidence.stored[1:]) == ["every reading is stored once"]
    assert fails(stored=[*evidence.stored, evidence.stored[0]]) == ["every reading is stored once"]
    assert fails(incidents=[*evidence.incidents, "P1"]) == ["every breach is one incident"]
    assert "every breach is told, and nothing else" in fails(breaches=evidence.breaches | {999.0: "P1"})
    assert "every notice arrives" in fails(requests=[each for each in requests if each[0] != first_id])
    assert "every incident opens and then resolves" in fails(requests=requests[::-1])
    assert fails(requests=[*requests, ("another", first_body, False)]) == ["a repeat carries the same id"]
