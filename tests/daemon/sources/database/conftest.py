import pytest

from tests.support.site_database import SiteDatabase


@pytest.fixture
def site_database(database_url):
    database = SiteDatabase(database_url)
    yield database
    database.engine.dispose()
