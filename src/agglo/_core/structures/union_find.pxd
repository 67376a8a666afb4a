"""Union-find over an array of parents, in which a root is its own parent."""


cdef inline int find_root(int* parent, int item) noexcept nogil:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item
