"""Seeded random programs with loops write the same, and fail at the same point, after any pipeline."""

import random

import pytest

import passmgr
from passmgr.formats.ami import AmiFormat
from passmgr.formats.ami.interpreter import RunError, execute
from passmgr.formats.ami.loader import load

SEEDS = range(50)
REGISTERS = ["%a", "%b", "%c", "%d", "%e"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
OPERATORS = ["+", "+", "+", "-", "-", "*", "&", "|", "^", "<<", ">>", *COMPARISONS]
NUMBERS = [0, 0, 1, 1, 2, 3, 5, 8, -1, -2, -7, 2**127 - 1, -(2**127)]


def operand(rng):
    return rng.choice(REGISTERS) if rng.random() < 0.75 else str(rng.choice(NUMBERS))


def statement(rng):
    target, a, b = rng.choice(REGISTERS), operand(rng), operand(rng)
    forms = {
        f"{target} = {a} {rng.choice(OPERATORS)} {b}": 10,
        f"{target} = {target} {rng.choice('+-')} 1": 4,
        f"{target} = {a}": 4,
        f"%t = {target}\n{target} = {a}\n{rng.choice(REGISTERS)} = %t": 2,
        f"{target} = {a} {rng.choice('/%')} {rng.choice([b, 2, 3, -4])}": 1,
        f"write {a}": 3,
        f"read {target}": 1,
    }
    return rng.choices(list(forms), list(forms.values()))[0]


def start(rng):
    """Now and then a register starts unassigned."""
    return ["@start:", *(rng.choice([f"read {r}", f"read {r}", f"{r} = 0"]) for r in REGISTERS if rng.random() < 0.97)]


def tangled(rng):
    """Any graph, irreducible ones too, with phis anywhere. Each block reads, so the input bounds the run."""
    count = rng.randint(2, 7)
    targets = [[n + 1, *rng.choices(range(count + 1), k=rng.randint(0, 1))] for n in range(count)]
    lines = start(rng)
    for n, successors in enumerate(targets):
        sources = [f"@b{m}" for m in range(count) if n in targets[m]] + ["@start"] * (n == 0)
        lines += [f"@b{n}:", f"write {operand(rng)}"]
        for target in rng.sample(REGISTERS, rng.randint(0, 3)):
            pairs = [f"[{rng.choice([target, '%next', 1])}, {source}]" for source in sources]
            lines.append(f"{target} = phi {', '.join(pairs)}".replace("%next, @start", "2, @start"))
        lines += ["read %next", *(statement(rng) for _ in range(rng.randint(0, 4)))]
        lines.append(f"%t = {operand(rng)} {rng.choice(COMPARISONS)} {operand(rng)}")
        rng.shuffle(successors := successors.copy())
        lines.append(f"branch {rng.choice(['%t', '%t', '%next', '%a'])} ? @b{successors[0]} : @b{successors[-1]}")
    return [*lines, f"@b{count}:", *(f"write {register}" for register in REGISTERS)]


def structured(rng):
    """Nested conditions and counting loops, with comparisons that invariants may settle."""
    labels = iter(range(1000))

    def region(depth):
        lines = []
        for _ in range(rng.randint(1, 3)):
            kind, n = rng.random() if depth else 1, next(labels)
            x, y = rng.sample(REGISTERS, 2)
            test = f"%t = {x} {rng.choice(COMPARISONS)} {rng.choice([y, y, operand(rng)])}"
            if kind < 0.3:
                lines += [test, f"branch %t ? @then{n} : @else{n}", f"@then{n}:", *region(depth - 1), f"goto @end{n}"]
                lines += [f"@else{n}:", *region(depth - 1), f"@end{n}:"]
            elif kind < 0.6:
                lines += [f"@loop{n}:", test, f"branch %t ? @body{n} : @end{n}", f"@body{n}:", "read %fuel"]
                lines += [*region(depth - 1) * rng.randint(0, 1), f"{x} = {x} {rng.choice('+-')} 1", f"goto @loop{n}"]
                lines += [f"@end{n}:", f"%t = {x} {rng.choice(COMPARISONS)} {y}", "write %t"]
            else:
                lines.append(statement(rng))
        return lines

    return [*start(rng), *region(3), *(f"write {register}" for register in REGISTERS)]


def outcomes(text, inputs):
    program, results = load(text, "random.ami"), []
    for numbers in inputs:
        try:
            for number in execute(program, iter(numbers)):
                results.append(number)
            results.append("exit")
        except RunError as error:
            results.append(str(error).split()[-1])
    return results


@pytest.mark.parametrize("passes", ["verify", "mem2reg", "default"])
@pytest.mark.parametrize("shape", [tangled, structured])
def test_random_programs(shape, passes):
    manager = passmgr.PassManager(passes)
    for seed in SEEDS:
        rng = random.Random(seed)
        source = text = "\n".join(shape(rng)).encode()
        inputs = [rng.choices(NUMBERS[: rng.choice([8, 11, 13])], k=40) for _ in range(8)]
        expected = outcomes(source, inputs)
        for _ in range(2):  # The second time round reads what the writer wrote.
            module = passmgr.parse(text, "ami")
            manager.run(module)
            text = AmiFormat().write(module)
            assert outcomes(text, inputs) == expected, f"seed {seed}:\n{source.decode()}"
