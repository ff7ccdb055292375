"""One case: reading and pairing its inputs, and scoring them."""
