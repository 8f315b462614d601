"""Event files to arrays: readers, observables and coffea processors."""
