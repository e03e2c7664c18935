"""The kinds of function in a family. Each but the first has a shape that some whole-program pass looks for."""

from __future__ import annotations

from campaign.families.family import THROWN_TYPES, Family, Member
from campaign.functions.body import body_lines

_PERSONALITY = "personality ptr @__gxx_personality_v0"
_PAD = "{ ptr, i32 }"


def populate(family: Family) -> str:
    """Define the members, and return the function that the driver is to call, which lets no exception out."""
    random = family.random
    random.choice((_random_body, _reader, _thrower))(family)
    kinds = (_random_body, _reader, _thrower, _forwarder, _recursive, _handler, _handler)
    for kind in [*random.choices(kinds, k=random.randint(2, 5)), _random_body]:
        kind(family)
    name, lines = f"@{family.name}", []
    members = [family.members[-1], *random.sample(family.members, 3)]
    for step, member in enumerate(members):
        lines += [
            f"  %r{step} = invoke i32 {member.name}({_passing_on(family, member)})",
            f"      to label %ok{step} unwind label %pad{step}",
            f"pad{step}:",
            f"  %e{step} = landingpad {_PAD} catch ptr null",
            f"  %x{step} = extractvalue {_PAD} %e{step}, 0",
            f"  %y{step} = call i32 @catch(ptr %x{step})",
            f"  br label %next{step}",
            f"ok{step}:",
            f"  br label %next{step}",
            f"next{step}:",
            f"  %v{step} = phi i32 [ %r{step}, %ok{step} ], [ %y{step}, %pad{step} ]",
            "  store ptr @h, ptr @leak",
            f"  call void @note32(ptr @hash, i32 %v{step})",
        ]
    for index, variable in enumerate(family.constructed):
        lines += [f"  %w{index} = load i64, ptr {variable}, align 4", f"  call void @note64(ptr @hash, i64 %w{index})"]
    head = f"define i32 {name}(i32 %a, i32 %b, i8 %c, i64 %d, ptr %p, ptr %q) {_PERSONALITY} {{"
    family.definitions.append("\n".join([head, *lines, "  ret i32 0", "}\n"]))
    return name


def _passing_on(family: Family, member: Member) -> str:
    random = family.random
    return family.arguments(member, [*random.sample(("%a", "%b"), 2), "%c", "%d"], random.choices(("%p", "%q"), k=2))


def _random_body(family: Family) -> None:
    random = family.random
    body = body_lines(random, family.pointer_size, random.randint(3, 4), family.statements())
    family.define(family.fresh("body"), body, by_value=random.random() < 0.3)


def _reader(family: Family) -> None:
    """It loads through %p, perhaps only sometimes, and perhaps after a store that may reach the same bytes."""
    random = family.random
    offset = random.choice((0, 0, 4, 8))
    target = random.choice(("%q", "%q", "@g", "%p", "%p", None, None))
    body = [
        "entry:",
        *([f"  %to = getelementptr i8, ptr {target}, i32 {offset}", "  store i32 %b, ptr %to"] if target else []),
        f"  %from = getelementptr i8, ptr %p, i32 {offset}",
        *(
            ["  %skip = icmp eq i32 %a, 1", "  br i1 %skip, label %none, label %read", "none:", "  ret i32 3", "read:"]
            * (random.random() < 0.4)
        ),
        "  %v = load i32, ptr %from",
        "  ret i32 %v",
    ]
    family.define(family.fresh("reader"), body, by_value=random.random() < 0.3)


def _thrower(family: Family) -> None:
    random = family.random
    body = [
        f"  %odd = trunc i32 {random.choice(('%a', '%b'))} to i1",
        f"  call void @throw.if(i1 %odd, ptr {random.choice(THROWN_TYPES)}, i32 %a)",
        f"  ret i32 {random.choice(('%a', '%b', '7'))}",
    ]
    family.define(family.fresh("thrower"), body)


def _forwarder(family: Family) -> None:
    """Its parameters and its result are live only if the callee's are."""
    member = family.callee()
    body = [f"  %r = call i32 {member.name}({_passing_on(family, member)})", "  ret i32 %r"]
    family.define(family.fresh("forwarder"), body)


def _recursive(family: Family) -> None:
    """It calls itself last, or last but for one operation; and may hand itself a slot, so that frames cannot merge."""
    random, name = family.random, family.fresh("recursive")
    operation = random.choice(("add", "mul", "and", "or", "xor", "sub", None))
    passed = random.choice(("%p", "%q", "%slot"))
    body = [
        "entry:",
        "  %slot = alloca [2 x i64], align 8",
        "  store i32 %b, ptr %slot",
        "  %seen = load i32, ptr %p",
        "  %left = and i32 %a, 3",
        "  %done = icmp eq i32 %left, 0",
        "  br i1 %done, label %base, label %again",
        "base:",
        f"  ret i32 {random.choice(('%seen', '%b', '5'))}",
        "again:",
        "  %less = sub i32 %a, 1",
        "  %mixed = add i32 %b, %a",
        f"  %r = call i32 {name}(i32 %less, i32 %mixed, i8 %c, i64 %d, ptr {passed}, ptr %q)",
        *([f"  %s = {operation} i32 %r, %seen", "  ret i32 %s"] if operation else ["  ret i32 %r"]),
    ]
    family.define(name, body)


def _handler(family: Family) -> None:
    """Two invokes share a pad, which cleans up, catches one type, or does both."""
    random, first, second = family.random, family.callee(), family.callee()
    caught = random.choice((*THROWN_TYPES, None))
    cleans_up = caught is None or random.random() < 0.5
    body = [
        "entry:",
        f"  %r = invoke i32 {first.name}({_passing_on(family, first)}) to label %second unwind label %pad",
        "second:",
        "  store ptr @h, ptr @leak",
        f"  %s = invoke i32 {second.name}({_passing_on(family, second)}) to label %done unwind label %pad",
        "done:",
        "  %result = phi i32 [ %s, %second ]" + ", [ %payload, %catch ]" * bool(caught),
        "  ret i32 %result",
        "pad:",
        "  %progress = phi i32 [ -1, %entry ], [ %r, %second ]",
        f"  %e = landingpad {_PAD} {'cleanup' * cleans_up} {f'catch ptr {caught}' * bool(caught)}",
        *["  call void @note32(ptr @hash, i32 %progress)"] * cleans_up,
    ]
    if caught:
        body += [
            f"  %selector = extractvalue {_PAD} %e, 1",
            f"  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr {caught})",
            "  %matches = icmp eq i32 %selector, %wanted",
            "  br i1 %matches, label %catch, label %resume",
            "catch:",
            f"  %exception = extractvalue {_PAD} %e, 0",
            "  %payload = call i32 @catch(ptr %exception)",
            "  br label %done",
            "resume:",
        ]
    family.define(family.fresh("handler"), [*body, f"  resume {_PAD} %e"], personality=_PERSONALITY)
