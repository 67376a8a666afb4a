"""What may be done to a column. A result's `choices` lists these by their values."""

from enum import StrEnum


class Action(StrEnum):
    SAMPLED = "sampled"
    SET_ASIDE = "set aside"
    SUPPLEMENTARY = "supplementary"
    CONVERTED = "converted"
    JOINED = "joined"
    FILLED = "filled"
    POOLED = "pooled"
    CAPPED = "capped"
    TRANSFORMED = "transformed"
    WEIGHTED = "weighted"
    MAY_BE_CATEGORY = "may be a category"
    SCALED = "scaled"
    MUTED = "muted"
