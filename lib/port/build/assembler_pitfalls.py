"""Source that GNU as accepts, and reads otherwise than other assemblers do."""

import re
from collections.abc import Iterator, Mapping

from port.m68k.forms import FORMS

_TOKENS = re.compile(
    r"""(?P<line>^[ \t]*[#*].*)|(?P<block>/\*(?s:.*?)\*/)|(?P<comment>\|.*)"""
    r"""|"(?:\\.|[^"\\\n])*"|'\\?.'?""",
    re.MULTILINE,
)
_NAME = r"[A-Za-z_.][\w.]*"
_NUMBER = r"(?:0x[0-9a-f]+|\$[0-9a-f]+|0b[01]+|\d+)"
_LABELS = re.compile(r"(?:\s*[\w.$\\@]+:)*\s*")
_LABEL = re.compile(rf"(?m)(?:^|;)\s*({_NAME}):")
_CONSTANT = re.compile(rf"(?im)(?:^|;)\s*(?:\.(?:equ|set)\s+({_NAME})\s*,|({_NAME})\s*=)([^;\n]*)")
_PREPROCESSOR = re.compile(r"\s*#(include|define|undef|if|ifdef|ifndef|elif|else|endif)\b")
_VALUED = re.compile(
    rf"(?i)(?:\.?dc(?:\.[bwl])?|\.(?:byte|word|short|long|int|equ|set|if))\s|{_NAME}\s*="
)
_OCTAL = re.compile(r"(?<![\w.$\\])0+[1-7][0-7]+(?![\w$])")
_UNSIZED_INDEX = re.compile(r"(?i)[(,]\s*%?(?:a[0-7]|sp|fp|pc)\s*,\s*(%?[ad][0-7])\s*\)")
_PC_RELATIVE = re.compile(r"(?i)(?<![^\s,(])([\w.]+)(?:\(|,)\s*%?pc\s*\)")
_MNEMONICS = frozenset(form.name for form in FORMS)
_ENDS = ("rts", "rte", "rtr", "jmp", "bra")
_SECTIONS = (".text", ".data", ".section", ".pushsection", ".popsection", ".previous", ".include")
_FAR = 0x100  # a smaller number before (pc) is meant as a distance


def misreadings(source: str, defines: Mapping[str, int]) -> list[tuple[int, str]]:
    """The number of each such line, with what the assembler makes of it and what to write."""
    code = _TOKENS.sub(_blanked, source)
    constants = {name: str(value) for name, value in defines.items()}
    constants |= {m[1] or m[2]: m[3].strip() for m in _CONSTANT.finditer(code)}
    found = [*_in_comments(source, code, constants), *_in_statements(code, constants)]
    if lone := re.search(r"\r(?![\r\n]|\Z)", source):
        found.append((_line_of(source, lone.start()), "a lone CR ends no line. Save it with LF."))
    return sorted(set(found))


def _blanked(match: re.Match[str]) -> str:
    """Comments become spaces, and strings a placeholder. Every offset stays."""
    return re.sub(r"[^\n]", " " if match.lastgroup else "?", match[0])


def _line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _in_comments(source: str, code: str, constants: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    for match in _TOKENS.finditer(source):
        fault, at = "", match.start()
        if match["line"] and (directive := _PREPROCESSOR.match(match[0])):
            fault = f"`#{directive[1]}` is a comment here. Use .include, .if or NAME = VALUE."
        elif match["comment"]:
            before = code[code.rfind("\n", 0, at) + 1 : at].rpartition(";")[2]
            if _is_cut_short(_statement(before), match[0][1:].rstrip(), constants):
                fault = (
                    "`|` starts a comment, and is no OR. Add flags with +, or set the comment off."
                )
        if fault:
            yield _line_of(source, at), fault


def _is_cut_short(before: str, rest: str, constants: Mapping[str, str]) -> bool:
    """Does the comment read as the rest of a value? One that is set off by a gap does not."""
    if not _VALUED.match(before) or before.endswith(("  ", "\t")):
        return False
    rest = re.split(r"\s\s|\t|;|/\*", rest.strip())[0]
    terms = [term.strip("() ~") for term in re.split(r"<<|>>|[-+*&|,]", rest)]
    if not before.endswith(" "):
        return bool(re.fullmatch(rf"(?i){_NUMBER}|{_NAME}", terms[0]))
    return all(term in constants or re.fullmatch(f"(?i){_NUMBER}", term) for term in terms[:2])


def _statement(text: str) -> str:
    return _LABELS.sub("", text, count=1)


def _in_statements(code: str, constants: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    labels = {".", *_LABEL.findall(code)}
    macros = {name.lower() for name in re.findall(rf"(?i)\.macro\s+({_NAME})", code)}
    in_ram = runs_on = in_macro = False
    for number, line in enumerate(code.split("\n"), 1):
        if remark := re.search(r"(?:^|\s);+\s*[^\s;]", line):
            yield number, (
                "`;` starts no comment, so what follows is assembled. Write | for a comment, "
                "or no space before `;` for a second statement."
            )  # fmt: skip
            line = line[: remark.start()]
        for statement in filter(None, (_statement(part).strip() for part in line.split(";"))):
            word, operands = (*statement.split(None, 1), "")[:2]
            word = word.lower()
            mnemonic = word.partition(".")[0]
            is_instruction = mnemonic in _MNEMONICS and not operands.startswith("=")
            faults = list(_in_operands(statement, constants))
            if not in_ram and _is_origin(statement, labels):
                faults.append(
                    "`.org` pads the section, and sets no address. Give at = ADDRESS in the "
                    "config for free space, or use a hook or a patch to change the host."
                )
            if in_ram and is_instruction and not in_macro:
                faults.append("this section holds no bytes, so the code is lost. Put .text first.")
            if runs_on and _pads_with_zeros(word, operands):
                faults.append("the code runs into padding of zeros. Write .balignw N, 0x4e71.")
            yield from ((number, fault) for fault in faults)
            runs_on = is_instruction and mnemonic not in _ENDS
            in_macro = word == ".macro" or (in_macro and word != ".endm")
            if not in_macro and re.match(r"(?i)(\.section\s+)?\.bss|\.struct|\.offset", statement):
                in_ram = True
            elif word in _SECTIONS or word in macros:
                in_ram = False


def _is_origin(statement: str, labels: set[str]) -> bool:
    """One that counts from a label is meant as padding."""
    origin = re.match(r"(?i)\.org\s(.*)|\.\s*=(.*)", statement)
    return bool(origin and labels.isdisjoint(re.findall(_NAME, origin[1] or origin[2] or "")))


def _pads_with_zeros(word: str, operands: str) -> bool:
    harmless = {".align": ("1", "2"), ".balign": ("1", "2"), ".p2align": ("0", "1")}
    return word in harmless and "," not in operands and operands not in harmless[word]


def _in_operands(statement: str, constants: Mapping[str, str]) -> Iterator[str]:
    if octal := _OCTAL.search(statement):
        yield f"{octal[0]} is octal, and means {int(octal[0], 8)}. Drop the zero, or write 0x."
    if re.search(r"(?i)(?<![\w.$])0x(?![\w\\])", statement):
        yield "0x has no digits, and means 0. Complete the number."
    if index := _UNSIZED_INDEX.search(statement):
        yield f"an index with no size is a long here. Write {index[1]}.w or {index[1]}.l."
    for name in _PC_RELATIVE.findall(statement):
        value = constants.get(name, name)
        if re.fullmatch(r"(?i)0x[0-9a-f]+|[1-9]\d*", value) and int(value, 0) >= _FAR:
            yield (
                f"{name} is a number, so {name}(pc) is that far ahead, and not that address. "
                f"Write ${int(value, 0):x}(pc) for the address, or use a label."
            )
