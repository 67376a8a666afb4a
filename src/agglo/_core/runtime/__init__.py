"""What every kernel uses: threads, memory, vector types and atomics."""
