"""What a file tells of its format and detector."""

from dataclasses import astuple, dataclass

TOWERS, PARTICLE_FLOW = "tower", "particle-flow"


@dataclass(frozen=True)
class Detector:
    """A format, a Delphes card and a kind of jets. What is not known is empty."""

    format: str = ""
    card: str = ""
    jets: str = ""

    def joined(self, other: "Detector") -> "Detector | None":
        """Return all that the two say, or ``None`` if they contradict each other."""
        pairs = list(zip(astuple(self), astuple(other), strict=True))
        if any(ours and theirs and ours != theirs for ours, theirs in pairs):
            return None
        return Detector(*(ours or theirs for ours, theirs in pairs))

    def __str__(self) -> str:
        details = ", ".join(filter(None, (self.card, self.jets and f"{self.jets} jets")))
        return f"{self.format} ({details})" if details else self.format
