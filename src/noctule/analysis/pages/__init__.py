"""The pages that `noctule advise` and `noctule workload describe` write with `--out`."""
