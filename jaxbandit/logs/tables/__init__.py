"""Finding the table: `sources` opens any kind of log, and leaves delimited text to `delimited`."""
