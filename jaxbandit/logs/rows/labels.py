"""What the words in a cell say about its row being a row of totals."""

import re
from enum import Enum

import numpy as np

from jaxbandit.logs.table import Column, Ints

# As Google Ads, Microsoft Advertising and spreadsheets write it.
_TOTAL = (
    "totale?s?|totali|totaal|totalt|totais|summe|gesamt|insgesamt|łącznie|razem|"
    "celkem|spolu|összesen|yhteensä|i alt|toplam|jumlah|tổng(?: cộng| số)?|итого|всего|усього|разом|σύνολο|"
    '合計|合计|总计|總計|総計|총계|합계|전체|รวม|ทั้งหมด|कुल|الإجمالي|المجموع|סה["״]כ'
)
_GRAND = (
    "(?:grand|sub|overall|account|report)[ -]?totals?|totale? (?:général|general|geral|generale|complessivo)|"
    "sous-total|gesamt(?:summe|ergebnis)|zwischensumme|(?:eind|sub)totaal|общий итог|小計|小计"
)
_MEAN = "average|avg|durchschnitt|mittelwert|moyenne|promedio"
_CLEAR = re.compile(rf"(?i)\s*(?:{_GRAND}|(?:{_GRAND}|{_TOTAL})\s*[:：]\s*(?:[^\d\s].{{0,80}})?)\s*\Z")
_BARE = re.compile(rf"(?i)\s*(?:{_TOTAL}|{_GRAND}|{_MEAN})(?:\s+[-–—]\s.{{1,80}}|\s*\(.{{1,80}}\))?\s*\Z")
_SUFFIX = re.compile(rf"(?i) (?:{_TOTAL}|ergebnis)\Z")
_WITHIN = re.compile(rf"(?i)\b(?:{_TOTAL}|sum|all)\b")
# A longer cell is free text, and not a label.
_LONGEST = 100
_TWO_PARTS = re.compile(rf"(?=[^ :：]*[ :：]).{{0,{_LONGEST}}}\Z")
_BEFORE_COLON = re.compile(r"\D+?[:：]")


class Label(Enum):
    CLEAR = "Total: Account"
    BARE = "Total"  # This could also be a keyword or a firm.
    SUFFIX = "kites Total"  # A spreadsheet names a subtotal so, and a firm a product.


def labels_in(column: Column, stems: np.ndarray) -> dict[Label, Ints]:
    """The codes of the cells that have each kind of label. `stems` is from `stems_in`."""
    clear = column.matching(_CLEAR)
    suffixed = [code for code in np.flatnonzero(stems != column.distinct) if _SUFFIX.match(stems[code])]
    others = {Label.BARE: column.matching(_BARE), Label.SUFFIX: np.array(suffixed, int)}
    return {Label.CLEAR: clear} | {label: np.setdiff1d(codes, clear) for label, codes in others.items()}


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
