"""Explain segments: their profiles, their traits and rules that match them."""
