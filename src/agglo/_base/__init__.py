"""What every layer shares: input checks, threads, progress and memory limits."""
