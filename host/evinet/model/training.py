"""Fitting a model: tune the views, then calibrate on evidence for rows that the views did not see."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evinet.belief import mic
from evinet.gas import NORMAL_LIMITS_PPM
from evinet.learn.partition import normalise_logs
from evinet.model import calibration
from evinet.model.calibration import Calibration
from evinet.model.cases import LEAST_ROWS_A_CLASS, Cases
from evinet.model.classical import classical_evidence
from evinet.model.evidence import measured_masks
from evinet.model.fusing import fuse_views
from evinet.model.limits import check_views
from evinet.model.model import Model
from evinet.model.parameters import Profile
from evinet.model.prototypes import cluster, tune
from evinet.model.recipes import Layout, Recipe, choose_scales, choose_views
from evinet.model.views import Floats, Scales, View, view_terms

_TUNING_ROWS = 5000  # small tables are repeated with fresh noise to reach this
_MOST_ROWS = 20_000  # a few hundred parameters learn nothing more from a larger table
_MIC_ROWS = 2000
_NOVEL_SHARE = 0.005
_RANGE_MARGIN = 10  # mean gaps between healthy cases: the fewer were seen, the further others may lie


def _remeasured(cases: Cases, scales: Scales, copies: int, recipe: Recipe) -> Floats:
    """Levels (copies * rows, features) as other sensors might have read the same cases."""
    random = np.random.default_rng(recipe.seed)
    # Sensors err in proportion to a logarithmic feature. For a linear one, its range is the only guide.
    size = np.where(scales.linear, scales.unit / 16, np.abs(cases.values))
    values = (cases.values + recipe.noise * size * random.standard_normal((copies, *size.shape))).reshape(
        -1, size.shape[1]
    )
    if cases.is_gas:
        lost = (random.random(values.shape) < recipe.dropout) & (random.random((len(values), 1)) < 0.5)
        lost &= (values > NORMAL_LIMITS_PPM).any(axis=1, keepdims=True)
        values[lost & (values < np.fmax.reduce(values, axis=1, keepdims=True))] = 0
    return scales.levels(values)


def _fit_view(cases: Cases, scales: Scales, layout: Layout, recipe: Recipe) -> View:
    def terms(levels: Floats) -> Floats:
        return view_terms(layout.kind, layout.floors, levels[:, layout.features].T).T

    levels = scales.levels(cases.values)
    copies = 1 if layout.fallback else min(-(-_TUNING_ROWS // len(cases)), 8)
    aims = [(cases.labels, cases.weights(by_source=0, by_class=1))]
    faulty = cases.faulty
    if layout.kind != "shares" and 0 < faulty.sum() < len(cases):
        # Levels are what tells a fault from none, so these views also answer that question on its own.
        coarse = faulty[:, None] != [name == cases.normal for name in cases.classes]
        aims.append((coarse, recipe.detection * np.where(faulty, 0.7 / faulty.sum(), 0.3 / (~faulty).sum())))
    tuned = tune(
        cluster(terms(levels), cases.labels, layout.prototypes, recipe.steepness),
        terms(_remeasured(cases, scales, copies, recipe)),
        [(np.tile(labels, (copies, 1)), np.tile(weights, copies) / copies) for labels, weights in aims],
        sharpness=recipe.sharpness,
        stiffness=recipe.stiffness * max(1, (1000 / len(cases)) ** 0.5),
        steps=recipe.steps // 3 if layout.fallback else recipe.steps,
    )
    members = np.eye(len(cases.classes), dtype=bool)[tuned.owner]
    view = View(
        layout.kind,
        layout.features,
        layout.fallback,
        members,
        tuned.centres,
        tuned.whitening,
        tuned.radius,
        floors=layout.floors,
    )
    strangeness = view.pignistic(levels.T)[1]
    return replace(view, reach=float(np.clip(np.quantile(strangeness, 1 - _NOVEL_SHARE), 0, 170)))


def _fit_views(cases: Cases, scales: Scales, recipe: Recipe) -> tuple[View, ...]:
    """Fit each view whose features were measured together often enough."""
    views = []
    for layout in choose_views(cases, recipe):
        complete = np.isfinite(cases.values[:, layout.features]).all(axis=1)
        enough = 1 if len(layout.features) == 1 else min(LEAST_ROWS_A_CLASS * len(cases.classes), len(cases))
        if complete.sum() >= enough:
            views.append(_fit_view(cases[complete], scales, layout, recipe))
    return tuple(views)


def _hide_features(cases: Cases, pattern: int, seed: int) -> Floats:
    """The values that a node with this pattern of sensors would have reported."""
    count = len(cases.features)
    if count <= calibration.MOST_FEATURES_BY_SUBSET:
        kept = (pattern >> np.arange(count)) & 1 == 1
    else:
        kept = np.random.default_rng([seed, pattern]).random(cases.values.shape).argsort(axis=1) < pattern
    return np.where(kept, cases.values, np.nan)


def _calibrate(cases: Cases, scales: Scales, recipe: Recipe) -> tuple[Calibration, Floats]:
    """The calibration of every pattern, and the held-out probabilities with nothing hidden."""
    folds = [
        (held, _fit_views(cases[~held], scales, recipe)) for held in cases.folds(recipe.folds, recipe.seed)
    ]
    weights = cases.weights(recipe.source_balance, 0)
    prior = weights @ cases.label_shares
    doubt = -weights @ np.log(cases.labels @ prior)
    groups = [rows for rows in (cases.faulty, np.ones(len(cases), bool)) if rows.any()]
    fitted = []
    for pattern in range(calibration.pattern_count(len(cases.features))):
        values = _hide_features(cases, pattern, recipe.seed)
        levels, masks, plausibility = (
            scales.levels(values),
            measured_masks(values),
            np.ones(cases.labels.shape),
        )
        for held, views in folds:
            plausibility[held] = fuse_views(
                views, levels[held], masks[held], (True,) * len(cases.classes)
            ).plausibility
        zones, leaning = classical_evidence(
            values, cases.classes, cases.normal, cases.is_gas and recipe.classical
        )
        inputs = calibration.regressors(plausibility, zones)
        matrix = calibration.fit_weights(inputs, leaning, cases.labels, weights)
        probability = normalise_logs(inputs @ matrix + leaning)
        left = -weights @ np.log((probability * cases.labels).sum(axis=1))
        threshold = calibration.answer_threshold(probability, cases.labels, groups)
        fitted.append((matrix, threshold, np.clip(1 - left / max(doubt, 1e-9), 0.01, 1)))
    return Calibration(*map(np.array, zip(*fitted, strict=True))), probability


def _profile(cases: Cases, scales: Scales) -> Profile:
    levels = scales.levels(cases.values)
    measured = np.isfinite(levels)
    filled, certainty = np.nan_to_num(levels), cases.label_shares
    means = (certainty.T @ filled + 1e-6 * np.nanmean(levels, axis=0)) / (certainty.T @ measured + 1e-6)
    spread = np.maximum(np.nanstd(levels - certainty @ means, axis=0), 1e-3)
    healthy = levels[~cases.faulty]
    low, high = np.fmin.reduce(healthy, initial=np.nan), np.fmax.reduce(healthy, initial=np.nan)
    margin = _RANGE_MARGIN * (high - low) / max(len(healthy), 1)
    middle, usual = (low + high) / 2, 4 * spread * scales.linear  # four deviations, where errors simply add
    low, high = np.clip(
        [np.minimum(low - margin, middle - usual), np.maximum(high + margin, middle + usual)], 0, 1
    )
    dependence = np.eye(len(cases.features))
    for a, b in zip(*np.triu_indices_from(dependence, 1), strict=True):
        both = levels[measured[:, a] & measured[:, b]]
        both = both[:: -(-len(both) // _MIC_ROWS) or 1]
        dependence[a, b] = dependence[b, a] = mic(both[:, a], both[:, b]) if len(both) >= 4 else 0.0
    return Profile(dependence, means, spread, np.array([np.nan_to_num(low), np.nan_to_num(high, nan=1.0)]))


def _thinned(cases: Cases, seed: int) -> NDArray[np.bool_]:
    """A random choice of about `_MOST_ROWS` rows, in which no class falls below a few hundred."""
    rarest = np.where(cases.labels, cases.labels.sum(axis=0), len(cases)).min(axis=1)
    return np.random.default_rng(seed).random(len(cases)) < np.maximum(_MOST_ROWS / len(cases), 300 / rarest)


def train(cases: Cases, recipe: Recipe | None = None) -> Model:
    """Fit a model to labelled cases."""
    recipe = recipe or Recipe()
    scales = choose_scales(cases)
    profile = _profile(cases, scales)
    cases = cases[_thinned(cases, recipe.seed)]
    views = _fit_views(cases, scales, recipe)
    check_views(views)
    fitted, held_out = _calibrate(cases, scales, recipe)
    limit = 0.5
    if cases.normal and cases.faulty.any():
        risk = 1 - held_out[cases.faulty, cases.classes.index(cases.normal)]
        limit = calibration.risk_limit(risk, recipe.miss_rate)
    return Model(
        cases.classes, cases.classes, cases.features, cases.normal, scales, views, fitted, limit, profile
    )
