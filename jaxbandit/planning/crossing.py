"""Finding the horizon from which the error stays under a target.

The error need not fall steadily. It can start low and rise, while a rare outcome that would mislead the mechanism
has not had time to turn up; and where one draw can decide, it falls in the teeth of a saw.

A horizon here is a whole number of the units of the curve's axis: rounds, or small amounts of money.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jaxbandit.estimate.measures.errors import WIDTH_OF_95
from jaxbandit.planning.curve import FEWEST_TRIALS, Curve, Point

Column = Literal["low", "error", "high"]

# Counting this many errors gives an error to within a quarter, which is enough to steer by.
_ROUGH_EFFORT = 60
# So few trials are enough to show that an error is far from the target.
_GLANCE_TRIALS = 600
# Between horizons no further apart than this, the log of a smooth error is as good as straight.
_NEAR = 1.15
# A walk that checks that the error stays low takes steps of this factor where that is close to the target.
_ROUGH_STEP = 1.2
# The horizons tried within one tooth of a saw: to see whether the error is jagged, and then to measure how much.
_SAW_POINTS = 4, 12
# Points share their trials, so the variance of a smooth error about its line is less than this share of their noise.
_SMOOTH = 0.5
# Steps of the golden ratio cannot fall in time with the teeth.
_GOLDEN = 0.618034
# Up to this many sweeps over the arms, the error is a staircase and cannot be interpolated.
_FEW_SWEEPS = 20
# Even there, an answer is wanted only to within this factor. A budget may have thousands of units in one sweep.
_ADJACENT = 1.01
# About so many pulls of an arm give a rare, large draw its chance to mislead a trial.
_USUAL_PULLS = 1000


class Crossing(NamedTuple):
    """`horizon` is None if the target was not reached, and `high` if the error was never surely under it."""

    horizon: int | None
    low: int | None
    high: int | None
    note: str = ""


@dataclass
class Search:
    curve: Curve
    least: int
    most: int
    impatient: bool  # whether to give up where even a rough try is slow

    def __post_init__(self) -> None:
        self.target, self.sweep, self.in_words = self.curve.target, self.curve.axis.sweep, self.curve.axis.in_words
        while self.least < self.most and not self.curve.can_resolve(self.least):
            self.least = min(2 * self.least, self.most)
        self.note = ""
        self.medium_effort = self.fine_effort = float(_ROUGH_EFFORT)

    def rough(self, start: int = 0) -> int | None:
        """The crossing to within about a seventh, by doubling and then bisecting. An earlier one counts as `start`."""
        short = long = max(start, self.least)
        while True:
            while not self._is_enough(long):
                if (longer := self._longer(long)) is None:
                    return None
                short, long = long, longer
            if (relapse := self._relapse(long)) is None:
                break
            short = long = relapse
        return self._bisect(short, long)

    def stays_low_from(self, horizon: int) -> bool:
        return self._is_enough(horizon) and self._relapse(horizon) is None

    def earliest(self, known: int) -> int:
        """The rough crossing if it is clearly before `known`, or else `known`. The first step back is a short one."""
        long, short = known, math.floor(known / _NEAR)
        while long > self.least and self._is_enough(short := max(short, self.least)):
            long, short = short, short // 2
        return known if long == known else self._bisect(max(short, self.least), long)

    def glance(self, horizon: int) -> Point:
        return self.curve.at(horizon, _GLANCE_TRIALS * self.target)

    def fine(self, precision: float) -> Crossing:
        """The crossing, with the error near the answer measured to a relative `precision`."""
        while (start := self.rough()) is None:
            # A closer look at the last horizon may yet show that it is enough.
            seen = self.curve.points[-1]
            last = self.curve.at(seen.horizon, FEWEST_TRIALS * self.target)
            if last.error > self.target or last is seen:
                return self._not_reached(last)
        fine = self.fine_effort = max((WIDTH_OF_95 / 2 / precision) ** 2 * (1 - self.target), _ROUGH_EFFORT)
        medium = self.medium_effort = max(fine / 4, _ROUGH_EFFORT)
        while relapse := self._walk(start, 2 * start, medium, least_step=min(1 + 2 * precision, _ROUGH_STEP)):
            start = relapse
        self._sharpen(medium, medium)
        clear_of_teeth, is_jagged = self._scan_teeth(medium, precision)
        self._sharpen(medium, fine)
        low, horizon, high = self._crossing("low"), self._crossing("error"), self._crossing("high")
        if horizon is None:
            return self._not_reached(self.curve.points[-1])
        if is_jagged and (surely_above := self._around("low")[0]):
            low = surely_above.horizon  # A tooth may end just after it, so nothing can be interpolated.
        # An unfinished sweep over the arms may help or harm, so each end of the interval allows for one.
        low, high = low and max(self.least, low - self.sweep), high and max(high, clear_of_teeth) + self.sweep
        used = [point for point in self.curve.points if point.horizon >= horizon / _NEAR]
        if any(point.hurried and point.horizon <= horizon * _NEAR for point in used):
            self.note = self.note or "the interval is wider than asked, to save time"
        if not all(point.reliable for point in used):
            self.note = "uncertain: the importance weights could not be trusted"
        return Crossing(horizon, low, high, self.note)

    def _longer(self, horizon: int) -> int | None:
        """Twice the horizon, or less of a step if that would be too slow."""
        steps = (min(math.ceil(horizon * factor), self.most) for factor in (2, _ROUGH_STEP))
        return next((longer for longer in steps if self._may_try(longer, after=horizon)), None)

    def _may_try(self, horizon: int, after: int) -> bool:
        return horizon > after and not (self.impatient and self.curve.affordable(horizon) < FEWEST_TRIALS)

    def _is_enough(self, horizon: int) -> bool:
        glance = self.glance(horizon)
        is_unclear = glance.low <= self.target <= glance.high
        return (self.curve.at(horizon, _ROUGH_EFFORT) if is_unclear else glance).error <= self.target

    def _bisect(self, short: int, long: int) -> int:
        """Between a horizon that is too short and one that is enough: one that is enough, with little to spare."""
        while long > max(_NEAR * short, short + 1):
            middle = round(math.sqrt(short * long))
            short, long = (short, middle) if self._is_enough(middle) else (middle, long)
        return long

    def _relapse(self, start: int) -> int | None:
        """A later horizon at which the error is above the target again, among those where one draw could decide."""
        if start >= (settled := 2 * self._outweighing_horizon()):
            return None
        relapse = self._walk(start, settled, _ROUGH_EFFORT, least_step=_ROUGH_STEP)
        if relapse is None and self.most < settled:
            self.note = f"a rare draw could raise the error again after {self.in_words(self.most)}, the most tried"
        return relapse

    def _not_reached(self, last: Point) -> Crossing:
        note = f"not reached: the error is still {last.error:.2g} at {self.in_words(last.horizon)}"
        if last.horizon < self.most and self.impatient:
            note += f"; longer trials are slow, so give max_{self.curve.axis.kind} to go on"
        return Crossing(None, last.horizon, None, note)

    def _outweighing_horizon(self) -> float:
        """The horizon in which the best arm's lead grows by as much as one draw can take off it, if arms take turns."""
        problem = self.curve.problem
        reward, cost, best = problem.reward, problem.cost, problem.ratios.argmax()
        wrong = ~problem.correct(self.curve.measure.tolerance)
        # A law with no bound is taken to end where its draws become too rare to move an error as large as the target.
        (least, most), (_, dearest) = (law.extremes(_USUAL_PULLS / self.target) for law in (reward, cost))
        with np.errstate(divide="ignore", invalid="ignore"):
            # This is the most that one draw moves a sum, in units of what a usual pull adds at the stake.
            jackpot, setback = np.array([most - reward.mean, reward.mean - least]) / (problem.stake * cost.mean)
            bills = dearest / cost.mean - 1
            # A large cost draws a ratio towards 0, which harms a best arm above 0 and flatters a rival below it.
            bills = np.fmax(bills[best] * (problem.ratios[best] > 0), bills * (problem.ratios < 0))
            leverage = np.fmax(abs(problem.ratios[best]) / problem.stake, 1)
            swing = np.fmax(np.fmax(jackpot, bills * leverage), np.fmax(setback[best], 1))
            # By Chebyshev's inequality, draws that large may be too rare to matter before then.
            variance = problem.ratio_variances(problem.ratios[best], problem.stake)
            pulls = np.fmin(swing / problem.losses, (variance + variance[best]) / problem.losses**2 / self.target)
        return self.sweep * float(pulls[wrong].max(initial=0))

    def _walk(self, start: int, end: float, effort: float, least_step: float) -> int | None:
        """The first horizon after `start`, on the way to `end`, at which the error is above the target again. The
        nearer the error is to the target, the shorter the steps."""
        point = self._look(start, effort)
        while point.horizon < min(end, self.most):
            distance = max(self.target / point.high, point.low / self.target) if point.reliable else math.inf
            horizon = min(math.ceil(point.horizon * np.clip(distance**0.25, least_step, 2)), self.most)
            if not (self._may_try(horizon, after=point.horizon) and self.curve.can_measure(horizon)):
                self.note = f"it was too slow to check that the error stays low after {self.in_words(point.horizon)}"
                return None
            if (point := self._look(horizon, effort)).error > self.target:
                return horizon
        return None

    def _look(self, horizon: int, effort: float) -> Point:
        """The error at a horizon: roughly, and then with the full `effort` if it may be near the target."""
        point = self.curve.at(horizon, _ROUGH_EFFORT)
        is_near = point.high > self.target / 2 and point.low < 2 * self.target
        return self.curve.at(horizon, effort) if is_near and point.reliable else point

    def _scan_teeth(self, effort: float, precision: float) -> tuple[int, bool]:
        """Where the tips of the error's teeth fall under the target, or 0 if it can have none that matter; and
        whether they stand out from the noise."""
        centre = self._crossing("error")
        # A tooth is one draw's worth of evidence, which it takes this long to make up for.
        if centre is None or (reach := min(self._outweighing_horizon(), centre / 2)) < precision * centre:
            return 0, False
        for count in _SAW_POINTS:
            for share in np.arange(1, count + 1) * _GOLDEN % 1:
                self._look(min(round(centre + share * reach), self.most), effort)
            near = [one for one in self.curve.points if one.horizon >= centre and one.effort >= effort and one.low > 0]
            if len(near) < 4:
                continue
            horizons = np.array([point.horizon for point in near])
            low, error, high = np.log([(one.low, one.error, one.high) for one in near]).T - math.log(self.target)
            slope, intercept = np.polyfit(horizons, error, 1)
            scatter, noise = np.var(error - slope * horizons, ddof=2), np.mean(((high - low) / WIDTH_OF_95) ** 2)
            if scatter < noise * _SMOOTH:
                break
        if len(near) < 4:
            return 0, False
        # The tips of a saw lie about two standard deviations above its middle. Noise that the points share adds
        # nothing to their scatter, but leaves that middle unsure.
        unsure = scatter if scatter < noise * _SMOOTH else scatter + noise
        tips = -(intercept + 2 * math.sqrt(unsure)) / slope if slope < 0 else math.inf
        return math.ceil(min(tips, centre + 2 * reach, self.most)), bool(scatter > noise)

    def _sharpen(self, medium: float, fine: float) -> None:
        while wanted := self._blurred(medium, fine):
            self.curve.at(*wanted)

    def _blurred(self, medium: float, fine: float) -> tuple[int, float] | None:
        """A horizon and an effort that would sharpen the answer or its interval."""
        column: Column
        for column in ("error", "low", "high"):
            before, after = self._around(column)
            if before and after and after.horizon - before.horizon > self._widest_gap(before.horizon, column):
                return (before.horizon + after.horizon) // 2, medium
            for point in filter(None, (before, after)):
                matters = column == "error" or point.low < self.target < point.high
                if matters and point.effort < fine and not point.hurried:
                    return point.horizon, medium if point.effort < medium else fine
        return None

    def _widest_gap(self, horizon: int, column: Column) -> float:
        """How far the next point may lie, for a column to be interpolated between the two."""
        gap = horizon * (_NEAR - 1)
        if horizon < _FEW_SWEEPS * self.sweep:
            # The ends of the interval allow for a sweep anyway.
            gap = horizon * (_ADJACENT - 1) if column == "error" else min(gap, self.sweep)
        return max(gap, 1)

    def _around(self, column: Column) -> tuple[Point | None, Point | None]:
        """The last point at which a column is above the target, and the point after it."""
        points = self.curve.points
        if column == "high":  # The top of an unreliable point's interval would be above any rare target.
            points = [point for point in points if point.reliable or point.error > self.target]
        above = [place for place, point in enumerate(points) if self._is_above(point, column)]
        padded = [None, *points, None]
        place = above[-1] + 1 if above else 0
        return padded[place], padded[place + 1]

    def _is_above(self, point: Point, column: Column) -> bool:
        """A point that is still to be sharpened is judged by the top that its interval would then have. Otherwise
        every such point near the crossing would have to be sharpened, only to show that it lies under the target."""
        if column == "high" and point.effort >= self.medium_effort and not point.hurried:
            narrowing = math.sqrt(min(point.effort / self.fine_effort, 1))
            return point.error + (point.high - point.error) * narrowing > self.target
        return getattr(point, column) > self.target

    def _crossing(self, column: Column) -> int | None:
        """Where a column last falls to the target. Between two points, its log is taken to be straight."""
        before, after = self._around(column)
        if before is None or after is None:
            return after and after.horizon
        above, below = getattr(before, column), getattr(after, column)
        if below == 0:
            return before.horizon if column == "low" else after.horizon
        share = math.log(above / self.target) / math.log(above / below)
        return math.ceil(before.horizon + share * (after.horizon - before.horizon))
