"""A pool of threads that share the blocks of one job at a time.

Worker 0 is the caller, and the others are helpers. A job of b blocks is open only to
workers below b, so a short step neither wakes the rest nor keeps them spinning.

Each helper is started by the one before, and only if unclaimed blocks are still left.
So a job of w seconds gets about sqrt(2w / s) threads, where s is the time to start a
thread. That is close to the number that finishes the job soonest.
"""

from cpython.pythread cimport NOWAIT_LOCK, WAIT_LOCK, PyThread_type_lock
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from agglo._core.runtime.atomics cimport (
    atomic_load,
    compare_and_swap,
    exchange,
    fetch_add,
    pause,
)

# Python.h leaves this out of the limited API.
cdef extern from "<time.h>":
    pass

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    # None of these needs the GIL.
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock, int)
    void PyThread_release_lock(PyThread_type_lock)
    void PyThread_free_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)

cdef enum:
    # An idle helper spins for about the time between two short steps. Then it offers
    # its core to other threads, and at last it sleeps.
    HELPER_SPIN_MICROSECONDS = 10
    HELPER_AWAKE_MICROSECONDS = 1000
    # The caller spins for a few times as long as waking it would take, then sleeps.
    # If it yielded, a busy core could keep it waiting for a whole time slice.
    CALLER_SPIN_MICROSECONDS = 200
    # A reading of the clock takes as long as a few pauses.
    PAUSES_PER_READING = 32
    CACHE_LINE = 64


cdef struct Worker:
    void* pool
    int number
    bint running
    Py_ssize_t asleep
    # Both are held until they are released as a signal.
    PyThread_type_lock wakeup, exited


cdef struct Pool:
    # The padding gives the fields that helpers watch their own cache line.
    char[CACHE_LINE] before
    void (*task)(void* context, Py_ssize_t block, int worker) noexcept nogil
    void* context
    Py_ssize_t blocks, unclaimed, unfinished, closing
    char[CACHE_LINE] after
    int size
    Worker* workers


ctypedef bint (*Condition)(Worker* worker) noexcept nogil


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef inline bint spin_until(
    Condition is_met, Worker* worker, int microseconds
) noexcept nogil:
    """Wait without sleeping. Return False if the time runs out."""
    cdef double deadline = 0
    cdef int _
    while True:
        for _ in range(PAUSES_PER_READING):
            if is_met(worker):
                return True
            pause()
        if deadline == 0:
            deadline = now() + 1e-6 * microseconds
        elif now() > deadline:
            return False


cdef inline void sleep_until(Condition is_met, Worker* worker) noexcept nogil:
    """Sleep. The thread that makes the condition true must then call `wake`."""
    while not is_met(worker):
        exchange(&worker.asleep, 1)
        # If another thread has cleared the flag, its signal must be taken.
        if not (is_met(worker) and exchange(&worker.asleep, 0)):
            PyThread_acquire_lock(worker.wakeup, WAIT_LOCK)


cdef inline void wake(Worker* worker) noexcept nogil:
    if atomic_load(&worker.asleep) and exchange(&worker.asleep, 0):
        PyThread_release_lock(worker.wakeup)


cdef inline bint is_needed(Worker* helper) noexcept nogil:
    cdef Pool* pool = <Pool*>helper.pool
    return atomic_load(&pool.closing) or (
        atomic_load(&pool.unclaimed) > 0 and helper.number < atomic_load(&pool.blocks)
    )


cdef inline bint is_job_done(Worker* caller) noexcept nogil:
    return atomic_load(&(<Pool*>caller.pool).unfinished) == 0


cdef inline bint has_exited(Worker* helper) noexcept nogil:
    return PyThread_acquire_lock(helper.exited, NOWAIT_LOCK)


cdef inline bint do_block(Pool* pool, int worker) noexcept nogil:
    """Claim and do the lowest block that is left; False if there is none."""
    cdef Py_ssize_t left = atomic_load(&pool.unclaimed)
    while left > 0:
        if compare_and_swap(&pool.unclaimed, left, left - 1):
            # The job cannot change until this block is counted as finished.
            pool.task(pool.context, pool.blocks - left, worker)
            if fetch_add(&pool.unfinished, -1) == 1:
                wake(pool.workers)
            return True
        left = atomic_load(&pool.unclaimed)
    return False


cdef inline PyThread_type_lock held_lock() noexcept nogil:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock != NULL:
        PyThread_acquire_lock(lock, NOWAIT_LOCK)
    return lock


cdef inline void start_helper(Pool* pool, int number) noexcept nogil:
    """Try once. If no thread can be started, the other workers do the blocks."""
    cdef Worker* helper = pool.workers + number
    if helper.pool != NULL:
        return
    helper.pool, helper.number = pool, number
    helper.wakeup, helper.exited = held_lock(), held_lock()
    if number == 1:
        pool.workers.wakeup = held_lock()
    if helper.wakeup != NULL and helper.exited != NULL and pool.workers.wakeup != NULL:
        helper.running = (
            PyThread_start_new_thread(run_helper, helper) != <unsigned long>-1
        )


cdef inline void recruit(Pool* pool, int number) noexcept nogil:
    """Wake a worker's two children in a binary tree, and start the next worker."""
    cdef Py_ssize_t child, useful = min(atomic_load(&pool.blocks), pool.size)
    for child in range(max(2 * number, 1), min(2 * number + 2, useful)):
        wake(pool.workers + child)
    if number + 1 < useful:
        start_helper(pool, number + 1)


cdef inline void run_helper(void* address) noexcept nogil:
    cdef Worker* helper = <Worker*>address
    cdef Pool* pool = <Pool*>helper.pool
    cdef double deadline
    while True:
        if not spin_until(is_needed, helper, HELPER_SPIN_MICROSECONDS):
            deadline = now() + 1e-6 * HELPER_AWAKE_MICROSECONDS
            while not is_needed(helper) and now() < deadline:
                sched_yield()
            sleep_until(is_needed, helper)
        if atomic_load(&pool.closing):
            break
        if atomic_load(&pool.unclaimed) > 1:
            recruit(pool, helper.number)
        do_block(pool, helper.number)
    PyThread_release_lock(helper.exited)


cdef inline void open_job(Pool* pool, Py_ssize_t blocks) noexcept nogil:
    """Offer all blocks but the first, once `task` and `context` are set."""
    pool.blocks, pool.unfinished = blocks, blocks - 1
    exchange(&pool.unclaimed, blocks - 1)
    recruit(pool, 0)


cdef inline void close_job(Pool* pool) noexcept nogil:
    """Drop any blocks not begun, and wait for the rest."""
    if atomic_load(&pool.unclaimed):
        fetch_add(&pool.unfinished, -exchange(&pool.unclaimed, 0))
    if not spin_until(is_job_done, pool.workers, CALLER_SPIN_MICROSECONDS):
        sleep_until(is_job_done, pool.workers)


cdef inline void close_pool(Pool* pool) noexcept nogil:
    """End the helpers, and wait until none can touch the pool."""
    cdef Worker* worker
    cdef int number, count = 1
    if exchange(&pool.closing, 1):
        return
    for number in range(1, pool.size):
        wake(pool.workers + number)
    # Once a helper has exited, it is known whether it started the next.
    while count < pool.size and pool.workers[count].running:
        worker = pool.workers + count
        if not spin_until(has_exited, worker, CALLER_SPIN_MICROSECONDS):
            PyThread_acquire_lock(worker.exited, WAIT_LOCK)
        count += 1
    for number in range(min(count + 1, pool.size)):
        worker = pool.workers + number
        if worker.wakeup != NULL:
            PyThread_free_lock(worker.wakeup)
        if worker.exited != NULL:
            PyThread_free_lock(worker.exited)
