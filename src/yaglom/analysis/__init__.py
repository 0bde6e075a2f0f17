"""Jobs in which the fast path proposes and the oracle certifies."""
