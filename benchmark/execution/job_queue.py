"""Distribution of jobs over workers, such that each set of victims is trained as rarely as possible."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphtextack.benchmark.grid.job import Job


class JobQueue:
    """A thread-safe queue of `jobs`, grouped by their victim key.

    A worker caches the evaluation context of its last job, so each consumer takes the jobs of one group until
    that is empty. Once every group has a consumer, an idle consumer takes jobs from the largest group.
    """

    def __init__(self, jobs: Sequence[Job]) -> None:
        # Groups and jobs are popped from the end of their lists, so they are stored in reverse order.
        groups_by_key: dict[str, list[Job]] = {}
        for job in reversed(jobs):
            groups_by_key.setdefault(job.config.victim_key, []).append(job)
        self._groups = list(groups_by_key.values())
        self._unassigned_groups = list(self._groups)
        self._lock = threading.Lock()

    def consume_jobs(self) -> Iterator[Job]:
        """Remove and yield jobs for one consumer until the queue is empty."""
        group: list[Job] = []
        while True:
            with self._lock:
                if not group:
                    group = self._assign_group()
                if not group:
                    return
                job = group.pop()
            yield job

    def cancel_jobs(self) -> None:
        """Remove all jobs that no consumer has taken."""
        with self._lock:
            for group in self._groups:
                group.clear()

    def _assign_group(self) -> list[Job]:
        if self._unassigned_groups:
            return self._unassigned_groups.pop()
        return max(self._groups, key=len, default=[])
