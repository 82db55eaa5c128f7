"""Logger files and spreadsheets: one reader, and a watched folder as a source."""
