"""Jobs that share a file system: their programs, their accounts and the trace of their rates."""

from noctule.features.io import settings
from noctule.lazy import Late
from noctule.metrics.labels import Metric
from noctule.plugin.assembly import Stage
from noctule.plugin.feature import Feature
from noctule.plugin.traits import Trait

FEATURE = Feature(
    "I/O",
    (settings.IO, *settings.OF_THE_PFS),
    install={Stage.RUNNER: Late(f"{__name__}.setup", "install")},
    refuses={Trait.SHARED: [settings.IO]},
    transform=Late(f"{__name__}.setup", "transform"),
    file_system=Late(f"{__name__}.setup", "provide_file_system"),
    recipes={
        "three-classes": f"{__name__}.recipes:three_classes",
        "apex": f"{__name__}.apex:apex",
        "add-io": f"{__name__}.recipes:add_io",
    },
    tables={
        "bandwidth": ("start", "end", "rate"),
        "pattern": ("start", "end", "rate"),
        "buffer": ("time", "bytes"),
    },
    section=Late(f"{__name__}.section", "add_section"),
    tracks=Late(f"{__name__}.tracks", "tracks"),
    metrics={
        "io_bandwidth": Metric("Bandwidth of the PFS (B/s)", "count"),
        "io_bytes_read": Metric("Bytes read", "count"),
        "io_bytes_written": Metric("Bytes written", "count"),
        "io_window_start": Metric("I/O window start", "s"),
        "io_window_end": Metric("I/O window end", "s"),
        "io_measured_pressure": Metric("I/O pressure"),
        "io_overhead": Metric("I/O overhead", "share", "lower"),
        "io_trace_end": Metric("Transfers are recorded until", "s"),
        "pattern_length": Metric("Length of the PerSched pattern", "s"),
        "pattern_dilation": Metric("Dilation of the pattern"),
        "pattern_efficiency": Metric("System efficiency of the pattern", "share"),
        "io_min_yield": Metric("MinYield", "", "higher"),
        "io_mean_yield": Metric("Mean yield", "", "higher"),
        "io_efficiency": Metric("Efficiency under I/O", "share", "higher"),
        "io_utilization": Metric("Utilization under I/O", "share", "higher"),
        "io_dilation": Metric("Dilation", "", "lower"),
        "io_system_efficiency": Metric("System efficiency", "share", "higher"),
        "buffer_stall_seconds": Metric("Time with writers stalled by a full buffer", "s", "lower"),
        "buffer_bytes_prefetched": Metric("Bytes read from the burst buffer", "count"),
        "buffer_peak": Metric("Highest fill of the burst buffer", "share"),
    },
)
