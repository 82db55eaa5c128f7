"""A site's own database as a source: SQLite, PostgreSQL or MySQL/MariaDB, only ever read."""
