"""The model file: versioned JSON that holds data only, with a checksum."""

import json
from dataclasses import asdict
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evinet.errors import EvinetError
from evinet.model.calibration import Calibration, pattern_count
from evinet.model.classical import TRIANGLE, VOTES, zone_count
from evinet.model.limits import check_names, check_views
from evinet.model.parameters import VERSION, Parameters
from evinet.model.profile import Profile
from evinet.model.views import MAX_REACH, Scales, View

FORMAT = "evinet-model"
MAX_FILE_BYTES = 4_000_000


def _dump(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), sort_keys=True, default=np.ndarray.tolist)


def _checksum(body: Any) -> str:
    return sha256(_dump(body).encode()).hexdigest()


def to_json(model: Parameters) -> str:
    body = asdict(model)
    version = body.pop("version")
    if version == 1:
        del body["frame"], body["calibration"]["methods"]
    return _dump({"format": FORMAT, "version": version, "checksum": _checksum(body), "model": body}) + "\n"


def _array(
    owner: dict[str, Any], key: str, *shape: int, low: float = -1e30, high: float = 1e30
) -> NDArray[Any]:
    array = np.array(owner[key], dtype=np.float64)
    if array.shape != shape or not ((array >= low) & (array <= high)).all():
        raise ValueError(f"{key} should hold {shape or 1} numbers from {low:g} to {high:g}")
    return array


def _view(data: dict[str, Any], classes: int, scales: Scales) -> View:
    kind, features, count = data["kind"], tuple(data["features"]), len(data["radius"])
    if not features or len(set(features) & set(range(len(scales.unit)))) != len(features):
        raise ValueError(f"a view has the features {features}")
    features = tuple(map(int, features))
    if kind != "levels" and (kind not in ("shares", "excesses") or scales.linear[list(features)].any()):
        raise ValueError(f"a view is of the kind {kind!r}")
    terms = len(features) + (kind == "shares")
    members = _array(data, "members", count, classes) != 0
    whitening = _array(data, "whitening", count, terms, terms, low=-1e9, high=1e9)
    if not count or not members.any(axis=1).all() or np.triu(whitening, 1).any():
        raise ValueError("a prototype has no class, or no triangular matrix")
    return View(
        kind,
        features,
        bool(data["fallback"]),
        members,
        _array(data, "centres", count, terms, low=-1e9, high=1e9),
        whitening,
        _array(data, "radius", count, low=-1e9, high=1e9),
        float(_array(data, "reach", low=0, high=MAX_REACH)),
        tuple(map(int, _array(data, "floors", len(features) * (kind == "excesses"), low=1, high=31))),
    )


def _parameters(data: dict[str, Any], version: int) -> Parameters:
    classes, features, normal = tuple(data["classes"]), tuple(data["features"]), data["normal"]
    check_names(classes, features)
    if normal is not None and normal not in classes:
        raise ValueError(f"the healthy class {normal!r} is not a class")
    frame = classes if version == 1 else tuple(data["frame"])
    if len(frame) < 2 or frame not in (classes, tuple(name for name in classes if name != normal)):
        raise ValueError("the frame is neither the classes nor the faults among them")
    n, f, p = len(frame), len(features), pattern_count(len(features))
    part = data["scales"]
    scales = Scales(
        _array(part, "linear", f) != 0, _array(part, "unit", f, low=1e-30), _array(part, "origin", f)
    )
    views = tuple(_view(view, n, scales) for view in data["views"])
    check_views(views)
    part = data["calibration"]
    if version == 1:  # it had the triangle's zones or none
        methods = (TRIANGLE,) if len(part["weights"][0]) > n + 1 else ()
    else:
        methods = tuple(part["methods"])
    if not set(methods) <= set(VOTES):
        raise ValueError(f"the calibration uses the methods {methods}")
    calibration = Calibration(
        _array(part, "weights", p, n + zone_count(methods) + 1, n, low=-1e3, high=1e3),
        _array(part, "threshold", p, low=0, high=1),
        _array(part, "information", p, low=1e-3, high=1),
        methods,
    )
    part = data["profile"]
    profile = Profile(
        _array(part, "dependence", f, f, low=0, high=1),
        _array(part, "class_means", len(classes), f, low=0, high=1),
        _array(part, "spread", f, low=1e-9, high=1),
        _array(part, "normal_range", 2, f, low=0, high=1),
    )
    risk_limit = float(_array(data, "risk_limit", low=0, high=0.5))
    return Parameters(
        classes, frame, features, normal, scales, views, calibration, risk_limit, profile, version
    )


def from_json(text: str | bytes, name: str) -> Parameters:
    if len(text) > MAX_FILE_BYTES:
        raise EvinetError(f"{name} is not a model file: it is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        content = json.loads(text)
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise EvinetError(f"{name} is not a model file; make one with `evinet train`")
        if content["version"] not in range(1, VERSION + 1):
            raise EvinetError(
                f"{name} has format version {content['version']!r}; this evinet reads up to {VERSION}"
            )
        if content["checksum"] != _checksum(content["model"]):
            raise ValueError("its checksum does not match")
        return _parameters(content["model"], int(content["version"]))
    except EvinetError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise EvinetError(f"{name} is damaged or is not a model file ({cause})") from None
