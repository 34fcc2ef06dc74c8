"""The schemas themselves, and the check that the harness makes of every answer."""

import json

import pytest
from harness import all_commands, paths, schemas
from jsonschema import Draft202012Validator, RefResolver

INSTALLED = paths.INSTALLED_CLI.parents[1] / "share/clrlens/schemas"


def errors_as_published(answer):
    """What a user's validator finds, given the installed files."""
    file = INSTALLED / f"{answer['command']}.json"
    schema = json.loads(file.read_text())
    validator = Draft202012Validator(schema, resolver=RefResolver(file.as_uri(), schema))
    return [error.message for error in validator.iter_errors(answer)]


def test_every_command_has_a_schema_and_it_is_installed(cli):
    names = {command["name"] for command in cli("help", "--json").answers[0]["commands"]}
    assert {file.stem for file in schemas.FOLDER.iterdir()} == names | {"common"}
    for file in schemas.FOLDER.iterdir():
        assert (INSTALLED / file.name).read_text() == file.read_text()
        Draft202012Validator.check_schema(schemas.load(file.name))


def test_every_reference_resolves_and_every_required_key_is_described():
    seen = set()

    def visit(place):
        parts = [part for _, part in place.parts]
        if tuple(map(id, parts)) in seen:
            return
        seen.add(tuple(map(id, parts)))
        keys = {key for part in parts for key in part.get("properties", ())}
        assert {key for part in parts for key in part.get("required", ())} <= keys, place.name
        assert place.keywords & {"type", "enum"}, place.name
        for key in keys | ({None} if "items" in place.keywords else set()):
            visit(place.child(key))

    for file in schemas.FOLDER.iterdir():
        visit(schemas.top(None if file.stem == "common" else file.stem))
    assert len(seen) > 500


@pytest.mark.parametrize(
    "commands",
    [
        ["clrstack -a", "clrcrash", "clrhang -all", "dumpclass System.AppContext", "retained", "eeheap", "dumpmd 8"],
        pytest.param(all_commands.WHOLE_PROCESS, marks=pytest.mark.slow),
    ],
)
def test_whole_answers_fit_the_schemas_as_published(cli, zoo10, commands):
    for answer in all_commands.answers(cli, zoo10.targets["heap"], commands):
        assert errors_as_published(answer) == [], answer["command"]


def census(last_row):
    """An answer of dumpheap with many sound rows, and this one among them."""
    rows = [{"mt": hex(8 * n), "count": n, "bytes": n, "name": "T"} for n in range(1, 100)]
    rows.insert(50, last_row)
    return {"command": "dumpheap", "types": rows, "skipped_bytes": 0, "complete": True, "warnings": []}


ROW = {"mt": "0x10", "count": 1, "bytes": 24, "name": "T"}


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (ROW | {"mt": "10"}, "does not match"),
        (ROW | {"mt": 16}, "not of type 'string'"),
        (ROW | {"count": "1"}, "not of type 'integer'"),
        (ROW | {"count": True}, "not of type 'integer'"),
        (ROW | {"name": None}, "not of type 'string'"),
        ({"mt": "0x10", "count": 1, "name": "T"}, "'bytes' is a required"),
    ],
)
def test_one_wrong_row_is_found(row, complaint):
    schemas.parse(json.dumps(census(ROW)))
    with pytest.raises(AssertionError, match=complaint):
        schemas.parse(json.dumps(census(row)))
    assert [complaint in error for error in errors_as_published(census(row))] == [True]


def test_a_new_key_fails_the_tests_but_not_a_users_validator():
    answer = census(ROW | {"age": 3})
    with pytest.raises(AssertionError, match=r"dumpheap.types\[\].age is not in the schema"):
        schemas.parse(json.dumps(answer))
    assert errors_as_published(answer) == []


def test_a_key_that_comes_twice_is_found():
    with pytest.raises(AssertionError, match="comes twice"):
        schemas.parse(json.dumps(census(ROW)).replace('"bytes": 24', '"bytes": 24, "bytes": 24'))


def test_a_failure_may_lack_keys_and_is_still_checked():
    failure = {"complete": False, "error": {"code": "interrupted", "message": "interrupted"}}
    answer = census({"mt": "0x10"}) | failure
    assert errors_as_published(schemas.parse(json.dumps(answer))) == []
    with pytest.raises(AssertionError, match="not of type"):
        schemas.parse(json.dumps(census({"mt": 16}) | failure))
    with pytest.raises(AssertionError, match="is not one of"):
        schemas.parse(json.dumps(answer | {"error": {"code": "odd", "message": ""}}))


def test_a_commands_help_is_the_answer_of_help(cli):
    assert cli("clrinfo", "--help", "--json").answers == cli("help", "clrinfo", "--json").answers != []
    assert cli("some.core", "-c", "nonsense --json").answers[0]["command"] is None
