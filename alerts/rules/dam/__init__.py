"""The statistical rules for dams: residuals of a frozen reference, against a false-alarm budget."""
