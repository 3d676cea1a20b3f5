"""The explorer: a schedule to zoom into, in one offline file.

`data` and `pieces` turn runs into columns, `packing` into text, and `page` joins that with the
modules of `scripts/` and the libraries of `vendor/`.
"""
