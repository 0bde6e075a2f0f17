"""The explicit transition files (.tra) that PRISM exports for a DTMC or a CTMC."""

import re
from dataclasses import replace

import numpy as np

from yaglom.formats.entry_lines import (
    Lines,
    check_claim,
    check_count,
    read_counts,
    read_entries,
    refuse_repeats,
)
from yaglom.formats.meaning import Meaning, undecided_time
from yaglom.formats.options import COLUMNS_FLAG, Options
from yaglom.formats.printed import PrintedMatrix, ScannedMatrix
from yaglom.formats.text_matrix import text_chain
from yaglom.formats.wording import counted, named_states
from yaglom.models.chain import Chain
from yaglom.models.derived import among_absorbing
from yaglom.models.entries import Indices, Mask, Time
from yaglom.models.errors import InputError
from yaglom.models.limits import MAX_STATES, MAX_TRANSITIONS
from yaglom.models.rationals import brief

_HEADER = re.compile(r"#[ \t]*Transitions[ \t]*\((\w+)\)", re.IGNORECASE)
_TIMES: dict[str, Time] = {"DTMC": "discrete", "CTMC": "continuous"}
_ONLY_CHAINS = "only a DTMC or a CTMC is a Markov chain, so fix a strategy and export the chain that it induces"


def read_prism(text: str, options: Options) -> Chain:
    if options.columns:
        raise InputError(f"a PRISM file says where each transition starts; leave out {COLUMNS_FLAG}")
    declared = _declared_time(text)
    lines = Lines(text, "#")
    line, counts = read_counts(lines, "the numbers of states and transitions", (2, 3))
    if len(counts) == 3:
        raise InputError(f"line {line}: three counts (states, choices, transitions) mark an MDP; {_ONLY_CHAINS}")
    size, claimed = counts
    check_claim(line, MAX_STATES, size, "states")
    check_claim(line, MAX_TRANSITIONS, claimed, "transitions")
    matrix, has_actions = read_entries(lines, size, first_index=0, allow_actions=True)
    check_count(line, claimed, len(matrix.values))
    for slot in np.flatnonzero(matrix.negative).tolist():
        raise InputError(f"{matrix.place(slot)}: {brief(matrix.text(slot))} is negative")

    notes = [f"Read as a PRISM transition file with {counted(size, 'state')}, numbered from 0."]
    if has_actions:
        notes.append("Actions are ignored, and transitions between the same two states add up.")
    else:
        refuse_repeats(matrix)
    states, idle = matrix.states, np.bincount(matrix.sources, minlength=size) == 0
    matrix, kept = _without_bystanders(matrix, idle)
    meaning = _meaning(matrix, options, declared)
    loops = matrix.sources == matrix.targets
    if meaning.time == "continuous" and loops.any():
        matrix = matrix.select(~loops)
        notes.append("Self-loops are left out: in continuous time they change nothing.")
    elif meaning.time == "discrete" and idle.any():
        matrix = matrix.with_loops(np.flatnonzero(idle[kept]))
        notes.append(f"Nothing leaves {named_states('state', states, idle)}: as in PRISM, that is absorption.")
    return among_absorbing(text_chain(matrix, options, notes, meaning), states, kept)


def _without_bystanders(matrix: PrintedMatrix, idle: Mask) -> tuple[PrintedMatrix, Indices]:
    """States that no line names cost no exact arithmetic. The first `idle` state stays, since the row rules ask."""
    if isinstance(matrix, ScannedMatrix):
        return matrix, np.arange(len(idle))
    is_kept = ~idle
    is_kept[matrix.targets] = is_kept[idle.argmax() if len(idle) else []] = True
    kept = np.flatnonzero(is_kept)
    sources, targets = np.searchsorted(kept, [matrix.sources, matrix.targets])
    return replace(matrix, states=matrix.states.select(kept), sources=sources, targets=targets), kept


def _declared_time(text: str) -> Time | None:
    header = _HEADER.search(text)
    if header and header[1].upper() not in _TIMES:
        line = text.count("\n", 0, header.start()) + 1
        raise InputError(f"line {line}: the model is of type {brief(header[1])}; {_ONLY_CHAINS}")
    return _TIMES[header[1].upper()] if header else None


def _meaning(matrix: PrintedMatrix, options: Options, declared: Time | None) -> Meaning:
    """The diagonal is no evidence here, since PRISM writes self-loops in a CTMC too."""
    if declared:
        options.require_time(declared)
        return Meaning(declared, "as the file's header says")
    if options.time:
        return Meaning(options.time, "as asked")
    if matrix.row_sums().fit(1).full.all():
        return Meaning("discrete", "because every row sums to 1")
    raise undecided_time("there is no '# Transitions (CTMC)' or '(DTMC)' header and the rows do not all sum to 1")
