"""From exported files to problems."""
