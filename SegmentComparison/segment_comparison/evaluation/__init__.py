"""From a case and a protocol to rows: one case, the consensus, and runs of many cases."""
