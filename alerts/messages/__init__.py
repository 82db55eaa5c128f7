"""The wording of notices, in English and Chinese."""
