"""Synthetic workloads and platforms."""

from noctule.generators.platforms import PowerStates, platform_xml

__all__ = ["PowerStates", "platform_xml"]
