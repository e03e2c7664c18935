"""Where a generated function's instructions go, and what is remembered in order to repeat them."""

from __future__ import annotations

from random import Random

from campaign.functions.pool import Integer, Pointer, Pool, Typed


class Writer:
    def __init__(self, random: Random, pointer_size: int) -> None:
        self.random = random
        self.pointer_size = pointer_size
        self.pool = Pool()
        self.lines: list[str] = []
        self.expressions: list[tuple[str, Integer, Integer]] = []
        self.comparisons: list[tuple[str, Integer, Integer]] = []
        self.accesses: list[tuple[Pointer, int]] = []
        self._names = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fresh(self, stem: str = "v") -> str:
        self._names += 1
        return f"%{stem}{self._names}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str, stem: str = "v") -> str:
        """Name a result that nothing else may pick up, as it could be poison."""
        name = self.fresh(stem)
        self.do(f"{name} = {instruction}")
        return name

    def integer(self, bits: int, instruction: str) -> Integer:
        value = Integer(self.let(instruction, "c" if bits == 1 else "v"), bits)
        self.pool.integers.append(value)
        return value

    def typed(self, type: str, instruction: str) -> Typed:
        value = Typed(self.let(instruction), type)
        self.pool.typed.append(value)
        return value

    def pointer(self, like: Pointer, instruction: str) -> Pointer:
        value = Pointer(self.let(instruction, "p"), like.room, like.align, like.scope)
        self.pool.pointers.append(value)
        return value

    def resized(self, value: Integer, bits: int) -> Integer:
        if value.bits == bits:
            return value
        opcode = "trunc" if bits < value.bits else self.random.choice(("zext", "sext"))
        return self.integer(bits, f"{opcode} {value} to i{bits}")

    def observe(self, value: Integer) -> None:
        """Make the value count towards what the program prints."""
        bits = next(bits for bits in (1, 8, 16, 32, 64) if bits >= value.bits)
        self.do(f"call void @note{bits}(ptr @hash, {self.resized(value, bits)})")
