"""From a raw table to explained, reusable segments."""
