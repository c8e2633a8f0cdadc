"""The HTTP API's endpoints and objects, from its OpenAPI description."""

from types import SimpleNamespace

from evinet.web.app import build_app
from tests.reference.json_keys import DIAGNOSIS
from tests.reference.markdown import code, prose, table

_OF_THE_FRAMEWORK = ("HTTPValidationError", "ValidationError", "Listing_", "Body_")


def paragraphs():
    description = build_app(SimpleNamespace(logins=None), exposed=False).openapi()
    objects = description["components"]["schemas"]
    yield "## The HTTP API"
    yield "[The API](api.md) has examples and logins. A list comes as `total` and `items`."
    rows = [
        (
            code([f"{method.upper()} {path}"]),
            (operation.get("description") or operation["summary"]).split("\n\n")[0],
            _takes(operation, objects),
            _gives(operation),
        )
        for path, operations in description["paths"].items()
        for method, operation in operations.items()
    ]
    yield table(("Request", "Does", "Takes", "Gives"), rows)
    yield "The objects follow. Keys that are only named mean what they do [above](#json), or what they say."
    for name, shape in objects.items():
        if "properties" in shape and not name.startswith(_OF_THE_FRAMEWORK):
            yield from _object(name, shape)


def _object(name, shape):
    keys = shape["properties"]
    described = {key: field["description"] for key, field in keys.items() if "description" in field}
    described = {
        key: text for key, text in described.items() if not _is_diagnosis(keys) or key not in DIAGNOSIS
    }
    yield f"### {name} object"
    yield prose(shape.get("description"))
    yield table(("Key", "Meaning"), [(code([key]), meaning) for key, meaning in described.items()])
    if others := [key for key in keys if key not in described]:
        yield f"{'Also' if described else 'Keys'}: {code(others)}."


def _is_diagnosis(keys):
    return {"belief", "plausibility", "answer"} <= keys.keys()


def _name_in(content):
    """The name of the object that a request or an answer holds, if it has one."""
    schemas = [media.get("schema", {}) for media in content.get("content", {}).values()]
    names = (schema.get("items", schema).get("$ref", "").rpartition("/")[2] for schema in schemas)
    return next(names, "")


def _link(name):
    return f"[{name}](#{name.lower()}-object)" if name else ""


def _takes(operation, objects):
    names = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    body = _name_in(operation.get("requestBody", {}))
    if body.startswith("Body_"):
        return f"A form: {code([*objects[body]['properties'], *names])}"
    return ", ".join(filter(None, [_link(body), code(names)]))


def _gives(operation):
    name = next(
        (_name_in(answer) for status, answer in operation["responses"].items() if status[0] == "2"), ""
    )
    if name.startswith("Listing_"):
        return f"A list of {_link(name.split('_')[1])}"
    return _link(name)
