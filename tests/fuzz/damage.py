"""Small changes to the bytes of a file or a word."""

import re

_TOKENS = (
    *(
        "",
        " ",
        "  ",
        "\t",
        "\n",
        "\n\n",
        "\r",
        "\r\n",
        ",",
        ";",
        "|",
        '"',
        '""',
        "'",
        "#",
        ":",
        "/",
        "\\",
        "=",
        "\0",
    ),
    *(
        "-",
        "+",
        ".",
        "(",
        ")",
        "%",
        "$",
        "€",
        "e",
        "0",
        "1",
        "-1",
        "00",
        "007",
        "1e999",
        "1e-999",
        "1e308",
        "inf",
    ),
    *(
        "nan",
        "NA",
        "None",
        "max",
        "true",
        "no",
        "Total",
        "mean",
        "sep=;\n",
        "Unnamed: 0",
        "9" * 19,
        "9" * 400,
    ),
    *(
        "9" * 5000,
        "1,234",
        "1.234",
        "1 234,5",
        "0000-00-00",
        "9999-12-31",
        "0001-01-01",
        "31/02/2024",
        "1/2/03",
    ),
    *("24:00", "1:05 PM", "T25:61", "+99:99", "Z", "Jan", "\ufeff", "\x0c", "\x1c", "\x85", "\xa0", "\u2028"),
    *("\xb2", "\u0663", "\uff11", "\u2212", "\u0130", "\u017f", "e\u0301", "\U0001f600"),
)
_RAW = (b"\xff", b"\xc3", b"\x81", b"\x00", b"\xff\xff\xff\x7f", b"\xff" * 8, b"\x00" * 8)


def token(case):
    return case.pick(*_TOKENS)


def damaged_text(case, content):
    """Whole words and lines are replaced, so that most of it can still be read."""
    for _ in range(case.size(5)):
        parts = re.split(case.pick(rb"([,;|\t\r\n]+)", rb"(\W)", rb"(?<=\n)"), content)
        place, new = (
            case.number(0, len(parts) - 1),
            case.pick(*_RAW) if case.chance(0.05) else token(case).encode(),
        )
        old = parts[place]
        if case.chance(0.15) and old:
            content = content.replace(old, new[:30])
        else:
            parts[place] = case.pick(new, new, old + new, new + old, b"", old * 2, case.pick(*parts))
            content = b"".join(parts)
    return content[: case.number(0, len(content))] if case.chance(0.05) else content


def damaged_bytes(case, content):
    """In place, as offsets point into binary files."""
    content = bytearray(content)
    for _ in range(case.size(3)):
        size = len(content)
        place = case.pick(
            case.number(0, size - 1), case.number(0, min(size, 128) - 1), size - case.size(size)
        )
        new = case.pick(bytes([content[place] ^ 1 << case.number(0, 7)]), case.rng.bytes(1), case.pick(*_RAW))
        content[place : place + len(new)] = new
    return bytes(content[: case.number(0, len(content))] if case.chance(0.1) else content)


def damaged_header(case, content):
    """Of an .npy file, whose header is Python text."""
    end = content.index(b"\n", 10)
    header = damaged_text(case, content[10:end].rstrip()).ljust(end - 10)
    return content[:8] + (len(header) + 1).to_bytes(2, "little") + header + content[end:]
