"""Mistakes that a change could plausibly make, each as one replacement in one file of src/."""

from typing import NamedTuple


class Fault(NamedTuple):
    name: str
    file: str
    right: str
    wrong: str


RULES = [
    Fault(
        "divisor's slope has the wrong sign",
        "ops/arithmetic.cpp",
        "return -y / b;",
        "return y / b;",
    ),
    Fault(
        "overwritten values get a gradient",
        "ops/selection.cpp",
        "overwrites && among_indices.count() != 1",
        "false",
    ),
    Fault(
        "ties do not share a gradient", "ops/reduce.cpp", "axes), 1 / ties)", "axes), 1 + 0 * ties)"
    ),
    Fault(
        "cumsum is its own transpose",
        "ops/cumulative.cpp",
        "Direction::of(op.params).opposite().params()",
        "op.params",
    ),
    Fault(
        "a batch of transposed factors is merged",
        "ops/products.cpp",
        "(!a.is_transposed || rows == 1)",
        "true",
    ),
    Fault(
        "adding +0 is dropped", "ops/arithmetic.cpp", "std::signbit(value) != negated_first", "true"
    ),
    Fault("a check is hoisted out of a loop", "ops/loop.cpp", "primitive.can_fail || ", ""),
]

FUSION = [
    Fault(
        "one loop too many is shared",
        "compile/fuse.cpp",
        "read.shareable < needed",
        "read.shareable + 1 < needed",
    ),
    Fault(
        "groups may form a cycle",
        "compile/fuse.cpp",
        "!may_reach_indirectly(a, b) && !may_reach_indirectly(b, a)",
        "true",
    ),
    Fault(
        "effects lose their order",
        "compile/fuse.cpp",
        "groups_[before].readers.push_back(member);",
        "{}",
    ),
    Fault(
        "any statement can be an epilogue", "compile/fuse.cpp", "statement.is_elementwise() &&", ""
    ),
]

MEMORY = [
    Fault(
        "a kernel overwrites what it reads later",
        "compile/plan.cpp",
        "index.value_or(instr.immediate) == instr.immediate",
        "true",
    ),
    Fault(
        "a temporary is freed one step early",
        "compile/plan.cpp",
        "*uses.at(id).rbegin() : now",
        "std::max(now + 1, *uses.at(id).rbegin()) - 1 : now",
    ),
    Fault(
        "an input is reused at its last read",
        "compile/plan.cpp",
        "rbegin() + 1 : 0",
        "rbegin() : 0",
    ),
    Fault(
        "a copy's target is written while in use",
        "compile/plan.cpp",
        "*others.upper_bound(born) < now ||",
        "",
    ),
    Fault(
        "a view gives away its owner's memory",
        "runtime/compiled_program.cpp",
        " && is_unshared(node.owner)",
        "",
    ),
]

TAILS = [
    Fault(
        "unused lanes join a sum",
        "compile/schedule/vectorize.cpp",
        "mask.exists() ? select(mask, value, identity_for(instr)) : ",
        "",
    ),
    Fault("unused lanes are checked", "compile/schedule/vectorize.cpp", "in[0] | !mask_", "in[0]"),
    Fault(
        "a tail reads a whole vector",
        "compile/schedule/vectorize.cpp",
        "to.load(address, mask)",
        "to.load(address)",
    ),
    Fault(
        "a tail writes a whole vector",
        "compile/schedule/vectorize.cpp",
        "to.store(address, value, mask)",
        "to.store(address, value)",
    ),
]

FAULTS = RULES + FUSION + MEMORY + TAILS
