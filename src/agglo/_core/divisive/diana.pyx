"""DIANA: divide each cluster by growing a splinter group (Kaufman and Rousseeuw 1990).

A cluster is a contiguous range of `Member`s. After a split, each member knows its total
distance to its own side. So a cluster that has lost only a few members need not be
measured again. Otherwise a long series of unbalanced splits would take cubic time.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from agglo._core.distance.source cimport Source
from agglo._core.runtime.buffers cimport Buffers
from agglo._core.runtime.threads cimport Team

import numpy as np

cdef enum:
    BAND = 32  # rows in a block
    SMALL = 64  # clusters this small are always measured again


cdef struct Member:
    Py_ssize_t point
    # Total distances to the old group and to the splinter group.
    double to_old, to_new
    double eccentricity  # or an upper bound: no member is farther from it
    bint moved


cdef struct Cluster:
    Py_ssize_t start, size
    # The size and diameter of the ancestor whose totals were last computed in full.
    Py_ssize_t measured_size
    double measured_diameter


cdef struct Job:
    void* source
    double* square
    Py_ssize_t n
    Member* members  # of the current cluster
    Py_ssize_t size


cdef void fill_row(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    (<Source>job.source).fill(block, 0, job.n, job.square + block * job.n)


cdef inline double measure(const Job* job, Member* member) noexcept nogil:
    """Set a member's eccentricity, and return its total distance to the others."""
    cdef const double* row = job.square + member.point * job.n
    cdef double distance, total = 0, eccentricity = 0
    cdef Py_ssize_t j
    for j in range(job.size):
        distance = row[job.members[j].point]
        total += distance
        eccentricity = max(eccentricity, distance)
    member.eccentricity = eccentricity
    return total


cdef void measure_band(void* context, Py_ssize_t block, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Member* member
    for member in job.members[block * BAND:min((block + 1) * BAND, job.size)]:
        member.to_old = measure(job, member)


cdef double find_diameter(Job* job, Team team) except -1 nogil:
    """Measure only the members whose eccentricity could beat the best so far."""
    cdef Member* member
    cdef Member* widest = job.members
    for member in job.members[:job.size]:
        if member.eccentricity > widest.eccentricity:
            widest = member
    measure(job, widest)
    cdef double diameter = widest.eccentricity
    for member in job.members[:job.size]:
        if member.eccentricity > diameter:
            measure(job, member)
            diameter = max(diameter, member.eccentricity)
            team.poll()
    return diameter


cdef double survey(Job* job, Cluster* cluster, Team team) except -1 nogil:
    """Bring the members' totals up to date, and return the cluster's diameter."""
    cdef double diameter
    if SMALL < job.size and 2 * job.size > cluster.measured_size:
        diameter = find_diameter(job, team)
        # Totals that once held far greater distances have lost their last digits.
        # Up to 16 times the diameter, that is four bits.
        if diameter == 0 or 16 * diameter > cluster.measured_diameter:
            return diameter
    team.run(measure_band, job, (job.size + BAND - 1) // BAND)
    cluster.measured_size = job.size
    cluster.measured_diameter = diameter = find_diameter(job, team)
    return diameter


cdef Py_ssize_t grow_splinter(Job* job, Team team) except -1 nogil:
    """Mark the splinter group, and return its size. The first member wins a tie."""
    cdef Member* member
    cdef Member* leaver = job.members
    cdef const double* row
    cdef double gain, best
    cdef Py_ssize_t moved = 0
    for member in job.members[:job.size]:
        member.to_new, member.moved = 0, False
        if member.to_old > leaver.to_old:
            leaver = member
    while leaver:
        row, leaver.moved = job.square + leaver.point * job.n, True
        moved += 1
        leaver, best = NULL, 0 if moved + 1 < job.size else INFINITY
        for member in job.members[:job.size]:
            member.to_old -= row[member.point]
            member.to_new += row[member.point]
            gain = member.to_old / (job.size - moved - 1) - member.to_new / moved
            if gain > best and not member.moved:
                leaver, best = member, gain
        team.poll()
    return moved


cdef void separate(Job* job, Member* spare) noexcept nogil:
    """Put the splinter group after the rest, keeping each in order."""
    cdef Member* member
    cdef Py_ssize_t stayed = 0, moved = 0
    for member in job.members[:job.size]:
        if member.moved:
            member.to_old = member.to_new
            spare[moved] = member[0]
            moved += 1
        else:
            job.members[stayed] = member[0]
            stayed += 1
    memcpy(job.members + stayed, spare, moved * sizeof(Member))


def split_all(Source source, Team team):
    """Return rows (a, b, diameter, 0), each after those of its two parts."""
    cdef Buffers buffers = Buffers()
    cdef Py_ssize_t i, row, moved, kept, waiting = 1, n = source.n
    cdef Member* members = <Member*>buffers.take(2 * n, sizeof(Member))
    cdef Cluster* stack = <Cluster*>buffers.take(n, sizeof(Cluster))
    cdef Job job = Job(<void*>source, buffers.reals(n * n), n, members, n)
    cdef Cluster cluster
    cdef double diameter, pairs_left = <double>n * n
    merges = np.zeros((n - 1, 4))
    cdef double[:, ::1] out = merges
    with nogil:
        team.run(fill_row, &job, n)
        for i in range(n):
            members[i].point = i
        stack[0] = Cluster(0, n, 2 * n, 0)
        for row in range(n - 2, -1, -1):
            waiting -= 1
            cluster = stack[waiting]
            job.members, job.size = members + cluster.start, cluster.size
            diameter = survey(&job, &cluster, team)
            moved = grow_splinter(&job, team)
            separate(&job, members + n)
            kept = job.size - moved
            out[row, 0], out[row, 1] = job.members[0].point, job.members[kept].point
            out[row, 2] = diameter
            for i in range(2):
                cluster.size = moved if i else kept
                stack[waiting] = cluster
                waiting += cluster.size > 1
                cluster.start += kept
            pairs_left -= 2.0 * kept * moved
            team.done = 1 - pairs_left / n / n
    return merges
