"""Cells as counts of questions, and the tests on them that the deciding rules are made of.

The question is the unit. Its samples in one cell are averaged, and cells that hold it are correlated.
Leading axes hold many studies at once, so one rule serves a verdict, a power estimate and a benchmark.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, chdtrc, ndtr

from harness.outcomes import Values
from harness.types import Tier

HELD = "held"  # 1 where the cell has the question
_TINY = 1e-12


class Source(NamedTuple):
    """Cells of one source share their first answers; cells of one task share their questions."""

    model: str
    task: str
    tier: Tier | None = None


class Steps(NamedTuple):
    """One cell's part in a tally: a value for each row, under each name."""

    source: Source
    ids: Sequence[str]
    values: Mapping[str, ArrayLike]
    largest: float = 1  # that a step can be


@dataclass(frozen=True, eq=False)
class Mean:
    """The mean of a step in each cell."""

    steps: Values
    value: Values
    padding: Values  # one more row with the largest step, so that no flips is not certainty
    variance: Values  # of the mean, padding included

    @property
    def sign(self) -> Values:
        return np.where(self.value < 0, -1.0, 1.0)

    @property
    def low(self) -> Values:
        """Estimates abs(mean) and errs low: the sign of half the rows times the mean of the other half."""
        error = np.sqrt(self.variance)
        t = self.value / error
        return np.asarray(self.value * (2 * ndtr(t) - 1) - 2 * error * density(t))


Term = tuple[Values, Mean]  # a mean, and its coefficient in each cell


@dataclass(frozen=True, eq=False)
class Tally:
    """Questions that fared alike in every cell are one pattern."""

    sources: Sequence[Source]
    steps: Mapping[str, Values]  # [cell, pattern]; 0 where the cell lacks the question
    counts: Values  # [..., pattern]
    largest: Values  # [cell]

    @classmethod
    def of(cls, cells: Sequence[Steps]) -> Self:
        names = [HELD, *cells[0].values]
        blocks, counts = [], []
        for task in dict.fromkeys(cell.source.task for cell in cells):
            members = [index for index, cell in enumerate(cells) if cell.source.task == task]
            patterns = _patterns([cells[index] for index in members])
            block = np.zeros((len(patterns), len(cells), len(names)))
            block[:, members] = np.frombuffer(b"".join(patterns)).reshape(-1, len(members), len(names))
            blocks.append(block)
            counts += list(patterns.values())
        steps = dict(zip(names, np.concatenate(blocks).T.copy(), strict=True))
        largest = np.array([cell.largest for cell in cells], dtype=float)
        return cls([cell.source for cell in cells], steps, np.array(counts, dtype=float), largest)

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def n(self) -> Values:
        return np.maximum(self.total(HELD), 1)

    @cached_property
    def by_source(self) -> Values:
        """[source, cell]: averages the cells of each source."""
        same = np.array([[each == source for each in self.sources] for source in dict.fromkeys(self.sources)])
        return np.asarray(same / same.sum(axis=1, keepdims=True))

    def total(self, steps: str | Values) -> Values:
        return np.asarray(self.counts @ (self.steps[steps] if isinstance(steps, str) else steps).T)

    def mean(self, name: str, *, times: float = 1, largest: float = 1) -> Mean:
        steps = times * self.steps[name]
        value, padding = self.total(steps) / self.n, (times * largest * self.largest / self.n) ** 2
        return Mean(steps, value, padding, (self.total(steps**2) / self.n - value**2) / self.n + padding)

    def covariance(self, first: Mean, second: Mean) -> Values:
        return (self.total(first.steps * second.steps) / self.n - first.value * second.value) / self.n

    def variances(self, *terms: Term) -> Values:
        """Of the sum of the terms, in each cell."""
        return self._spread(terms) + sum(weight**2 * mean.padding for weight, mean in terms)

    def error(self, *terms: Term) -> Values:
        """The standard error of that sum over all cells. Shared questions can widen it, never narrow it."""
        by_pattern = sum(
            (weight / self.n) @ mean.steps - (weight * mean.value / self.n) @ self.steps[HELD]
            for weight, mean in terms
        )
        together, apart = (self.counts * by_pattern**2).sum(axis=-1), self._spread(terms).sum(axis=-1)
        widening = np.maximum(together / np.maximum(apart, _TINY), 1)
        return np.asarray(np.sqrt(np.maximum(self.variances(*terms).sum(axis=-1) * widening, _TINY**2)))

    def reach(self, weight: Values, mean: Mean, z: float, step: float = 1) -> Values:
        """How far the weighted sum may be from the truth, on a side where rare steps could have been missed.

        As in Wilson's interval, the variance is taken at the bound. A missed step may be one that every cell
        with that question takes.
        """
        shared = (self.counts * ((np.abs(weight) / self.n) @ self.steps[HELD]) ** 2).sum(axis=-1)
        half = z**2 * step * shared / np.maximum(np.abs(weight).sum(axis=-1), _TINY) / 2
        return np.asarray(half + np.hypot(half, z * self.error((weight, mean))))

    def _spread(self, terms: Sequence[Term]) -> Values:
        pairs = product(terms, repeat=2)
        return np.asarray(sum(x * y * self.covariance(first, second) for (x, first), (y, second) in pairs))

    def z(self, name: str, margin: float) -> Values:
        """Each cell's score statistic for the mean of a step, against `margin`."""
        steps = self.steps[name] / self.largest[:, None]
        up, down = self.total(np.maximum(steps, 0)), self.total(np.maximum(-steps, 0))
        return score_z(up, down, self.n, margin / self.largest)

    def at_least(self, cells: int, p: Values, *names: str) -> Values:
        """The p-value that `cells` or more have what each one's `p` tests (Benjamini and Heller, 2008).

        Fisher's method combines all but the `cells` - 1 smallest. Brown's correction, with Kost and
        McDermott's polynomial, allows for the correlation of the named steps over shared questions.
        """
        kept = p.argsort(axis=-1, kind="stable").argsort(axis=-1) >= cells - 1
        freedom = 2 * (len(self) - cells + 1)
        fisher = -2 * (np.log(np.maximum(p, 1e-300)) * kept).sum(axis=-1)
        first, second = np.nonzero(np.triu(self.steps[HELD] @ self.steps[HELD].T, 1))
        r = np.max([self._correlation(name, first, second) for name in names], axis=0).clip(0, 1)
        shared = (3.263 * r + 0.710 * r**2 + 0.027 * r**3) * kept[..., first] * kept[..., second]
        scale = 1 + shared.sum(axis=-1) / freedom
        return np.asarray(chdtrc(freedom / scale, fisher / scale))

    def _correlation(self, name: str, first: ArrayLike, second: ArrayLike) -> Values:
        mean, held, (i, j) = self.mean(name), self.steps[HELD], np.asarray([first, second])
        x, y, x_mean, y_mean = mean.steps[i], mean.steps[j], mean.value[..., i], mean.value[..., j]
        products = self.total(x * y) - x_mean * self.total(held[i] * y) - y_mean * self.total(x * held[j])
        products += x_mean * y_mean * self.total(held[i] * held[j])
        squares = (mean.variance - mean.padding) * self.n**2
        seen = products / np.sqrt(np.maximum(squares[..., i] * squares[..., j], _TINY))
        # Two cells where nothing varied may be alike on every question that they share.
        most = self.total(held[i] * held[j]) / np.sqrt(self.n[..., i] * self.n[..., j])
        return np.where(squares[..., i] + squares[..., j] > 1e-9, seen, most)

    def redrawn(self, times: float, studies: int, rng: np.random.Generator) -> Self:
        """Studies with `times` as many questions, which fare as these did."""
        return replace(self, counts=redraw(self.counts, times, studies, rng))

    def repeated(self, times: int) -> Self:
        """The same models on `times` as many tasks."""
        sources = [
            each._replace(task=f"{each.task}/{copy}") for copy in range(times) for each in self.sources
        ]
        steps = {name: np.kron(np.eye(times), each).astype(float) for name, each in self.steps.items()}
        return type(self)(sources, steps, np.tile(self.counts, times), np.tile(self.largest, times))


def by_question(ids: Sequence[str], values: Iterable[ArrayLike]) -> tuple[list[str], Values]:
    """The distinct ids, and the mean of each value over their samples: [value, question]."""
    place: dict[str, int] = {}
    rows = np.array([place.setdefault(id_, len(place)) for id_ in ids], dtype=np.intp)
    sums = [np.bincount(rows, np.asarray(each, dtype=float)) for each in values]
    return list(place), np.array(sums) / np.bincount(rows)


def _patterns(cells: Sequence[Steps]) -> dict[bytes, int]:
    """How many of a task's questions have each table of [cell, name], in an order that no shuffle changes."""
    place = {id_: at for at, id_ in enumerate(dict.fromkeys(id_ for cell in cells for id_ in cell.ids))}
    table = np.zeros((len(place), len(cells), 1 + len(cells[0].values)))
    for index, cell in enumerate(cells):
        ids, means = by_question(cell.ids, [np.ones(len(cell.ids)), *cell.values.values()])
        table[[place[id_] for id_ in ids], index] = means.T
    return dict(sorted(Counter(each.tobytes() for each in table).items()))


def redraw(counts: Values, times: float, studies: int, rng: np.random.Generator) -> Values:
    return np.asarray(rng.poisson(times * counts, (studies, len(counts))), dtype=float)


def density(z: Values) -> Values:
    return np.asarray(np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def score_z(up: Values, down: Values, n: Values, margin: Values | float) -> Values:
    """Tango's score statistic for (up - down) / n against `margin`, with half a row of continuity."""
    linear = (2 * n - up + down) * margin - up - down
    root = np.sqrt(np.maximum(linear**2 + 8 * n * down * margin * (1 - margin), 0))
    variance = (root - linear) / 2 + n * margin * (1 - margin)  # at the likeliest rates that give the margin
    excess = up - down - n * margin
    return np.asarray((excess - excess.clip(-0.5, 0.5)) / np.sqrt(np.maximum(variance, _TINY)))


def p_over(hits: Values, n: Values, rate: float) -> Values:
    """The exact binomial test that a rate is over `rate`. Counts may be fractions, from averaged samples."""
    return np.where(hits > 0, betainc(np.maximum(hits, _TINY), np.maximum(n - hits, 0) + 1, rate), 1.0)


def p_under(hits: Values, n: Values, rate: float) -> Values:
    return p_over(n - hits, n, 1 - rate)
