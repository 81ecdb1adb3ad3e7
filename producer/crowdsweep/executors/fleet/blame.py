"""Tells a bad machine from a bad combination. It knows nothing of Redis."""

from collections import Counter, defaultdict
from collections.abc import Collection

ATTEMPTS = 3

# A worker is unfit once others have finished three combinations that it failed. Ten successes make up for one.
_PENALTY, _UNFIT_AT = 10, 30


class Blame:
    def __init__(self) -> None:
        # Their failures cost no attempts, and they are given no retries.
        self.unfit: set[str] = set()
        self._failed_on: defaultdict[int, list[str]] = defaultdict(list)
        self._failures: Counter[str] = Counter()
        self._penalties: Counter[str] = Counter()
        self._died: set[tuple[int, str]] = set()

    def fail(self, position: int, worker: str, died: bool = False) -> None:
        self._failed_on[position].append(worker)
        self._failures[worker] += 1
        if died:  # One death takes several tasks with it, and says little about the machine.
            self._died.add((position, worker))

    def succeed(self, position: int, worker: str) -> list[str]:
        """Returns the workers that this shows to be unfit."""
        self._penalties[worker] = max(0, self._penalties[worker] - 1)
        failed = set(self._failed_on.pop(position, ())) - self.unfit - {worker}
        if not self._penalties[worker]:
            self.unfit.discard(worker)
        if worker in self.unfit:  # Two workers could otherwise rule each other out, and leave none.
            return []
        blamed = [other for other in failed if (position, other) not in self._died]
        self._penalties.update(dict.fromkeys(blamed, _PENALTY))
        shown = [other for other in blamed if self._penalties[other] >= _UNFIT_AT]
        self.unfit.update(shown)
        return shown

    def attempts_left(self, position: int, fit: Collection[str]) -> int:
        """No worker has the last word alone, while there is another."""
        failed = [worker for worker in self._failed_on[position] if worker not in self.unfit]
        needs_second_opinion = len(set(failed)) == 1 and any(worker != failed[0] for worker in fit)
        return max(ATTEMPTS - len(failed), int(needs_second_opinion))

    def best_for(self, position: int, fit: Collection[str]) -> list[str]:
        """Of the workers that have failed this combination least, those that have failed least of all."""
        ranks = {worker: (self._failed_on[position].count(worker), self._failures[worker]) for worker in fit}
        best = min(ranks.values(), default=None)
        return [worker for worker, rank in ranks.items() if rank == best]
