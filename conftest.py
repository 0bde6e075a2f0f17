"""Settings that every test shares."""

import atexit
import os
import shutil
import tempfile

from hypothesis import HealthCheck, settings

# Each run compiles afresh, since numba's cache ignores settings such as bounds checks. Workers inherit the folder.
if "NUMBA_CACHE_DIR" not in os.environ:
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(prefix="yaglom-numba-")
    atexit.register(shutil.rmtree, os.environ["NUMBA_CACHE_DIR"], ignore_errors=True)

_common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=100, **_common)
settings.register_profile("long", max_examples=1500, **_common)
settings.load_profile("seeded")
