"""Training: what is due, the fits themselves, and the worker processes that run them."""
