"""Cosine similarity of node pairs, and near-duplicate detection, without an N x N array."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphtextack.benchmark.graphs.arrays import Floats, Ints
from graphtextack.benchmark.runtime.jit import compile_kernel, compile_reduction_kernel

HashCodes = NDArray[np.uint16]

_BAND_COUNT = 8
_BITS_PER_BAND = 16
_MIN_NORM = 1e-12


def normalize_rows(x: Floats) -> Floats:
    """Return `x`, of shape (row_count, width), as float32 with rows of unit length. A zero row stays zero."""
    norms = np.linalg.norm(x, axis=1, keepdims=True)
    return (x / np.maximum(norms, _MIN_NORM)).astype(np.float32, copy=False)


@compile_reduction_kernel
def _compute_dot(first: Floats, second: Floats) -> float:
    total: Any = np.float32(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@compile_kernel
def compute_pair_dots(rows: Floats, us: Ints, vs: Ints) -> Floats:
    """Return the dot product of `rows[u]` and `rows[v]` for each pair (u, v), as float32 of shape (pair_count,).

    Args:
        rows: Shape (row_count, width). For rows of unit length, the result is the cosine similarity.
        us: Shape (pair_count,). The first row index of each pair. Indices are not checked.
        vs: Shape (pair_count,). The second row index of each pair.
    """
    dots = np.empty(len(us), np.float32)
    for i in range(len(us)):
        dots[i] = _compute_dot(rows[us[i]], rows[vs[i]])
    return dots


@dataclass(frozen=True)
class NearDuplicateDetector:
    """Finds near duplicates among vectors of unit length by locality-sensitive hashing.

    Two vectors are near duplicates if their cosine is at least `threshold` and their hash codes are equal in at
    least one of 8 bands. A band's code holds the signs of the projections onto 16 fixed random directions
    (Charikar 2002). Exact copies always share a band; at a cosine of 0.98 about 97% of pairs do, and at 0.95
    about 80%.
    """

    threshold: float

    def compute_hash_codes(self, rows: Floats) -> HashCodes:
        """Return the hash codes, of shape (row_count, 8), of `rows`, of shape (row_count, width)."""
        is_positive = rows @ _create_projection(rows.shape[1]) > 0
        return np.packbits(is_positive, axis=1).view(np.uint16)

    def count_near_duplicates(self, rows: Floats) -> Ints:
        """Return, for each of `rows`, of shape (row_count, width), how many others are its near duplicates."""
        row_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
        # Equal rows are merged first, since a thousand copies would otherwise make half a million pairs.
        _, first_occurrences, inverse, multiplicities = np.unique(
            row_bytes, return_index=True, return_inverse=True, return_counts=True
        )
        unique_rows = rows[first_occurrences]
        codes = self.compute_hash_codes(unique_rows)
        band_orders = np.argsort(codes.T, axis=1, kind="stable")
        counts = _count_near_duplicates(unique_rows, codes, band_orders, multiplicities, self.threshold)
        return counts[inverse]

    def find_near_duplicates(self, rows: Floats, codes: HashCodes, query: Floats) -> Ints:
        """Return the ascending indices of those `rows` that are near duplicates of `query`.

        Args:
            rows: Shape (row_count, width).
            codes: Shape (row_count, 8). The hash codes of `rows`.
            query: Shape (width,).
        """
        query_codes = self.compute_hash_codes(query[None])[0]
        return _find_near_duplicates(rows, codes, query, query_codes, self.threshold)


@cache
def _create_projection(width: int) -> Floats:
    return np.random.default_rng(0).standard_normal((width, _BAND_COUNT * _BITS_PER_BAND), np.float32)


@compile_kernel
def _find_first_shared_band(first_codes: HashCodes, second_codes: HashCodes) -> int:
    """Return the first band in which the two codes are equal, or -1."""
    for band in range(len(first_codes)):
        if first_codes[band] == second_codes[band]:
            return band
    return -1


@compile_kernel
def _count_near_duplicates(
    rows: Floats, codes: HashCodes, band_orders: Ints, multiplicities: Ints, threshold: float
) -> Ints:
    """Count the near duplicates of each of the distinct `rows`, where row i occurs `multiplicities[i]` times.

    `band_orders[band]` sorts the rows by their code in that band.
    """
    counts = np.zeros(len(rows), np.int64)
    for i in range(len(rows)):
        # A zero row is not a near duplicate of its copies.
        if _compute_dot(rows[i], rows[i]) >= threshold:
            counts[i] = multiplicities[i] - 1
    for band, order in enumerate(band_orders):
        for position, u in enumerate(order):
            for v in order[position + 1 :]:
                if codes[v, band] != codes[u, band]:
                    break
                # A pair that shares several bands is counted in the first.
                is_first_band = _find_first_shared_band(codes[u], codes[v]) == band
                if is_first_band and _compute_dot(rows[u], rows[v]) >= threshold:
                    counts[u] += multiplicities[v]
                    counts[v] += multiplicities[u]
    return counts


@compile_kernel
def _find_near_duplicates(
    rows: Floats, codes: HashCodes, query: Floats, query_codes: HashCodes, threshold: float
) -> Ints:
    matches = np.empty(len(rows), np.int64)
    match_count = 0
    for i in range(len(rows)):
        if _find_first_shared_band(codes[i], query_codes) >= 0 and _compute_dot(rows[i], query) >= threshold:
            matches[match_count] = i
            match_count += 1
    return matches[:match_count]
