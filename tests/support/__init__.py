"""Real servers and small builders that the tests share."""
