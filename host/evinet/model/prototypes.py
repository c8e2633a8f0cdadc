"""Fitting one view's prototypes: clusters of each class first, then tuning on the log loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evinet.learn.optimising import minimise
from evinet.model.views import Floats

_LEAST_ROWS_A_PROTOTYPE = 12
_POOLED_ROWS = 6  # a cluster's covariance borrows this many rows' worth from the pooled one
_RIDGE = 2e-3  # of each term's variance: keeps collinear terms within the node's precision
_LEAST_SPREAD = 0.02  # likewise for a term that hardly varies


@dataclass(frozen=True)
class Prototypes:
    owner: NDArray[np.intp]
    centres: Floats
    whitening: Floats
    radius: Floats


def _split(points: Floats, parts: int) -> list[NDArray[np.intp]]:
    """k-means, started from slices along the principal axis so that no seed is needed."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    groups = np.array_split(np.argsort(along, kind="stable"), parts)
    for _ in range(10):
        centres = np.array([points[group].mean(axis=0) for group in groups])
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        regrouped = [np.flatnonzero(nearest == part) for part in range(parts)]
        if min(map(len, regrouped)) < _LEAST_ROWS_A_PROTOTYPE // 2:
            break
        groups = regrouped
    return groups


def cluster(terms: Floats, labels: NDArray[np.bool_], per_class: int, steepness: float) -> Prototypes:
    """Up to `per_class` prototypes for each class, from rows (rows, terms) and label sets (rows, classes)."""
    spread = np.maximum(terms.std(axis=0), _LEAST_SPREAD)
    certain = labels.sum(axis=1) == 1
    owner, samples = [], []
    for c, holds in enumerate(labels.T):
        rows = terms[next(chosen for chosen in (holds & certain, holds, holds | True) if chosen.any())]
        parts = int(np.clip(len(rows) // _LEAST_ROWS_A_PROTOTYPE, 1, per_class))
        for group in _split(rows / spread, parts):
            owner.append(c)
            samples.append(rows[group])
    centres = np.array([sample.mean(axis=0) for sample in samples])
    scatter = np.array([(s - centre).T @ (s - centre) for s, centre in zip(samples, centres, strict=True)])
    counts = np.array([len(sample) for sample in samples])
    pooled = scatter.sum(axis=0) / counts.sum()
    covariance = (scatter + _POOLED_ROWS * pooled) / (counts + _POOLED_ROWS)[:, None, None]
    whitening = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(_RIDGE * spread**2)))
    # A narrow prototype starts higher than a wide one, as its density would.
    height = np.log(np.diagonal(whitening, axis1=1, axis2=2)).sum(axis=1) + np.log(counts) / 2
    return Prototypes(np.array(owner), centres, whitening * steepness, (height - height.max()) / 3)


def set_log_loss(
    logits: Floats, labels: NDArray[np.bool_], weights: NDArray[np.floating]
) -> tuple[float, Floats]:
    """The weighted sum of -ln P(label set) under softmax(logits (classes, rows)), and its gradient."""
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -60))
    inside = odds * labels
    total, held = odds.sum(axis=0), inside.sum(axis=0)
    loss = float(np.dot(weights, np.log(total / held).astype(np.float64)))
    return loss, odds * (weights / total) - inside * (weights / held)


def tune(
    start: Prototypes,
    terms: Floats,
    labellings: Sequence[tuple[NDArray[np.bool_], Floats]],
    *,
    sharpness: float,
    stiffness: float,
    steps: int,
) -> Prototypes:
    """Move and reshape the prototypes to lower the log loss of (each class's sum of f) ** `sharpness`.

    Each prototype changes within its own whitened space, z = (I + A) z0 + b, and `stiffness` holds A and b
    near zero. `labellings` are pairs of labels (rows, classes) and row weights, and their losses add.
    """
    count, size = start.centres.shape
    mean = terms.mean(axis=0)
    inputs = np.vstack([(terms - mean).T, np.ones(len(terms))]).astype(np.float32)
    targets = [(np.ascontiguousarray(labels.T), weights.astype(np.float32)) for labels, weights in labellings]
    owned = (np.arange(start.owner.max() + 1)[:, None] == start.owner).astype(np.float32)
    base = np.zeros((count, size + 1, size + 1))
    base[:, :size, :size] = start.whitening
    base[:, :size, size] = np.einsum("jrc,jc->jr", start.whitening, mean - start.centres)
    base[:, size, size] = 1

    def affine(x: Floats) -> Floats:
        return (np.eye(size, size + 1) + x[count:].reshape(count, size, size + 1)) @ base

    def objective(x: Floats) -> tuple[float, Floats]:
        z = (affine(x).reshape(-1, size + 1).astype(np.float32) @ inputs).reshape(count, size, -1)
        distance = np.sqrt(np.einsum("jrn,jrn->jn", z, z) + np.float32(1e-6))
        radius = (start.radius + x[:count]).astype(np.float32)
        f = 1 / (1 + np.exp(np.minimum(distance - radius[:, None], 40)))
        support = owned @ f
        logits = sharpness * np.log(support)
        losses, slopes = zip(*(set_log_loss(logits, *target) for target in targets), strict=True)
        loss, slope = sum(losses), sum(slopes)
        by_radius = (sharpness * slope / support)[start.owner] * f * (1 - f)
        z *= (-by_radius / distance)[:, None]
        by_affine = (z.reshape(count * size, -1) @ inputs.T).reshape(count, size, -1)
        gradient = np.concatenate([by_radius.sum(axis=1), (by_affine @ base.transpose(0, 2, 1)).ravel()])
        held = np.concatenate([x[:count] / 10, x[count:]])
        return loss + stiffness * float(held @ x), gradient + 2 * stiffness * held

    zero = np.zeros(count * (1 + size * (size + 1)))
    x = minimise(objective, zero, options={"maxiter": steps, "ftol": 1e-5})
    tuned = affine(x)
    matrix = tuned[:, :, :size]
    centres = mean - np.linalg.solve(matrix, tuned[:, :, size:])[:, :, 0]
    # Any matrix with the same W'W gives the same distances, and the node wants a lower triangle.
    triangle = np.linalg.qr(matrix[:, :, ::-1]).R[:, ::-1, ::-1]
    return Prototypes(start.owner, centres, triangle, start.radius + x[:count])
