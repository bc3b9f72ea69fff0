"""Word stores a tick box or a Greek letter from a symbol font as that font's code, and not as Unicode."""

from string import ascii_lowercase, ascii_uppercase

_FONTS: dict[str, dict[int, str]] = {
    "wingdings": {
        **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA8), "☐"),
        **dict.fromkeys((0x78, 0xFD), "☒"),
        **{0xFE: "☑", 0xFB: "✗", 0xFC: "✓", 0x4A: "☺", 0x4C: "☹", 0xE0: "→", 0xE8: "→", 0xDF: "←"},
    },
    "wingdings 2": {0x2A: "☐", 0xA3: "☐", 0x4F: "✗", 0x50: "✓", 0x51: "☒", 0x52: "☑", 0x53: "☒", 0x54: "☒"},
    "symbol": {
        **{ord(mark): mark for mark in " !#%&()*+,-./0123456789:;<=>?[]_{|}"},
        **dict(zip(ascii_lowercase.encode(), "αβχδεφγηιϕκλμνοπθρστυϖωξψζ", strict=True)),
        **dict(zip(ascii_uppercase.encode(), "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", strict=True)),
        **{0xA3: "≤", 0xB3: "≥", 0xB0: "°", 0xB1: "±", 0xB4: "×", 0xB7: "•", 0xB8: "÷", 0xB9: "≠", 0xBB: "≈"},
        **{0xAE: "→", 0xD2: "®", 0xD3: "©", 0xD4: "™", 0xD6: "√", 0xE2: "®", 0xE3: "©", 0xE4: "™"},
    },
}
_PRIVATE_USE = 0xF000  # added to the font's code, or not, depending on how the symbol was typed
_TABLES = {font: codes | {_PRIVATE_USE + code: codes[code] for code in codes} for font, codes in _FONTS.items()}


def in_unicode(text: str, font: str | None) -> str:
    table = _TABLES.get(font.lower()) if font else None
    return text.translate(table) if table else text
