"""The decay angle of boson -> meson + photon."""

import awkward as ak
import numpy as np

from ..processors.jagged import Vector, counts
from ..processors.kinematics import minkowski
from ..processors.truth import flat_momenta, radiative_decays


def cos_theta(particles: ak.Array) -> Vector:
    """Return each event's cosine of the meson's polar angle in the Collins-Soper frame.

    A meson too soft for the truth record went along the beam, so it gets 1.
    """
    decays = radiative_decays(particles)
    boson, meson = flat_momenta(decays["boson"]), flat_momenta(decays["meson"])
    mass2 = minkowski(boson, boson)
    along_axis = (meson[3] * boson[0] - meson[0] * boson[3]) / np.sqrt(
        boson[0] ** 2 - boson[3] ** 2
    )
    momentum = (mass2 - minkowski(meson, meson)) / (2 * np.sqrt(mass2))
    cosine = np.ones(len(decays))
    cosine[counts(decays) > 0] = np.clip(along_axis / momentum, -1, 1)
    return cosine


def transverse_boson_weight(particles: ak.Array) -> Vector:
    """Return ``3/4 (1 + cos^2)``, which gives isotropic decays the angles of a spin +-1 boson."""
    return np.asarray(0.75 * (1 + cos_theta(particles) ** 2))
