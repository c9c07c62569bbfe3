"""Find the rules that say nothing, or little, beyond a more general one."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from parallel_arm.rules.batch import Rules
from parallel_arm.runtime.kernels import I32, U8, inline, kernel
from parallel_arm.runtime.kernels.machine import pulse
from parallel_arm.ttree.storage.index import ROOT, Index, child_of

# A frame: the next antecedent and consequent items, and the nodes reached without and with the
# consequent.
_LEFT, _RIGHT, _ALONE, _JOINT, _FRAME = range(5)
_ROUNDING = 1e-12


class _Rivals(NamedTuple):
    """For each rule, the counts of the most confident more general rule that has been seen."""

    counts: I32
    bases: I32
    margin: float
    """A rule that beats one of them by no more than this is marked, and looked at no further."""


def is_redundant(rules: Rules, index: Index) -> np.ndarray:
    """Mark each rule for which a smaller antecedent, not empty, is at least as confident."""
    counts, bases = np.zeros((2, rules.size), np.int32)
    return _outdone(rules, index, _Rivals(counts, bases, 0.0))


def improves(rules: Rules, index: Index, transactions: int, least: Fraction) -> np.ndarray:
    """Mark each rule whose confidence beats that of every smaller antecedent by `least`, above 0.

    The empty antecedent counts. Floating point decides, and integers settle the near ties.
    """
    bases = np.full(rules.size, transactions, np.int32)
    rivals = _Rivals(rules.consequent_counts.copy(), bases, float(least) * (1 - _ROUNDING))
    is_left = ~_outdone(rules, index, rivals)
    spare = rules.counts / rules.antecedent_counts - rivals.counts / bases - float(least)
    passes, near = spare >= 0, np.flatnonzero(np.abs(spare) <= _ROUNDING)
    both, a, rival, base = (
        counts[near].astype(object) for counts in (*rules.count_columns[:2], rivals.counts, bases)
    )
    passes[near] = (both * base - rival * a) * least.denominator >= a * base * least.numerator
    return passes & is_left


def _outdone(rules: Rules, index: Index, rivals: _Rivals) -> np.ndarray:
    marks = np.empty(rules.size, np.uint8)
    longest = int(np.diff(rules.antecedents.offsets).max(initial=0))
    _mark(rules, index, np.empty(_FRAME * (longest + 1), np.int32), rivals, marks)
    return marks.view(bool)


@inline
def _has_general_rule(rules: Rules, rule: int, index: Index, frames: I32, rivals: _Rivals) -> bool:
    """Walk the antecedent's subsets, the largest first, along the tree."""
    lefts, rights = rules.antecedents.items, rules.consequents.items
    start, first = rules.antecedents.offsets[rule], rules.consequents.offsets[rule]
    size = rules.antecedents.offsets[rule + 1] - start
    frames[_LEFT], frames[_RIGHT] = start + size - 1, rules.consequents.offsets[rule + 1] - 1
    frames[_ALONE] = frames[_JOINT] = ROOT
    level = 0
    while level >= 0:
        frame = _FRAME * level
        left, right = frames[frame + _LEFT], frames[frame + _RIGHT]
        joint = frames[frame + _JOINT]
        # Consequent items that are rarer than the next antecedent item come first.
        while right >= first and (left < start or rights[right] > lefts[left]):
            joint, right = child_of(index, joint, rights[right]), right - 1
        if left < start:
            pulse(32)
            base = index.counts[frames[frame + _ALONE]]
            if 0 < level < size:
                count, own_base = index.counts[joint], rules.antecedent_counts[rule]
                if rules.counts[rule] * base - count * own_base <= rivals.margin * own_base * base:
                    return True
                if count * rivals.bases[rule] > rivals.counts[rule] * base:
                    rivals.counts[rule], rivals.bases[rule] = count, base
            level -= 1
            continue
        frames[frame + _LEFT] = left - 1
        frames[frame + _RIGHT] = right
        frames[frame + _JOINT] = joint
        alone = child_of(index, frames[frame + _ALONE], lefts[left])
        if level and alone == frames[frame + _ALONE]:
            return True  # the item is in every transaction of those before it, so it adds nothing
        level, frame = level + 1, frame + _FRAME
        frames[frame + _LEFT], frames[frame + _RIGHT] = left - 1, right
        frames[frame + _ALONE], frames[frame + _JOINT] = alone, child_of(index, joint, lefts[left])
    return False


@kernel
def _mark(rules: Rules, index: Index, frames: I32, rivals: _Rivals, marks: U8) -> None:
    for rule in range(marks.size):
        marks[rule] = _has_general_rule(rules, rule, index, frames, rivals)
