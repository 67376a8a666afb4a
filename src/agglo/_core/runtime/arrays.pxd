"""Point into an array, in a quarter of the time that a memoryview takes.

The difference matters in a call of a few microseconds. The caller must keep the array
alive.
"""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)


cdef struct Floats:
    void* start
    Py_ssize_t count, itemsize


cdef inline Floats floats_in(array, bint to_write) except *:
    """Find the values of a C-contiguous array of float32 or float64."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE * to_write)
    cdef Floats found = Floats(view.buf, view.len // view.itemsize, view.itemsize)
    PyBuffer_Release(&view)
    if found.itemsize != 4 and found.itemsize != 8:
        raise TypeError("the array must hold float32 or float64")
    return found


cdef inline double* rows_of_tree(array, Py_ssize_t n) except? NULL:
    """Point at a float64 array that is to hold the n - 1 rows of a tree."""
    cdef Floats found = floats_in(array, True)
    if found.itemsize != 8 or found.count != 4 * (n - 1):
        raise ValueError(f"the array must hold {n - 1} rows of 4 float64")
    return <double*>found.start
