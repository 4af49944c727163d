"""One-for-All, the representation-level target of the paper."""
