"""Generated agreements, each with the values that a person would type into a sheet."""

import csv
import datetime
import random

FIELDS = ["parties", "signed", "fee", "term", "risk"]
SYLLABLES = ["ka", "lo", "mi", "ner", "sto", "vax", "bre", "dun", "qui", "zor"]
NUMBERS = {2: "two", 3: "three", 5: "five", 7: "seven"}
CLAUSES = [
    "Each side keeps the other's secrets.",
    "Notices are given in writing within 30 days.",
    "Late payments bear interest of 4% a year.",
    "This page replaces the draft of 3 March 2001.",
    "Neither side may assign its rights.",
]


def agreement(generator, number):
    names = ["".join(generator.sample(SYLLABLES, 3)).title() for _ in range(2)]
    signed = datetime.date(2005, 1, 1) + datetime.timedelta(generator.randrange(6000))
    fee, years, risky = generator.randrange(1000, 90000), generator.choice([0, *NUMBERS]), generator.random() < 0.5
    date = generator.choice([f"{signed:%B} {signed.day}, {signed.year}", f"the {signed.day}th day of {signed:%B, %Y}"])
    clauses = [
        *generator.sample(CLAUSES, 3),
        f"The buyer pays a fee of ${fee:,}.00 after a deposit of ${generator.randrange(10, 900)}.",
        f"It runs for a term of {NUMBERS[years]} ({years}) years." if years else "",
        "The seller's liability is unlimited." if risky else "The seller's liability is capped.",
    ]
    generator.shuffle(clauses)
    opening = f"This agreement is made on {date} between {names[0].upper()}, INC. and {names[1]} LLC."
    return {
        "id": f"a{number}",
        "text": " ".join([opening, *filter(None, clauses)]),
        "parties": f"{names[0]} Inc.; {names[1]} LLC",
        "signed": signed.isoformat(),
        "fee": str(fee),
        "term": f"{years} years" if years else "N/A",
        "risk": "high" if risky else "low",
    }


def agreements(count, seed=0):
    generator = random.Random(seed)
    return [agreement(generator, 1000 * seed + number) for number in range(count)]


def write_sheet(path, rows):
    if path.suffix == ".xlsx":
        from openpyxl import Workbook

        workbook = Workbook()
        for row in (list(rows[0]), *(list(row.values()) for row in rows)):
            workbook.active.append(row)
        workbook.save(path)
        return path
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
