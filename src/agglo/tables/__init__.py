"""One way in for tables: the data frames of any library, and files.

`frames` and `alignment` serve every function that takes an array. They load no
library that the caller has not loaded, so this file imports nothing.
"""
