"""Workspaces for the tests of stats."""

import numpy as np
import pyhf


def modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


def sample(name, yields, *modifiers):
    return {"name": name, "data": np.asarray(yields, float).tolist(), "modifiers": list(modifiers)}


def signal(yields, *modifiers):
    return sample("signal", yields, modifier("mu", "normfactor"), *modifiers)


def workspace(channels, parameters=()):
    """`channels` maps each name to its observed counts and its samples."""
    return {
        "version": "1.0.0",
        "channels": [{"name": name, "samples": list(each[1:])} for name, each in channels.items()],
        "observations": [
            {"name": name, "data": np.asarray(each[0], float).tolist()}
            for name, each in channels.items()
        ],
        "measurements": [{"name": "main", "config": {"poi": "mu", "parameters": list(parameters)}}],
    }


def one_bin(s, b, n, error=None):
    errors = [modifier("uncertainty", "shapesys", [error])] if error else []
    return workspace({"region": ([n], signal([s]), sample("background", [b], *errors))})


def every_modifier(seed, *, events=30.0):
    """Two signal regions and a control region that use all seven types of modifier."""
    rng = np.random.default_rng(seed)

    def normsys(name):
        return modifier(
            name, "normsys", {"hi": 1 + rng.uniform(0.03, 0.2), "lo": 1 - rng.uniform(0.03, 0.2)}
        )

    def histosys(name, yields):
        tilt = np.linspace(-1, 1, len(yields)) * rng.uniform(0.05, 0.2)
        shifted = {
            "hi_data": yields * (1 + tilt),
            "lo_data": yields * (1 - rng.uniform(0.6, 1.4) * tilt),
        }
        return modifier(name, "histosys", {key: each.tolist() for key, each in shifted.items()})

    def per_bin(name, kind, yields):
        return modifier(name, kind, (yields * rng.uniform(0.03, 0.2, len(yields))).tolist())

    lumi, free = modifier("lumi", "lumi"), modifier("norm", "normfactor")
    shape, bins, channels = modifier("shape", "shapefactor"), int(rng.integers(2, 5)), {}
    for name, size in (("a", bins), ("b", int(rng.integers(1, 4)))):
        s, first, second, third = (
            rng.uniform(0.2, 1, size) * events * share for share in (0.4, 1, 0.5, 0.3)
        )
        samples = [
            signal(s, lumi, normsys("theory"), histosys("scale", s)),
            sample(
                "first",
                first,
                free,
                normsys("scale"),
                histosys("scale", first),
                per_bin(f"stat_{name}", "staterror", first),
            ),
            sample(
                "second", second, lumi, normsys("xsec"), per_bin(f"own_{name}", "shapesys", second)
            ),
            sample("third", third, shape if name == "a" else normsys("fakes")),
        ]
        channels[name] = (rng.poisson(first + second + third + rng.choice([0, 0.5]) * s), *samples)
    first, third = rng.uniform(2, 4, (2, bins)) * events
    channels["control"] = (rng.poisson(third), sample("third", third, shape))
    channels["sideband"] = (
        rng.poisson(first),
        sample("first", first, free, histosys("scale", first)),
    )
    lumi_settings = {
        "name": "lumi",
        "auxdata": [1.0],
        "sigmas": [0.03],
        "bounds": [[0.5, 1.5]],
        "inits": [1.0],
    }
    return workspace(channels, [lumi_settings])


def pyhf_model(spec):
    loaded = pyhf.Workspace(spec)
    model = loaded.model()
    return model, loaded.data(model)


def patch_set(spec, *names):
    """Take the signal out of a workspace, and return a set of patches that each put it back."""
    signal = spec["channels"][0]["samples"].pop(0)
    added = [{"op": "add", "path": "/channels/0/samples/0", "value": signal}]
    metadata = {
        "description": "",
        "digests": {"sha256": pyhf.utils.digest(spec)},
        "labels": ["m"],
        "references": {"hepdata": "ins1234567"},
    }
    patches = [
        {"metadata": {"name": name, "values": [m]}, "patch": added} for m, name in enumerate(names)
    ]
    return {"metadata": metadata, "patches": patches, "version": "1.0.0"}


def pyhf_cls(spec, poi, **options):
    model, data = pyhf_model(spec)
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, max(10, 2 * poi))
    return pyhf.infer.hypotest(poi, data, model, par_bounds=bounds, **options)
