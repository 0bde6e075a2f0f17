"""Limits on the size of a check. Exact arithmetic past them would run for hours, so they are refused at once."""

MAX_KERNEL_STATES = 300
MAX_ARGUMENT_ENTRIES = 1_000_000
MAX_COUNT = 100_000
MAX_ENCLOSED_STEPS = 10**17
# Past this many states, a QSD with an irrational eigenvalue is enclosed but not found exactly.
MAX_ALGEBRAIC_STATES = 30
# For the checks that go through every subset of the walkers.
MAX_SUBSET_WALKERS = 10
# The estimated size of all the numerators and denominators of one exact power or orbit.
MAX_EXACT_BITS = 1_000_000_000
# An unsettled check is run again at each of these precisions.
PRECISIONS = (128, 512, 2048, 8192)
# The precision of the enclosures that a plain function returns.
RESULT_BITS = 192
