"""The report on a period: its figures, its page, and its mailing."""
