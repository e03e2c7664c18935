"""A long array is read piece by piece, and must mean just what the grammar makes of it."""

import pytest

import passmgr
from passmgr.formats.llvm import long_arrays, outline
from passmgr.ir import I16, I32
from passmgr.ir.basics.header import UnreadArray
from passmgr.ir.folding import fold_load
from passmgr.ir.internals import header_of

ROW = "{ i32, i16, [2 x i8] }"
COUNT = 400


def table(element, shape=ROW, count=COUNT, tail=", align 4", kind="constant"):
    elements = ", ".join(f"{shape} {element(index)}" for index in range(COUNT))
    return f'target datalayout = "e"\n@g = global i8 0\n@t = {kind} [{count} x {shape}] [{elements}]{tail}\n'


def row(index):
    return f"{{ i32 {-index}, i16 {index % 7}, [2 x i8] zeroinitializer }}"


def packed(odd=None, odd_type=None, linkage=""):
    """Rows of two types, as clang writes those that end in zeros. Row 77 may be an odd one."""
    types = ["<{ i32, [2 x i16] }>" if index % 3 else "{ i32, [4 x i8] }" for index in range(COUNT)]
    rows = [
        f"{types[index]} <{{ i32 {-index}, [2 x i16] zeroinitializer }}>"
        if index % 3
        else f'{types[index]} {{ i32 {-index}, [4 x i8] c"@,\\{index % 256:02X}]" }}'
        for index in range(COUNT)
    ]
    types[77], rows[77] = odd_type or types[77], odd or rows[77]
    variable = f"@t = {linkage}constant <{{ {', '.join(types)} }}> <{{ {', '.join(rows)} }}>, align 4"
    return f'target datalayout = "e"\n@g = global i8 0\n{variable}\n'


def with_tail(element, shape=ROW, count=COUNT):
    """An array that is only partly filled, as clang writes it."""
    first, rest = f"[{count} x {shape}]", f"[9 x {shape}]"
    elements = ", ".join(f"{shape} {element(index)}" for index in range(COUNT))
    variable = f"@t = constant <{{ {first}, {rest} }}> <{{ {first} [{elements}], {rest} zeroinitializer }}>"
    return f'target datalayout = "e"\n@g = global i8 0\n{variable}\n'


def meaning(text):
    try:
        module = passmgr.parse(text)
    except passmgr.ParseError as error:
        return str(error)
    return str(module), str(module.get("t").initializer), module.get("t").align


@pytest.fixture(autouse=True)
def short_lines_count_as_long(monkeypatch):
    monkeypatch.setattr(outline, "LONG_LINE", 1000)
    monkeypatch.setattr(long_arrays, "LONG_LINE", 1000)


@pytest.mark.parametrize(
    "text",
    [
        table(row),
        table(row, tail="\n, align 8"),
        table(row, tail=', section "a]"'),
        table(row, tail=" ; a comment ]"),
        table(row, tail=", align 3"),
        table(row, count=COUNT + 1),
        table(lambda index: row(index) if index != 77 else "{ i32 1, i32 2, [2 x i8] zeroinitializer }"),
        table(lambda index: row(index) if index != 77 else f"{row(1)}, i8 0"),
        table(lambda index: f"{index}.000000e+00", "double"),
        table(lambda index: "{ float 1.000000e-01 }" if index == 9 else "{ float 1.0 }", "{ float }"),
        table(lambda index: "{ ptr null, double 1.500000e+00 }", "{ ptr, double }"),
        table(lambda index: "@missing" if index == 5 else "null", "ptr"),
        table(lambda index: 'c", [11 x i8] "', "[12 x i8]"),
        table(lambda index: 'c", [12 x i8] "', "[12 x i8]"),
        table(lambda index: 'c"a\\00"' if index != 77 else 'c"a\\0"', "[2 x i8]"),
        packed(),
        packed(linkage="appending "),
        packed("i32 1"),
        packed("i32 1", "i32"),
        packed("i32 1, i32 2", "i32"),
        packed("ptr @g", "ptr"),
        packed("ptr @missing", "ptr"),
        packed("ptr addrspace(1) null", "ptr"),
        packed("token none", "token"),
        packed('[2 x i8] c"abc"', "[2 x i8]"),
        packed('[7 x i8] c" }> <{ "', "[7 x i8]"),
        packed().replace(" }>, align", ", }>, align"),
        with_tail(row),
        with_tail(row, count=COUNT + 1),
        with_tail(lambda index: row(index) if index != 77 else "{ i32 1 }"),
        with_tail(str, "i64"),
        with_tail(str, "i64", COUNT - 1),
        with_tail(lambda index: "@g", "ptr"),
        with_tail(lambda index: 'c", [12 x i8] "', "[12 x i8]"),
    ],
    ids=range(34),
)
def test_the_short_cut_changes_nothing(text, monkeypatch):
    quick = meaning(text)
    monkeypatch.setattr(outline, "LONG_LINE", len(text))
    monkeypatch.setattr(outline, "cut_long_array", lambda line: None)
    assert quick == meaning(text)


def test_the_globals_in_a_long_array_have_it_as_a_user():
    module = passmgr.parse(table(lambda index: "@g", "ptr"))
    assert list(module.get("g").users) == [module.get("t")]


@pytest.mark.parametrize("text", [table(row), packed(), with_tail(row)], ids=["array", "packed", "tail"])
def test_a_load_from_one_element_leaves_the_others_as_text(text):
    module = passmgr.parse(text)
    assert fold_load(I32, module.get("t"), module.layout, 48).signed == -6
    assert isinstance(header_of(module.get("t")).value, UnreadArray)


@pytest.mark.parametrize("text", [table(row), packed(), with_tail(row)], ids=["array", "packed", "tail"])
def test_a_load_folds_alike_before_and_after_the_array_is_built(text):
    module = passmgr.parse(text)
    variable = module.get("t")
    places = [(kind, offset) for offset in (0, 2, 44, 8 * COUNT - 4, 46, -8, 8 * COUNT) for kind in (I16, I32)]
    unread = [fold_load(kind, variable, module.layout, offset) for kind, offset in places]
    assert fold_load(I32, variable, module.layout, 40).signed == -5
    assert variable.initializer is not None
    built = [fold_load(kind, variable, module.layout, offset) for kind, offset in places]
    assert unread == built


def test_a_load_from_an_array_that_may_be_written_is_not_folded():
    module = passmgr.parse(table(row, kind="global"))
    assert fold_load(I32, module.get("t"), module.layout, 40) is None
