"""Tagging words: a linear-chain conditional random field, its features, and CoNLL files."""

from .conll import read_conll
from .crf import ChainCRF
from .tags import EntityScores, entities, entity_scores
from .word_features import Gazetteer, among, at, default_features

__all__ = [
    "ChainCRF",
    "EntityScores",
    "Gazetteer",
    "among",
    "at",
    "default_features",
    "entities",
    "entity_scores",
    "read_conll",
]
