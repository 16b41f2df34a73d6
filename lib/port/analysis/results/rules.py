"""The named rules: every reason that the survey has for calling something code or a pointer."""

import enum

from port.core.result import Evidence


class Rule(enum.IntEnum):
    # Why a run of instructions is code.
    VECTOR = enum.auto()
    HINTED_ENTRY = enum.auto()
    DECLARED_ENTRY = enum.auto()
    BRANCH = enum.auto()
    CALL = enum.auto()
    RETURN = enum.auto()
    INLINE_DATA = enum.auto()
    JUMP_TABLE = enum.auto()
    REGISTER = enum.auto()
    STORED_HANDLER = enum.auto()
    HINTED_CODE = enum.auto()
    HINTED_TABLE = enum.auto()
    EXECUTED = enum.auto()
    CODE_LIKE = enum.auto()
    ADDRESS_TAKEN = enum.auto()
    POINTER_ROW = enum.auto()
    POINTED_AT = enum.auto()
    AMONG_CODE = enum.auto()
    AFTER_CODE = enum.auto()
    # Why a value is an address.
    OPERAND = enum.auto()
    GLOBAL_BASE = enum.auto()
    USED_AS_ADDRESS = enum.auto()
    DECLARED_POINTER = enum.auto()
    HINTED_POINTER = enum.auto()
    POINTER_TABLE = enum.auto()
    WITNESSED = enum.auto()
    # Why it may be one. Nothing from here on is proof.
    POINTER_LIKE = enum.auto()
    LOOKALIKE = enum.auto()
    COMPARED = enum.auto()
    # What still speaks for a value that was taken for a number.
    MOVED_CONSTANT = enum.auto()
    READ_AS_LONG = enum.auto()
    CHAINED = enum.auto()
    IN_A_ROW = enum.auto()
    IN_RANGE = enum.auto()

    @property
    def evidence(self) -> Evidence:
        if self.name.startswith("HINTED"):
            return "hinted"
        if self.name.startswith("DECLARED"):
            return "declared"
        guessed = Rule.CODE_LIKE <= self <= Rule.AFTER_CODE or self >= Rule.POINTER_LIKE
        return "inferred" if guessed or self is Rule.POINTER_TABLE else "measured"


MEANINGS = {
    Rule.VECTOR: "an exception vector points here",
    Rule.HINTED_ENTRY: "given as an entry",
    Rule.DECLARED_ENTRY: "a declared table or record points here",
    Rule.BRANCH: "a branch or jump leads here",
    Rule.CALL: "a call leads here",
    Rule.RETURN: "a call returns here",
    Rule.INLINE_DATA: "a call returns here, past the data that follows it",
    Rule.JUMP_TABLE: "an entry of a jump table leads here",
    Rule.REGISTER: "a register holds this address when it is jumped through",
    Rule.STORED_HANDLER: "this address is stored in a place that code jumps through",
    Rule.HINTED_CODE: "given as code",
    Rule.HINTED_TABLE: "an entry of a table given as a hint leads here",
    Rule.EXECUTED: "a trace shows it running",
    Rule.CODE_LIKE: "far likelier as code than as data",
    Rule.ADDRESS_TAKEN: "reads well as code, and code takes its address",
    Rule.POINTER_ROW: "reads well as code, and one of several code pointers in a row points here",
    Rule.POINTED_AT: "reads well as code, lies among code, and a likely pointer points here",
    Rule.AMONG_CODE: "much likelier as code than as data, and lies among code",
    Rule.AFTER_CODE: "reads well as code, and directly follows other code",
    Rule.OPERAND: "the addressing mode makes it an address",
    Rule.GLOBAL_BASE: "an offset from a register that holds one address throughout the program",
    Rule.USED_AS_ADDRESS: "the value is later read, written or jumped through",
    Rule.DECLARED_POINTER: "a declared table or record has a pointer here",
    Rule.HINTED_POINTER: "given as a pointer",
    Rule.POINTER_TABLE: "it stands in a table of values that each name the start of a known object",
    Rule.WITNESSED: "it differs in a sibling by the distance that its target moved",
    Rule.POINTER_LIKE: "far likelier as a pointer, but nothing proves it",
    Rule.LOOKALIKE: "could be an address or a number",
    Rule.COMPARED: "only compared with, which an address and a number both can be",
    Rule.MOVED_CONSTANT: "taken for a number, but code moves it or adds it",
    Rule.READ_AS_LONG: "taken for a number, but code reads it as a long",
    Rule.CHAINED: "taken for a number, but pointers lead to it from an address that code names",
    Rule.IN_A_ROW: "taken for a number, but its evenly spaced neighbours look like pointers",
    Rule.IN_RANGE: "taken for a number, though it lies in the program",
}
