"""Linear forms against execution, and pointers taken apart."""

import itertools

import pytest

import passmgr
from passmgr.analyses import Addresses, LinearForm, LinearForms, constant_step, strip_offsets
from passmgr.errors import IRError


def values_of(arguments, body):
    text = (
        f'target datalayout = "e-p:32:32"\ndefine void @f({arguments}) {{\n{body.replace("; ", chr(10))}\nret void\n}}'
    )
    function = passmgr.parse(text).function("f")
    return {value.name: value for value in (*function.arguments, *function.instructions())}, function.module.layout


def test_a_form_is_its_value_whatever_wraps():
    body = "%s = add i4 %x, %y; %d = shl i4 %s, 3; %n = xor i4 %y, -1; %m = mul i4 5, %n; %r = sub i4 %d, %m"
    values, _ = values_of("i4 %x, i4 %y", body)
    forms = LinearForms()
    form = forms.of(values["r"])
    for x, y in itertools.product(range(16), repeat=2):
        numbers = {forms.of(values[name]).atom: LinearForm.of_constant(n, 4) for name, n in (("x", x), ("y", y))}
        assert form.substitute(numbers) == LinearForm.of_constant((x + y) * 8 - 5 * ~y, 4)


@pytest.mark.parametrize("bits", [1, 8])
def test_equal_sums_are_equal_forms(bits):
    values, _ = values_of(f"i{bits} %x, i{bits} %y", f"%s = add i{bits} %x, %y; %r = sub i{bits} %s, %y")
    forms = LinearForms()
    assert forms.of(values["r"]) == forms.of(values["x"]) != forms.of(values["s"])
    assert forms.atoms[forms.of(values["r"]).atom] is values["x"]


def test_products_symbols_and_cycles_are_atoms():
    values, _ = values_of("i8 %x, ptr %p", "%m = mul i8 %x, %x; ret void; dead:; %a = add i8 %b, 1; %b = add i8 %a, 1")
    forms = LinearForms()
    assert forms.atoms[forms.of(values["m"]).atom] is values["m"]
    assert forms.atoms[forms.symbol("trips", 8).atom] == "trips"
    assert forms.of(values["a"]).terms
    with pytest.raises(IRError, match="expected an integer"):
        forms.of(values["p"])


def test_a_pointer_comes_apart():
    body = "%j = add i32 %i, 1; %row = getelementptr [4 x i32], ptr %a, i32 %j; %same = bitcast ptr %row to ptr; "
    values, layout = values_of("ptr %a, i32 %i", body + "%p = getelementptr i32, ptr %same, i32 -2")
    assert [constant_step(values[name], layout) for name in ("a", "row", "same", "p")] == [None, None, 0, -8]
    assert strip_offsets(values["p"], layout) == (values["row"], -8)
    assert Addresses(layout)[values["p"]] == (values["a"], 8, ((values["i"], 16),), values["row"], True)


def test_offsets_wrap_and_cycles_end():
    body = "%p = getelementptr i8, ptr %a, i32 2147483647; %q = getelementptr i8, ptr %p, i32 2; "
    values, layout = values_of("ptr %a", body + "ret void; dead:; %c = getelementptr i8, ptr %c, i32 0")
    assert strip_offsets(values["q"], layout) == (values["a"], -2147483647)
    assert strip_offsets(values["c"], layout, max_steps=None) == (values["c"], 0)
