"""The threads of one call, with its Ctrl-C checks and its progress reports.

`Team.run` shares the blocks of a job among the caller and its helpers. The caller
takes any block that no helper has started, so a busy core slows a job but does
not stall it. Helpers start with the first job and end with the call, which
leaves nothing for a fork to break.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport NOWAIT_LOCK, WAIT_LOCK
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from agglo._core.runtime.atomics cimport (
    atomic_load,
    compare_and_swap,
    exchange,
    fetch_add,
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

cdef double POLL_SECONDS = 0.03
# An idle helper spins, then offers its core to others, then sleeps.
cdef int SPINS = 40000
cdef double AWAKE_SECONDS = 0.001
# How often a hand-over is timed, and how long a helper is then waited for.
cdef double TIMING_SECONDS = 0.01, PATIENT_SECONDS = 0.0002


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef inline bint do_block(Board* board, int worker) noexcept nogil:
    """Claim and do one block; False if none is left."""
    cdef Py_ssize_t left = atomic_load(&board.unclaimed)
    while left > 0:
        if compare_and_swap(&board.unclaimed, left, left - 1):
            # The job cannot change until this block is counted as finished.
            board.task(board.context, board.blocks - left, worker)
            fetch_add(&board.finished, 1)
            return True
        left = atomic_load(&board.unclaimed)
    return False


cdef inline bint is_wanted(Board* board) noexcept nogil:
    return atomic_load(&board.unclaimed) > 0 or atomic_load(&board.closing)


cdef inline void wake(Board* board) noexcept nogil:
    """Ring for one sleeper, unless the alarm is ringing already."""
    if atomic_load(&board.asleep) and compare_and_swap(&board.ringing, 0, 1):
        PyThread_release_lock(board.alarm)


cdef void wait_for_work(Board* board) noexcept nogil:
    cdef int _
    for _ in range(SPINS):
        if is_wanted(board):
            return
    cdef double bedtime = now() + AWAKE_SECONDS
    while now() < bedtime:
        if is_wanted(board):
            return
        sched_yield()
    fetch_add(&board.asleep, 1)
    if not is_wanted(board):
        PyThread_acquire_lock(board.alarm, WAIT_LOCK)
        exchange(&board.ringing, 0)
    fetch_add(&board.asleep, -1)
    wake(board)


cdef void help_out(void* address) noexcept nogil:
    cdef Board* board = <Board*>address
    cdef int worker = 1 + fetch_add(&board.hired, 1)
    while not atomic_load(&board.closing):
        if not do_block(board, worker):
            wait_for_work(board)
    fetch_add(&board.present, -1)


cdef inline void wait_until(Py_ssize_t* counter, Py_ssize_t value) noexcept nogil:
    cdef int spins = 0
    while atomic_load(counter) != value:
        if spins < SPINS:
            spins += 1
        else:
            sched_yield()


cdef void await_helper(void* address, Py_ssize_t block, int worker) noexcept nogil:
    cdef double deadline = now() + PATIENT_SECONDS
    while block == 0 and atomic_load(&(<Board*>address).finished) == 1:
        if now() > deadline:
            break


cdef void call_python(void* context, Py_ssize_t block, int worker) noexcept nogil:
    with gil:
        function, errors = <tuple>context
        try:
            if not errors:
                function(block)
        except BaseException as error:
            errors.append(error)


cdef class Team:
    """Up to `size` threads, the caller included. Use it in a `with` statement.

    `bar` is None, or has `show(done, seconds)` and `close()`.
    """

    def __cinit__(self, int size=1, bar=None):
        self.size = max(size, 1)
        self.bar = bar
        self.began = self.polled = now()

    def __dealloc__(self):
        dismiss(&self.board)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with nogil:
            dismiss(&self.board)
        if self.bar is not None:
            self.bar.close()

    def report(self, double done):
        """Record progress from Python."""
        self.done = done
        self.poll()

    def each(self, function, Py_ssize_t count):
        """Share out the calls function(0) to function(count - 1).

        That pays only if they release the GIL. The first error stops the rest.
        """
        errors = []
        cdef tuple job = (function, errors)
        with nogil:
            self.run(call_python, <void*>job, count)
        if errors:
            raise errors[0]

    cdef void hire(self) noexcept nogil:
        cdef int _
        self.started = True
        self.board.alarm = PyThread_allocate_lock()
        if self.board.alarm == NULL:
            return
        PyThread_acquire_lock(self.board.alarm, NOWAIT_LOCK)
        for _ in range(self.size - 1):
            # If the system has no thread to give, the others do its share.
            if PyThread_start_new_thread(help_out, &self.board) != <unsigned long>-1:
                fetch_add(&self.board.present, 1)

    cdef int run(self, Task task, void* context, Py_ssize_t blocks) except -1 nogil:
        """Call `task` for each block, and return when all are done.

        Ctrl-C is seen between blocks, so keep each under about 20 ms. A job of one
        block costs nothing; ask `worth` before sharing one of a few microseconds.
        """
        cdef Board* board = &self.board
        cdef Py_ssize_t block
        if blocks == 1:
            task(context, 0, 0)
            return 0
        if self.size == 1 or blocks < 1:
            for block in range(blocks):
                task(context, block, 0)
                self.poll()
            return 0
        if not self.started:
            self.hire()
        board.task, board.context, board.blocks = task, context, blocks
        # The caller always does block 0, whose data then stays in its cache.
        board.finished = 1
        exchange(&board.unclaimed, blocks - 1)
        wake(board)
        task(context, 0, 0)
        try:
            self.poll()
            while do_block(board, 0):
                self.poll()
        finally:
            # After an interrupt, drop the blocks not begun and wait for the rest.
            wait_until(&board.finished, blocks - exchange(&board.unclaimed, 0))
        return 0

    cdef int worth(self, double nanoseconds) except -1 nogil:
        """Count the threads that a short job is worth. No result may depend on it.

        A hand-over takes several times longer if the cores have no cache in common,
        and so does moving the job's data. So it is timed, now and then.
        """
        cdef int count = 1
        if self.size == 1 or nanoseconds < 2500:
            return 1
        if now() - self.timed > TIMING_SECONDS:
            self.time_handover()
        while count < self.size and nanoseconds > 12 * self.handover * count * count:
            count += 1
        return count

    cdef int time_handover(self) except -1 nogil:
        cdef int attempt
        cdef double start, least = 1
        for attempt in range(5):
            start = now()
            self.run(await_helper, &self.board, 2)
            self.timed = now()
            least = min(self.timed - start, least)
            if attempt and least > PATIENT_SECONDS:  # the other cores are busy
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


cdef void dismiss(Board* board) noexcept nogil:
    if board.alarm != NULL:
        exchange(&board.closing, 1)
        while atomic_load(&board.present):
            wake(board)
            sched_yield()
        PyThread_free_lock(board.alarm)
        board.alarm = NULL
