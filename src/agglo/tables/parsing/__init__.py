"""Read cells of text as numbers, dates or levels, in a file or in a data frame."""
