"""From raw columns to variables: what is set aside, pooled, capped and scaled."""
