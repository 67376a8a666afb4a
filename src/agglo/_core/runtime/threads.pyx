"""The threads of one call, with its Ctrl-C checks and its progress reports.

`Team.run` shares the blocks of a job among the caller and its helpers. The caller
takes any block that no helper has started, so a busy core slows a job but does
not stall it. Helpers start when a job needs them, and end with the call. So
no thread is left that a later fork could break.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from agglo._core.runtime.pool cimport (
    Pool,
    Worker,
    close_job,
    close_pool,
    do_block,
    is_job_done,
    now,
    open_job,
    spin_until,
)

cdef double POLL_SECONDS = 0.03
# A hand-over is the passing of a job to a helper. It is timed this often.
# BUSY_MICROSECONDS is a few times as long as waking a helper takes. A helper that
# answers more slowly has no free core.
cdef double TIMING_SECONDS = 0.01
cdef int BUSY_MICROSECONDS = 200
# Sharing a step costs about this many hand-overs for each thread, since its data must
# move between the caches too. A step below LEAST_SHARED_NANOSECONDS is never shared.
cdef double HANDOVERS_PER_THREAD = 12, LEAST_SHARED_NANOSECONDS = 2500
# Ctrl-C is stored under this index, so that it is raised instead of any error.
cdef object BEFORE_ALL = -1


cdef void await_helper(void* pool, Py_ssize_t block, int worker) noexcept nogil:
    if block == 0:
        spin_until(is_job_done, (<Pool*>pool).workers, BUSY_MICROSECONDS)


cdef void call_python(void* context, Py_ssize_t block, int worker) noexcept nogil:
    with gil:
        function, errors = <tuple>context
        try:
            if not errors or block < min(errors):
                function(block)
        except Exception as error:
            errors[block] = error
        except BaseException as interrupt:
            errors[BEFORE_ALL] = interrupt


@cython.no_gc_clear  # `memory` must outlive the helpers
cdef class Team:
    """Up to `size` threads, the caller included. Use it in a `with` statement.

    `bar` is None, or has `show(done, seconds)` and `close()`.
    """

    def __cinit__(self, int size=1, bar=None):
        cdef Pool* pool
        self.size = max(size, 1)
        self.bar = bar
        self.began = self.polled = now()
        if size > 1:
            self.memory = bytearray(sizeof(Pool) + size * sizeof(Worker))
            self.pool = pool = <Pool*><char*>self.memory
            pool.size, pool.workers = size, <Worker*>(pool + 1)
            pool.workers.pool = pool

    def __dealloc__(self):
        if self.pool != NULL:
            close_pool(<Pool*>self.pool)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.pool != NULL:
            with nogil:
                close_pool(<Pool*>self.pool)
        if self.bar is not None:
            self.bar.close()

    def report(self, double done):
        """Record progress from Python."""
        self.done = done
        self.poll()

    def each(self, function, Py_ssize_t count):
        """Share out the calls function(0) to function(count - 1).

        That saves time only if they release the GIL. An error stops the later calls.
        The error of the lowest index is raised, as it would be on one thread.
        """
        errors = {}
        cdef tuple job = (function, errors)
        with nogil:
            self.run(call_python, <void*>job, count)
        if errors:
            raise errors[min(errors)]

    cdef int run(self, Task task, void* context, Py_ssize_t blocks) except -1 nogil:
        """Call `task` for each block, and return when all are done.

        Ctrl-C is seen between blocks, so keep each under about 20 ms. A job of one
        block costs nothing; ask `worth` before sharing one of a few microseconds.
        """
        cdef Pool* pool = <Pool*>self.pool
        cdef Py_ssize_t block
        if blocks == 1:
            task(context, 0, 0)
            return 0
        if pool == NULL or blocks < 1 or pool.closing:
            for block in range(blocks):
                task(context, block, 0)
                self.poll()
            return 0
        pool.task, pool.context = task, context
        open_job(pool, blocks)
        # The caller always does block 0, whose data then stays in its cache.
        task(context, 0, 0)
        try:
            self.poll()
            while do_block(pool, 0):
                self.poll()
        finally:
            close_job(pool)
        return 0

    cdef int worth(self, double nanoseconds) except -1 nogil:
        """Count the threads that a short job is worth. No result may depend on it.

        A hand-over takes several times longer if the cores have no cache in common,
        and so does moving the job's data. So hand-overs are timed regularly.
        """
        cdef int count = 1
        if self.size == 1 or nanoseconds < LEAST_SHARED_NANOSECONDS:
            return 1
        if now() - self.timed > TIMING_SECONDS:
            self.time_handover()
        # One more thread saves about time / count², and must save more than it costs.
        cdef double cost = HANDOVERS_PER_THREAD * self.handover
        while count < self.size and nanoseconds > cost * count * count:
            count += 1
        return count

    cdef int time_handover(self) except -1 nogil:
        cdef int attempt
        cdef double start, least = 1
        for attempt in range(5):
            start = now()
            self.run(await_helper, self.pool, 2)
            self.timed = now()
            least = min(self.timed - start, least)
            if attempt and least > 1e-6 * BUSY_MICROSECONDS:
                break
        self.handover = 1e9 * least
        return 0

    cdef int poll(self) except -1 nogil:
        """Raise KeyboardInterrupt if asked to, and move the bar. Costs about 30 ns."""
        cdef double time = now()
        if time - self.polled > POLL_SECONDS:
            with gil:
                PyErr_CheckSignals()
                if self.bar is not None:
                    self.bar.show(self.done, time - self.began)
            self.polled = now()
        return 0
