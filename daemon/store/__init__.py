"""Our own database. Nothing in it is erased, and a writer holds it only for a moment."""
