"""Stationary laws from QuantEcon, which has no QSDs. It comes with the extra `bench`.

yaglom conform -- python examples/adapters/quantecon_gth.py
"""

from quantecon import gth_solve

from yaglom.conformance import chain_arrays, serve


def stationary(chain):
    """`gth_solve` ignores the diagonal, so it takes rates and probabilities alike."""
    return {"distribution": gth_solve(chain_arrays(chain)[0])}


if __name__ == "__main__":
    serve({"stationary": stationary})
