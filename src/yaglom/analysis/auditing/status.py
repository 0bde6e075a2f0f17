"""Who is alive, and when the run must stop."""

import numpy as np

from yaglom.analysis.auditing.claims import Cases, among, claim, whole_step
from yaglom.analysis.auditing.scenes import Scene
from yaglom.models.entries import Mask
from yaglom.models.traces import Swarm
from yaglom.oracle.euclidean_gas.motion import length


def _differ(s: Scene, first: Swarm, second: Swarm) -> Mask:
    moved = length(first.x - second.x) > s.position_slack(first.x)
    return moved | (length(first.v - second.v) > s.velocity_slack(first.v))


@claim("def-cemetery-state", "rule", "a swarm with fewer than two alive stops", "alive", unit="steps")
def cemetery(s: Scene) -> Cases:
    went_on = s.may_be_cemetery and _differ(s, s.step.before, s.after).any()
    return whole_step(went_on, int(s.alive.argmax()) if s.alive.any() else None)


@claim("step-status", "rule", "a walker is alive exactly if it is in the box", "D")
def status(s: Scene) -> Cases | tuple[str]:
    # A state that carries over was judged at the end of the step before.
    earlier, now = s.previous_step.after_kinetic.alive if s.previous_step else None, s.step.before.alive
    is_new = earlier is None or now is None or not np.array_equal(earlier, now)
    flagged = [swarm for swarm in [s.step.before] * is_new + [s.after] if swarm.alive is not None]
    wrong = ~s.everybody
    for swarm in flagged:
        depth = s.depth(swarm.x)
        wrong |= (swarm.alive != (depth >= 0)) & (np.abs(depth) > s.position_slack(swarm.x))
    return among(s.everybody, wrong) if flagged else ("recorded.alive",)


@claim("step-continuity", "rule", "a step starts where the one before it ended", "previous_step")
def continuity(s: Scene) -> Cases:
    assert s.previous_step
    return among(s.everybody, _differ(s, s.previous_step.after_kinetic, s.step.before))


# These are the only claims about a step that starts from the cemetery.
CLAIMS = (cemetery, status, continuity)
