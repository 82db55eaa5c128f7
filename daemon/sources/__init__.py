"""Sources: where readings come from. A source is only ever read."""
