"""A point's nearest neighbours, as `neighbours` writes them and `rounds` reads them."""

cdef enum:
    MOST_LISTED = 31  # so that a `List` is 256 bytes, or four cache lines


cdef struct Entry:
    int point
    float low  # a lower bound on the distance to it, good to about four digits


cdef struct List:
    int count
    float bound  # no point outside the list is nearer
    Entry[MOST_LISTED] entries
