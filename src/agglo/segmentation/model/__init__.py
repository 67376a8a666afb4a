"""Segments without their rows: the model, its summary and its file."""
