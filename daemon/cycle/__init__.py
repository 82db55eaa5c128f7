"""The road of a reading: ingest, validate, assess, open incidents, deliver notices."""
