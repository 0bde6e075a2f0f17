#!/usr/bin/env bash
# Usage: installs.sh PYTHON, with uv on the PATH.
# Installs the last commit outside the checkout by each route, and runs each command and a cross-section of the tests:
# once with the lowest dependencies that pyproject.toml admits, and once with the latest.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "$root" "$work/clone"
uv build -q -o "$work/dist" "$work/clone"
mkdir "$work/user"
cp -r "$work"/clone/{conftest.py,pyproject.toml,README.md,docs,examples,tests} "$work/user"

run_each_command() {
    echo '{"Q": [["1/2"]], "V": [1], "r": "1/2", "b": 0, "n": 2}' > drift.json
    yaglom --version
    yaglom analyze examples/loans.csv --start late --csv out.csv --plot out.png
    yaglom analyze examples/cusum.json --json
    yaglom statements
    yaglom check lem-convergence-drift-iteration drift.json
    yaglom simulate examples/epidemic.json --start S=25,I=5 --n-min 20 --until 60 --seed 1 --plot out.svg
    yaglom simulate examples/disc.json --n-min 20 --until 4 --seed 1
    yaglom gas examples/rastrigin_gas.json --steps 5 --seed 1 --trace trace.json --plot out.pdf
    yaglom audit trace.json
    yaglom tune examples/tune_bound.json --plot out.png
    yaglom conform --only qsd --no-extreme --examples 3 --timeout 120 -- python -m yaglom.conformance.fast_adapter
    yaglom vectors vectors
}

try() (
    venv=$work/$2
    uv venv -q --seed -p "$1" "$venv"
    uv pip install -q -p "$venv" --resolution "$2" -r "$work/clone/pyproject.toml" --extra test
    export PATH=$venv/bin:$PATH NUMBA_CACHE_DIR=$venv/numba
    cd "$work/user"
    for source in "$work"/dist/*.whl "$work"/dist/*.tar.gz "git+file://$work/clone"; do
        echo "$(python -V), $2 dependencies, ${source#"$work"/dist/}"
        pip install -q --force-reinstall --no-deps "$source"
        pip check
        package=$(python -c 'import yaglom; print(yaglom.__path__[0])')
        # Each route must give the files of the commit.
        diff -r -x __pycache__ "$package" "$work/clone/src/yaglom"
        run_each_command > /dev/null
    done
    pytest -q ${TESTS:-tests/campaign tests/chains tests/formats tests/mirror/test_chains.py tests/*/test_*command.py}
)

try "$1" lowest-direct
try "$1" highest
echo "Every install works."
