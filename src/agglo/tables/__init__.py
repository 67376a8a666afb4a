"""Read tables from files, and from the data frames of any library.

Every function that takes an array uses `frames` and `alignment`. These must not load
a library that the caller has not loaded, so this file imports nothing.
"""
