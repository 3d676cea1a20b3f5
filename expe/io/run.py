"""Who should get the file system: the published comparisons, and I/O inside a batch run."""

from buffer_chain import buffer_chain
from online import apex, batch, synthetic, wrong_periods
from patterns import patterns

from noctule.campaign import Study

with Study(
    "Sharing a file system",
    "Bandwidth strategies, periodic patterns and burst buffers, beside their published results.",
    seeds="Instances for each point of the synthetic table. Default: 10.",
    log="The log of the batch run. Default: a workload of the Lublin-Feitelson model.",
    nodes="The size of its machine, if the log does not state it.",
) as study:
    seeds = study.count("seeds", 1 if study.quick else 10)
    synthetic(study, seeds)
    apex(study)
    patterns(study)
    wrong_periods(study, seeds)
    buffer_chain(study)
    batch(study)
