"""Harvesting idle nodes: the harvester, its sensor and its accounts."""
