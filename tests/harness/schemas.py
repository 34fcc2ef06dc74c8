"""Holds answers to the schemas, and more strictly than those ask: a key that they lack is an error.

jsonschema is too slow for whole answers. So all values that one part of a schema describes are gathered, and it
gets one of each shape, once in a run.
"""

import json
from functools import cache, reduce
from itertools import chain
from operator import getitem

from jsonschema import Draft202012Validator

from harness import paths

FOLDER = paths.ROOT / "schemas"
OF_THE_VALUE = {"type", "enum", "pattern", "required"}
KEYWORDS = OF_THE_VALUE | {"properties", "additionalProperties", "items", "$ref", "allOf", "anyOf", "if", "else"}
KEYWORDS |= {"$schema", "$defs", "title", "description"}


@cache
def load(name):
    assert (FOLDER / name).exists(), f"schemas/{name} is missing"
    return json.loads((FOLDER / name).read_text(), object_pairs_hook=without_duplicates)


def without_duplicates(pairs):
    members = dict(pairs)
    assert len(members) == len(pairs), f"a key comes twice among {[key for key, _ in pairs]}"
    return members


def applying(file, schema):
    """The schema and all that it takes in, each with its file."""
    assert schema.keys() <= KEYWORDS, f"{file}: these checks do not know {schema.keys() - KEYWORDS}"
    yield file, schema
    if "$ref" in schema:
        other, pointer = schema["$ref"].split("#/")
        yield from applying(other or file, reduce(getitem, pointer.split("/"), load(other or file)))
    if "anyOf" in schema:
        assert schema["anyOf"][1:] == [{"type": "null"}], f"{file}: anyOf is for adding null"
        yield from applying(file, schema["anyOf"][0])
    if "if" in schema:
        assert schema["if"] == {"required": ["error"]}, f"{file}: if is for failures"
        yield from applying(file, schema["else"])
    for part in schema.get("allOf", ()):
        yield from applying(file, part)


class Place:
    """Where values stand in a command's answers, such as clrstack.threads[].name."""

    def __init__(self, name, schemas, has_failed):
        self.name = name
        self.has_failed = has_failed
        self.parts = [part for file, schema in schemas for part in applying(file, schema)]
        self.keywords = {keyword for _, part in self.parts for keyword in part}
        # A failure ends an answer wherever it is.
        kept = OF_THE_VALUE - {"required"} if has_failed else OF_THE_VALUE
        self.validator = Draft202012Validator(
            {"allOf": [{key: part[key] for key in kept & part.keys()} for _, part in self.parts]}
        )
        self.passed = {type(None)} if "anyOf" in self.keywords else set()
        self.children = {}
        self.after_failure = Place(name, schemas, True) if "if" in self.keywords and not has_failed else None

    def child(self, key):
        """`key` is None for the items of an array."""
        if key not in self.children:
            name = f"{self.name}[]" if key is None else f"{self.name}.{key}"
            found = [(file, inner) for file, part in self.parts if (inner := describing(part, key))]
            assert found, f"{name} is not in the schema"
            self.children[key] = Place(name, found, self.has_failed)
        return self.children[key]

    def shapes(self, kind, values):
        """One value for each shape, among values of one type."""
        if kind is dict:
            return dict(zip(map(tuple, values), values, strict=True))
        if kind is str and "enum" in self.keywords:
            return {value: value for value in set(values)}
        if kind is str and "pattern" in self.keywords:
            return {(value[:2], len(value)): value for value in (min(values), max(values))}
        return {kind: values[0]}

    def check(self, values):
        if self.after_failure:
            self.after_failure.check([value for value in values if "error" in (value or ())])
            values = [value for value in values if "error" not in (value or ())]
        kinds = set(map(type, values))
        for kind in kinds:
            alike = values if len(kinds) == 1 else [value for value in values if type(value) is kind]
            shapes = self.shapes(kind, alike)
            for shape in shapes.keys() - self.passed:
                errors = [error.message[:500] for error in self.validator.iter_errors(shapes[shape])]
                assert not errors, f"{self.name}: {errors[0]}"
                self.passed.add(shape)
            if kind is list:
                self.child(None).check(list(chain.from_iterable(alike)))
            elif kind is dict:
                for key in set(chain.from_iterable(shapes)):
                    self.child(key).check([value[key] for value in alike if key in value])


def describing(schema, key):
    if key is None:
        return schema.get("items")
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))


@cache
def top(command):
    file = f"{command or 'common'}.json"
    return Place(command or "answer", [(file, load(file) if command else {"$ref": "#/$defs/answer"})], False)


def parse(line):
    """The answer on a line, which must fit its command's schema."""
    answer = json.loads(line, object_pairs_hook=without_duplicates)
    assert {"command", "complete", "warnings"} <= answer.keys()
    top(answer["command"]).check([answer])
    return answer
