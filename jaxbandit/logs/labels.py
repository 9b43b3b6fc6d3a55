"""What the words in a cell say about its row being a row of totals."""

import re
from enum import Enum

import numpy as np

from jaxbandit.logs.table import Column

# As Google Ads, Microsoft Advertising and spreadsheets write it.
_TOTAL = (
    "totale?s?|totali|totaal|totalt|totais|sum|summe|summa|somme|suma|soma|gesamt|insgesamt|łącznie|razem|"
    "celkem|spolu|összesen|yhteensä|i alt|toplam|jumlah|tổng(?: cộng| số)?|итого|всего|усього|разом|σύνολο|"
    '合計|合计|总计|總計|総計|총계|합계|전체|รวม|ทั้งหมด|कुल|الإجمالي|المجموع|סה["״]כ'
)
_GRAND = (
    "(?:grand|sub|overall|account|report)[ -]?totals?|totale? (?:général|general|geral|generale|complessivo)|"
    "sous-total|gesamt(?:summe|ergebnis)|zwischensumme|(?:eind|sub)totaal|общий итог|小計|小计"
)
_CLEAR = re.compile(rf"(?i)\s*(?:{_GRAND}|(?:{_GRAND}|{_TOTAL})(?:\s*[:：].*|\s+[-–—]\s.+|\s*\(.+\)))\s*\Z")
_BARE = re.compile(rf"(?i)\s*(?:{_TOTAL})\s*\Z")
_WITHIN = re.compile(rf"(?i)\b(?:{_TOTAL}|all)\b")
_LONGEST = 100
_TWO_PARTS = re.compile(rf"(?=[^ :：]*[ :：]).{{0,{_LONGEST}}}\Z")
_BEFORE_COLON = re.compile(r"\D+?[:：]")


class Label(Enum):
    BARE = 1  # "Total", which could also be a keyword or a firm
    CLEAR = 2  # "Total: Account" or "Grand total"


def labels_in(column: Column) -> dict[int, Label]:
    """By their codes, the cells of a column that are labels."""
    clear = {code: Label.CLEAR for code in column.matching(_CLEAR) if len(column.distinct[code]) <= _LONGEST}
    return dict.fromkeys(column.matching(_BARE), Label.BARE) | clear


def mentions_total(text: str) -> bool:
    """As "Total Wine" does, and "Results from all campaigns"."""
    return bool(_WITHIN.search(text))


def stems_in(column: Column) -> np.ndarray:
    """For each distinct cell, what the labels of several totals would share in any language: the "Kokku:" of
    "Kokku: konto", or the " Kokku" of "kites Kokku" if "kites" is in the column. Any other cell is its own stem."""
    stems, codes = column.distinct.copy(), column.matching(_TWO_PARTS)
    cells = set(column.distinct) if len(codes) else set()
    for code in codes:
        text = str(stems[code]).strip()
        name, space, word = text.rpartition(" ")
        if found := _BEFORE_COLON.match(text):
            stems[code] = found[0]
        elif name and name in cells:
            stems[code] = space + word
    return stems
