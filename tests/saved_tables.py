"""One table, saved in the ways that people and spreadsheets save them."""

import csv
from functools import partial

import openpyxl


def as_text(stem, rows, separator=",", mark=".", encoding="utf-8", edit=list):
    path = stem.with_suffix(".csv")
    cells = [
        [str(x).replace(".", mark) if isinstance(x, float) else x for x in row] for row in rows
    ]
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(edit(cells))
    return path


def as_workbook(stem, rows, edit=list):
    book = openpyxl.Workbook()
    for row in edit(rows):
        book.active.append(row)
    book.save(stem.with_suffix(".xlsx"))
    return stem.with_suffix(".xlsx")


def titled(rows):
    return [["Run 3, second plate"], [], *rows]


def gapped(rows):
    blank = [""] * len(rows[0])
    return [blank, rows[0], blank, *rows[1:-1], [], rows[-1], blank]


def shouted(rows):
    return [[name.upper() for name in rows[0]], *rows[1:]]


SAVINGS = {
    "commas": as_text,
    "tabs": partial(as_text, separator="\t"),
    "decimal commas": partial(as_text, separator=";", mark=","),
    "quoted decimal commas": partial(as_text, mark=","),
    "BOM": partial(as_text, encoding="utf-8-sig"),
    "UTF-16": partial(as_text, separator="\t", encoding="utf-16"),
    "Windows": partial(as_text, encoding="cp1252"),
    "title": partial(as_text, edit=titled),
    "title and decimal commas": partial(as_text, separator=";", mark=",", edit=titled),
    "empty rows": partial(as_text, edit=gapped),
    "upper case": partial(as_text, edit=shouted),
    "workbook": as_workbook,
    "workbook with title": partial(as_workbook, edit=titled),
}
