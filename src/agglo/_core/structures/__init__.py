"""General data structures."""
