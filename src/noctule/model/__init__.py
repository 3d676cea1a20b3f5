"""The nouns that every other layer shares. Standard library only."""
