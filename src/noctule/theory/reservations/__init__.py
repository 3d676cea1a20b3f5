"""What time to request for a job whose length is random."""

from noctule.theory.reservations.advice import advise_walltime
from noctule.theory.reservations.chains import SLANT, Chain, split_trace
from noctule.theory.reservations.laws import Law, equal_probability, equal_time
from noctule.theory.reservations.learning import fit_law, learned_sequence, makespan_loss
from noctule.theory.reservations.optimal import optimal_sequence
from noctule.theory.reservations.sequences import (
    CLOUD,
    HPC,
    CheckpointCosts,
    Prices,
    RequestSequence,
    neuro,
)

__all__ = [
    "CLOUD",
    "HPC",
    "SLANT",
    "Chain",
    "CheckpointCosts",
    "Law",
    "Prices",
    "RequestSequence",
    "advise_walltime",
    "equal_probability",
    "equal_time",
    "fit_law",
    "learned_sequence",
    "makespan_loss",
    "neuro",
    "optimal_sequence",
    "split_trace",
]
