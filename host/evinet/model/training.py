"""Fitting a model: tune the views, then calibrate on evidence for rows that the views did not see."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from evinet.gas import CLASSES, GASES, is_transformer
from evinet.learn.partition import normalise_logs
from evinet.model import calibration
from evinet.model.calibration import Calibration
from evinet.model.cases import LEAST_ROWS_A_CLASS, Cases
from evinet.model.classical import VOTES, zone_shares, zone_votes
from evinet.model.evidence import measured_masks
from evinet.model.fusing import fuse_views
from evinet.model.limits import check_views
from evinet.model.model import Model
from evinet.model.profile import fit_profile
from evinet.model.prototypes import cluster, tune
from evinet.model.recipes import Layout, Recipe, choose_scales, choose_views
from evinet.model.views import MAX_REACH, Floats, Scales, View, view_terms

_TUNING_ROWS = 5000  # small tables are repeated with fresh noise to reach this
_MOST_ROWS = 20_000  # a few hundred parameters learn nothing more from a larger table
_NOVEL_SHARE = 0.005  # of the training rows, that lie beyond a view's reach
# An answer also loses the type where a fault's gases are too low for the condition to notice, or rule that
# type out. This leaves nine in ten.
_TYPE_COVERAGE = 0.945

Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class Fit:
    """A model, and for each fold of its `cases` the same model with views that were tuned without it."""

    model: Model
    cases: Cases
    folds: list[tuple[Rows, Model]]


def _remeasured(cases: Cases, scales: Scales, copies: int, recipe: Recipe) -> Floats:
    """Levels (copies * rows, features) as other sensors might have read the same cases."""
    random = np.random.default_rng(recipe.seed)
    # Sensors err in proportion to a logarithmic feature. For a linear one, its range is the only guide.
    size = np.where(scales.linear, scales.unit / 16, np.abs(cases.values))
    errors = recipe.noise * size * random.standard_normal((copies, *size.shape))
    values = (cases.values + errors).reshape(-1, len(cases.features))
    # In half of the rows, any gas but the highest may have been written as 0.
    gases = np.where(np.isin(cases.features, GASES), values, np.nan)
    lost = (random.random(values.shape) < recipe.dropout) & (random.random((len(values), 1)) < 0.5)
    values[lost & (gases < np.fmax.reduce(gases, axis=1, keepdims=True))] = 0
    return scales.levels(values)


def _fit_view(cases: Cases, scales: Scales, layout: Layout, recipe: Recipe) -> View:
    def terms(levels: Floats) -> Floats:
        return view_terms(layout.kind, layout.floors, levels[:, layout.features].T).T

    levels = scales.levels(cases.values)
    copies = 1 if layout.fallback else min(ceil(_TUNING_ROWS / len(cases)), 8)
    # Rare classes count as much as common ones. Between fault types, halfway there does better on real cases.
    by_class = 0.5 if is_transformer(cases.features) else 1.0
    labellings = [(cases.labels, cases.weights(by_source=0, by_class=by_class))]
    faulty = cases.faulty
    if layout.kind != "shares" and 0 < faulty.sum() < len(cases):
        # Levels are what tells a fault from none, so these views also answer that question on its own.
        coarse = faulty[:, None] != [name == cases.normal for name in cases.classes]
        labellings.append(
            (coarse, recipe.detection * np.where(faulty, 0.7 / faulty.sum(), 0.3 / (~faulty).sum()))
        )
    tuned = tune(
        cluster(terms(levels), cases.labels, layout.prototypes, recipe.steepness),
        terms(_remeasured(cases, scales, copies, recipe)),
        [(np.tile(labels, (copies, 1)), np.tile(weights, copies) / copies) for labels, weights in labellings],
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
    return replace(view, reach=float(np.clip(np.quantile(strangeness, 1 - _NOVEL_SHARE), 0, MAX_REACH)))


def _fit_views(cases: Cases, scales: Scales, recipe: Recipe) -> tuple[View, ...]:
    """Fit each view whose features were measured together often enough."""
    views = []
    for layout in choose_views(cases.features, recipe):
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


def _calibrate(
    cases: Cases, scales: Scales, folds: list[tuple[Rows, tuple[View, ...]]], recipe: Recipe
) -> tuple[Calibration, Floats]:
    """The calibration of every pattern, and the held-out probabilities with nothing hidden."""
    transformer = is_transformer(cases.features)
    methods = tuple(VOTES) if transformer and recipe.classical and set(cases.classes) <= set(CLASSES) else ()
    votes = zone_votes(methods, cases.classes)
    coverage = _TYPE_COVERAGE if transformer else calibration.COVERAGE
    groups = [rows for rows in (cases.faulty, np.ones(len(cases), bool)) if rows.any()]
    row_weights = cases.weights(by_source=recipe.source_balance, by_class=0)
    prior = row_weights @ cases.label_shares
    doubt_before = max(-row_weights @ np.log(cases.labels @ prior), 1e-9)
    in_frame = (True,) * len(cases.classes)
    weights, thresholds, information = [], [], []
    for pattern in range(calibration.pattern_count(len(cases.features))):
        values = _hide_features(cases, pattern, recipe.seed)
        levels, masks = scales.levels(values), measured_masks(values)
        plausibility = np.ones(cases.labels.shape)
        for held, views in folds:
            plausibility[held] = fuse_views(views, levels[held], masks[held], in_frame).plausibility
        inputs = calibration.regressors(plausibility, zone_shares(methods, cases.features, values))
        weights.append(calibration.fit_weights(inputs, votes, cases.labels, row_weights))
        probability = normalise_logs(inputs @ weights[-1])
        thresholds.append(calibration.answer_threshold(probability, cases.labels, groups, coverage))
        doubt_after = -row_weights @ np.log((probability * cases.labels).sum(axis=1))
        information.append(np.clip(1 - doubt_after / doubt_before, 0.01, 1))
    return Calibration(np.array(weights), np.array(thresholds), np.array(information), methods), probability


def _thinned(cases: Cases, seed: int) -> NDArray[np.bool_]:
    """A random choice of about `_MOST_ROWS` rows, in which no class falls below a few hundred."""
    rarest = np.where(cases.labels, cases.labels.sum(axis=0), len(cases)).min(axis=1)
    return np.random.default_rng(seed).random(len(cases)) < np.maximum(_MOST_ROWS / len(cases), 300 / rarest)


def _learns_types_alone(cases: Cases) -> bool:
    """A transformer's condition comes from its gases, so its model has only to tell faults apart."""
    return is_transformer(cases.features) and cases.faults().labels.any(axis=0).sum() >= 2


def fit(cases: Cases, recipe: Recipe | None = None) -> Fit:
    """Fit a model to labelled cases, and keep the folds that its calibration was fitted on."""
    recipe = recipe or Recipe()
    scales = choose_scales(cases)
    profile = fit_profile(cases, scales)
    cases = cases[_thinned(cases, recipe.seed)]
    learnt, rows = (cases.faults(), cases.faulty) if _learns_types_alone(cases) else (cases, slice(None))
    views = _fit_views(learnt, scales, recipe)
    check_views(views)
    folds = [
        (held, _fit_views(learnt[~held[rows]], scales, recipe))
        for held in cases.folds(recipe.folds, recipe.seed)
    ]
    calibrated, probability = _calibrate(learnt, scales, [(held[rows], v) for held, v in folds], recipe)
    risk_limit = 0.5
    if learnt.normal and learnt.faulty.any():
        risk = 1 - probability[learnt.faulty, learnt.classes.index(learnt.normal)]
        risk_limit = calibration.risk_limit(risk, recipe.miss_rate)
    model = Model(
        classes=cases.classes,
        frame=learnt.classes,
        features=cases.features,
        normal=cases.normal,
        scales=scales,
        views=views,
        calibration=calibrated,
        risk_limit=risk_limit,
        profile=profile,
    )
    return Fit(model, cases, [(held, replace(model, views=others)) for held, others in folds])


def train(cases: Cases, recipe: Recipe | None = None) -> Model:
    """Fit a model to labelled cases."""
    return fit(cases, recipe).model
