"""The sections of a report that belong to no feature. Each module has an `add_section`."""
