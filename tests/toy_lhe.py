"""Small LHE files of quark annihilation."""

import math

Z_MASS = 91.1876


def event(weight=1.0, *, pdg=23, mass=Z_MASS, products=(), gluons=0, process=1, scale=None, y=0.0):
    """Return a boson without pT. Only events without gluons conserve momentum."""
    up, down = mass / 2 * math.exp(y), mass / 2 * math.exp(-y)
    rows = [
        f"2 -1 0 0 501 0 0 0 {up} {up} 0 0 9",
        f"{-1 if pdg in {24, 34} else -2} -1 0 0 0 501 0 0 {-down} {down} 0 0 9",
        f"{pdg} {2 if products else 1} 1 2 0 0 0 0 {up - down} {up + down} {mass} 0 9",
    ]
    for code, px in zip(products, (mass / 2, -mass / 2), strict=False):
        rows.append(f"{code} 1 3 3 0 0 {px} 0 {(up - down) / 2} {(up + down) / 2} 0 0 9")
    rows += ["21 1 1 2 502 503 20 0 0 20 0 0 9"] * gluons
    first = f"{len(rows)} {process} {weight} {scale or mass} 0.0078 0.118"
    return "\n".join(["<event>", first, *rows, "</event>"])


def with_particle(text, pdg, mass):
    """Return the event with a further undecayed particle at rest."""
    opening, first, *rows, closing = text.splitlines()
    first = f"{len(rows) + 1} {first.partition(' ')[2]}"
    return "\n".join([opening, first, *rows, f"{pdg} 1 1 2 0 0 0 0 0 {mass} {mass} 0 9", closing])


def file_text(events, *, xsecs=(100.0,), strategy=3, header="", beams="2212 2212 6800 6800"):
    lines = ['<LesHouchesEvents version="3.0">', "<header>", header, "</header>", "<init>"]
    lines.append(f"{beams} 0 0 0 0 {strategy} {len(xsecs)}")
    lines += [f"{xsec} {abs(xsec) / 100} 1 {number}" for number, xsec in enumerate(xsecs, 1)]
    return "\n".join([*lines, "</init>", *events, "</LesHouchesEvents>", ""])


def run_card(**settings):
    lines = (f" {value} = {name} ! a comment" for name, value in settings.items())
    return "\n".join(["<MGRunCard>", "<![CDATA[", *lines, "]]>", "</MGRunCard>"])
