"""Writes the files that hold other files, and damages them."""

import io
import random
import struct
import zipfile

_END, _FREE = 0xFFFFFFFE, 0xFFFFFFFF


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def picture(width, height):
    from PIL import Image

    file = io.BytesIO()
    Image.new("1", (width, height)).save(file, "PNG")
    return file.getvalue()


def mutations(data, count, seed=0):
    """Copies with a few bytes changed, removed or repeated."""
    generator = random.Random(seed)
    for _ in range(count):
        copy = bytearray(data)
        for _ in range(generator.randint(1, 4)):
            start, other = generator.randrange(len(copy)), generator.randrange(len(copy))
            size = generator.choice([1, 1, 1, 4, 30])
            copy[start : start + size] = generator.choice([generator.randbytes(size), copy[other : other + size], b""])
        yield bytes(copy)


def compound_file(tree):
    """From nested dictionaries of streams, each under 4,096 bytes."""
    entries, small, small_table = [], bytearray(), []

    def add(name, content):
        entry = {"name": name, "kind": 1, "next": _FREE, "child": _FREE, "start": _END, "size": 0}
        number = len(entries)
        entries.append(entry)
        if isinstance(content, dict):
            for inner in content.items():
                added = add(*inner)
                entries[added]["next"], entry["child"] = entry["child"], added
        else:
            entry.update(kind=2, size=len(content), start=_store(content, 64, small, small_table))
        return number

    add("Root Entry", tree)
    sectors, table = bytearray(), []
    entries[0].update(kind=5, size=len(small), start=_store(small, 512, sectors, table))
    small_table_start = _store(_numbers(small_table, -len(small_table) % 128), 512, sectors, table)
    directory = _store(b"".join(_entry(**entry) for entry in entries), 512, sectors, table)
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    counts = [0, 1, directory, 0, 4096, small_table_start, -(-len(small_table) // 128), _END, 0, len(table)]
    return header + _numbers(counts, 108) + sectors + _numbers([*table, 0xFFFFFFFD], 127 - len(table))


def _store(data, size, sectors, table):
    start, count = len(table), -(-len(data) // size)
    sectors += data.ljust(count * size, b"\0")
    table += [*range(start + 1, start + count), _END][:count]
    return start if count else _END


def _numbers(values, free):
    return struct.pack(f"<{len(values) + free}I", *values, *[_FREE] * free)


def _entry(name, kind, next, child, start, size):
    wide = name.encode("utf-16-le")
    return struct.pack("<64sHBB3I36xIQ", wide, len(wide) + 2, kind, 1, _FREE, next, child, start, size)
