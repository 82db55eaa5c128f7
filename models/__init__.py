"""Numerics: features, regressors, searches and backtests. No clock, file, SQL or network."""
