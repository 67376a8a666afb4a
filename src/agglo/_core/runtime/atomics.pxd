"""The compiler's atomic operations on integers that threads share."""

from libc.stdint cimport int64_t

cdef extern from * nogil:
    """
    #define agglo_load(at) __atomic_load_n(at, __ATOMIC_SEQ_CST)
    #define agglo_exchange(at, value) __atomic_exchange_n(at, value, __ATOMIC_SEQ_CST)
    #define agglo_load_relaxed(at) __atomic_load_n(at, __ATOMIC_RELAXED)
    #define agglo_store_relaxed(at, value) __atomic_store_n(at, value, __ATOMIC_RELAXED)
    #if defined(__x86_64__)
    #define agglo_pause __builtin_ia32_pause
    #elif defined(__aarch64__)
    #define agglo_pause() __asm__ __volatile__("yield")
    #else
    #define agglo_pause()
    #endif
    """
    Py_ssize_t atomic_load "agglo_load"(Py_ssize_t* at)
    # These return the old value. `fetch_add` takes an integer of any width.
    Py_ssize_t fetch_add "__sync_fetch_and_add"(void* at, Py_ssize_t step)
    Py_ssize_t exchange "agglo_exchange"(Py_ssize_t* at, Py_ssize_t value)
    bint compare_and_swap "__sync_bool_compare_and_swap"(
        Py_ssize_t* at, Py_ssize_t old, Py_ssize_t new
    )
    # These never see half a value, but do not order other reads and writes.
    int64_t load_relaxed "agglo_load_relaxed"(int64_t* at)
    void store_relaxed "agglo_store_relaxed"(int64_t* at, int64_t value)
    # Tells the core that this is a waiting loop, so that its other thread can run.
    void pause "agglo_pause"()
